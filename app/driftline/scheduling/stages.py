"""One stage of a camera's graph, and the forecast of its work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from driftline.scheduling.models import Ladder, ModelState, build_ladder
from driftline.scheduling.specs import Quality, StageSpec

_GAIN = 0.2
_PEAK_DECAY = 0.05


class Forecast(NamedTuple):
    """The time that some work will take on a partition of share 1."""

    expected_ns: int = 0
    """Typical timings and item counts, on the preferred variants."""
    floor_ns: int = 0
    """The same on the floor variants."""
    least_ns: int = 0
    """The same on the cheapest variants."""
    worst_ns: int = 0
    """Worst-case timings and a busy frame's counts, on the floor variants."""
    waiting_ns: int = 0
    """What a frame takes beyond that: the rest of its batches, and its stages in other pools."""


def total(forecasts: Iterable[Forecast]) -> Forecast:
    return Forecast(*map(sum, zip(*forecasts, strict=True)))


class Stage:
    def __init__(self, spec: StageSpec, models: Mapping[str, ModelState]) -> None:
        self.spec = spec
        self.children: list[Stage] = []
        self.quality = spec.quality or Quality()
        self.mean_items = float(spec.items)
        self.busy_items = float(spec.items)
        self.after = Forecast()
        """The stages downstream of this one, as of the latest `forecast`."""
        self._models = models
        self._ladder: Ladder | None = None

    @property
    def ladder(self) -> Ladder | None:
        model = self._models.get(self.spec.model)
        if model is None:
            return None
        ladder = self._ladder
        if ladder is None or ladder.model is not model or ladder.spec is not model.spec:
            ladder = self._ladder = build_ladder(model, self.quality, self.spec.items)
        return ladder

    def set_quality(self, quality: Quality) -> None:
        self.quality = quality
        self._ladder = None

    def count(self, items: int) -> None:
        """The busy count jumps to a peak and sinks slowly, but not below what was declared."""
        self.mean_items += _GAIN * (items - self.mean_items)
        sunk = self.busy_items + _PEAK_DECAY * (self.mean_items - self.busy_items)
        self.busy_items = max(items, sunk, self.spec.items)

    def promised_ns(self) -> list[float]:
        """The batches of a declared busy frame, on the floor variant, at their profiled cost."""
        if (ladder := self.ladder) is None:
            return []
        parts = ladder.parts(self.spec.items) if self.spec.divisible else 1
        return [ladder.floor.cost.curve.worst_ns(self.spec.items / parts)] * parts

    def forecast(self) -> Forecast:
        """A coming frame's work in this stage's pool, from this stage on."""
        if len(self.children) == 1:
            self.after = self._onward(self.children[0])
        elif self.children:
            self.after = total(map(self._onward, self.children))
        return self.forecast_for(self.mean_items, self.busy_items)

    def forecast_for(self, mean_items: float, busy_items: float) -> Forecast:
        ladder = self.ladder
        after = self.after
        if ladder is None:
            return after
        # A mean below one item is a stage that most frames skip, along with its fixed cost.
        items, chance = (mean_items, 1.0) if mean_items >= 1 else (1.0, mean_items)
        expected = floor = least = int(ladder.preferred.cost.typical_ns(items) * chance)
        if ladder.preferred is not ladder.rungs[0]:
            floor = int(ladder.floor.cost.typical_ns(items) * chance)
            least = int(ladder.rungs[0].cost.typical_ns(items) * chance)
        parts = ladder.parts(busy_items) if self.spec.divisible else 1
        worst = parts * ladder.floor.cost.worst_ns(busy_items / parts)
        waiting = 0
        if (model := ladder.model).batch_items:
            part = model.batched_part(ladder.floor.cost, items)
            expected, floor, least = int(expected * part), int(floor * part), int(least * part)
            worst = int(worst * model.batched_part(ladder.floor.cost, busy_items / parts))
            waiting = max(ladder.floor.cost.worst_ns(model.batch_items) - worst, 0)
        return Forecast(
            after.expected_ns + expected,
            after.floor_ns + floor,
            after.least_ns + least,
            after.worst_ns + worst,
            after.waiting_ns + waiting,
        )

    def _onward(self, child: Stage) -> Forecast:
        forecast = child.forecast()
        if child.spec.pool == self.spec.pool:
            return forecast
        return Forecast(waiting_ns=forecast.worst_ns + forecast.waiting_ns)
