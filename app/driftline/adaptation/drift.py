"""The drift test: has the change in the scene hurt a model? (After AdaInf, SIGCOMM 2023.)"""

from collections.abc import Mapping

from driftline.adaptation.agreement import Tally

_MIN_FRAMES = 3
_PATIENT_FRAMES = 7
_MAX_FRAMES = 12
"""Labelled frames in a test. Fewer let one odd frame decide, and more delay retraining."""
_MIN_OBJECTS = 6
_SETTLED_OBJECTS = 60
"""Fewer objects prove no harm. A stage that so many have not shown to be hurt is clear."""
USUAL_SWING = 0.15
_SWING_BY_ERROR = 0.25
"""The agreement that comes and goes with the traffic, and more for a model that agrees less."""


def impact_threshold(baseline: float) -> float:
    """The loss of agreement that counts as drift. It is at most half of what there is to lose."""
    return min(USUAL_SWING + _SWING_BY_ERROR * (1 - baseline), 0.5 * baseline)


def is_hurt(baseline: float, now: Tally) -> bool:
    """Whether the loss is over the threshold, and too large to be chance."""
    lost = baseline - now.value > impact_threshold(baseline)
    return now.count >= _MIN_OBJECTS and lost and now.score().interval[1] < baseline


class DriftTest:
    """Grows a sample of labelled frames until it is clear which stages have been hurt.

    Frames that follow each other show the same objects, and one odd lorry can spoil them all. So
    unless the picture has plainly changed, a `patient` test takes more of them to find harm.
    """

    def __init__(self, baselines: Mapping[str, float], *, patient: bool = False) -> None:
        self._patient = patient
        self.baselines = dict(baselines)
        self.tallies = dict.fromkeys(baselines, Tally())
        self._frames = 0

    def add(self, tallies: Mapping[str, Tally]) -> None:
        self._frames += 1
        for stage in self.tallies.keys() & tallies.keys():
            self.tallies[stage] += tallies[stage]

    @property
    def settled(self) -> bool:
        """Once one stage is surely hurt, retraining must not wait for a verdict on the others."""
        if self._frames < _MIN_FRAMES or self._frames >= _MAX_FRAMES:
            return self._frames >= _MAX_FRAMES
        sides = [self._side(stage) for stage in self.tallies]
        is_empty = not any(tally.count for tally in self.tallies.values())
        if "hurt" in sides:
            return not self._patient or self._frames >= _PATIENT_FRAMES
        return all(sides) or is_empty

    def is_clear(self, stage: str) -> bool:
        return stage in self.tallies and self._side(stage) == "clear"

    def impacts(self) -> dict[str, float]:
        """Old agreement minus new, for the stages that are hurt."""
        return {
            stage: self.baselines[stage] - tally.value
            for stage, tally in self.tallies.items()
            if is_hurt(self.baselines[stage], tally)
        }

    def _side(self, stage: str) -> str | None:
        baseline = self.baselines[stage]
        tally = self.tallies[stage]
        line = baseline - impact_threshold(baseline)
        low, high = tally.score().interval
        if tally.count >= _MIN_OBJECTS and high < line:
            return "hurt"
        return "clear" if low > line or tally.count >= _SETTLED_OBJECTS else None
