"""A camera as it runs: its stage graph, its forecasts and its time share."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from driftline.scheduling.models import Ladder, ModelState, build_ladder
from driftline.scheduling.specs import Quality, StageSpec, StreamSpec

if TYPE_CHECKING:
    from driftline.scheduling.work import FrameTasks, Task

_GAIN = 0.2
_PEAK_DECAY = 0.05
_BURST_NS = 1_500_000_000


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
        """A coming frame's work, from this stage on."""
        if len(self.children) == 1:
            self.after = self.children[0].forecast()
        elif self.children:
            branches = [child.forecast() for child in self.children]
            self.after = Forecast(*map(sum, zip(*branches, strict=True)))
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
        return Forecast(
            after.expected_ns + expected,
            after.floor_ns + floor,
            after.least_ns + least,
            after.worst_ns + parts * ladder.floor.cost.worst_ns(busy_items / parts),
        )


class Stream:
    def __init__(self, spec: StreamSpec, models: Mapping[str, ModelState], now_ns: int) -> None:
        self.stages: dict[str, Stage] = {}
        self.frames: dict[FrameTasks, None] = {}
        self.backlog: deque[Task] = deque()
        """First-stage work that waits for `leader` to finish."""
        self.leader: Task | None = None
        self.arrived_ns: int | None = None
        self.need = 0.0
        """The partitions that its declared load would keep busy."""
        self.recheck_ns = 0
        self.solvent_ns = now_ns
        """When its share will have paid for all that it has used, but for an allowed burst."""
        self._paid_up_ns = now_ns
        self._models = models
        self.replace(spec)

    def replace(self, spec: StreamSpec) -> None:
        self.spec = spec
        self.gap_ns = float(spec.period_ns)
        before, self.stages = self.stages, {}
        for stage_spec in spec.stages:
            stage = self.stages[stage_spec.name] = Stage(stage_spec, self._models)
            if stage_spec.quality is None and stage_spec.name in before:
                stage.set_quality(before[stage_spec.name].quality)
            if stage_spec.upstream is not None:
                self.stages[stage_spec.upstream].children.append(stage)
        self.root = self.stages[spec.stages[0].name]

    def note_arrival(self, arrived_ns: int) -> None:
        if self.arrived_ns is not None:
            # Frames that a network delivers in a clump, or after a pause, say little of the rate.
            period_ns = self.spec.period_ns
            gap_ns = min(max(arrived_ns - self.arrived_ns, period_ns / 4), 2 * period_ns)
            self.gap_ns += _GAIN * (gap_ns - self.gap_ns)
        self.arrived_ns = arrived_ns

    def declared_need(self) -> float:
        """From profiled costs and declared counts, so that a flood cannot raise its own share."""
        if self.spec.slo_ns is None:
            return 0.0
        work_ns = sum(sum(stage.promised_ns()) for stage in self.stages.values())
        return work_ns / self.spec.period_ns

    def charge(self, work_ns: float, grant: float, now_ns: int) -> None:
        """Account for work done. `grant` is the stream's share, in partitions."""
        if grant <= 0:
            return
        # The cap lets a camera whose flood has passed return to good standing soon.
        owed_ns = min(max(self._paid_up_ns - now_ns, 0) + work_ns / grant, 2 * _BURST_NS)
        self._paid_up_ns = now_ns + int(owed_ns)
        self.solvent_ns = self._paid_up_ns - _BURST_NS - self.spec.period_ns
