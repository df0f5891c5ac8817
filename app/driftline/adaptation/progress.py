"""How one stage's model is doing in the present condition, and whether it is still learning."""

from collections import deque

from driftline.adaptation.agreement import Tally, total
from driftline.adaptation.drift import USUAL_SWING, impact_threshold, is_hurt
from driftline.domain.scores import Score

_LATEST = 7, 15
_RECENT = 10, 30
_LATELY = 40, 100
_MOST_FRAMES = 200
"""At least so many labelled frames and so many objects, since a quiet yard shows one at a time."""
_BASELINE_OBJECTS = 10
_RECOVERY_OBJECTS = 15
"""The fewest on which a baseline is set, and a loss is called won back. Fewer would be luck."""
_BLIND_AGREEMENT = 0.4  # Below it, the student is wrong more often than right.

_GOOD_AGREEMENT = 0.92
_GOOD_AFTER_ROUNDS = {0.97: 4, _GOOD_AGREEMENT: 12}
"""A model that is good sooner may only have seen the same few objects."""
_PLATEAU_ROUNDS = 5
_PLATEAU_GAIN = 0.005
_MIN_ROUNDS = 14
_MAX_ROUNDS = 40
"""An episode also ends once it gains less agreement a round than this. Gains are noisy, so that is
not believed early, and not waited for without end."""


class Progress:
    """An episode of learning lasts until the model is good, or has stopped getting better."""

    def __init__(self, baseline: float | None = None, *, settled: bool = False) -> None:
        self.learning = not settled
        self.impact: float | None = None
        """The agreement that drift took away, until it is won back."""
        self._baseline = baseline
        self._lost_from = 0.0
        self._frames: deque[Tally] = deque(maxlen=_MOST_FRAMES)
        self._gains: list[float] = []

    @property
    def recent(self) -> Tally:
        return total(self._newest(*_RECENT))

    @property
    def latest(self) -> Tally:
        return total(self._newest(*_LATEST))

    @property
    def agreement(self) -> Score | None:
        """On the last few dozen labelled frames, each scored before it was trained on."""
        seen = total(self._newest(*_LATELY))
        return seen.score() if seen.count else None

    @property
    def baseline(self) -> float | None:
        """The agreement to expect. It is fixed when an episode ends, so a slow decline shows."""
        seen = total(self._newest(*_LATELY))
        if (self.learning or self._baseline is None) and seen.count >= _BASELINE_OBJECTS:
            # Cautious while there is little to go on: a lucky start must not look like drift later.
            return (seen.value + seen.score().interval[0]) / 2
        return self._baseline

    @property
    def is_blind(self) -> bool:
        """Whether it finds so little that even the teacher's late answers are worth serving."""
        recent = self.recent
        return recent.value < _BLIND_AGREEMENT if recent.count else self.impact is not None

    @property
    def is_slipping(self) -> bool:
        return not self.learning and is_hurt(self.baseline or 0.0, self.recent)

    def agrees(self, tally: Tally) -> bool:
        """Whether one frame went as well as could be expected."""
        if self.learning:
            return tally.value >= _GOOD_AGREEMENT
        return tally.wrong <= 0.5 or tally.value >= (self.baseline or 1.0) - USUAL_SWING

    def observe(self, tally: Tally) -> None:
        if not tally.count:
            return
        self._frames.append(tally)
        recent = self.recent
        won_back = recent.value >= self._lost_from - impact_threshold(self._lost_from) / 2
        if self.impact is not None and recent.count >= _RECOVERY_OBJECTS and won_back:
            self.impact = None

    def acquit(self, tally: Tally) -> None:
        """A drift test found no harm, so the frames that raised the doubt are forgotten."""
        if self.is_slipping:
            for _ in self._newest(*_RECENT):
                self._frames.pop()
        self.observe(tally)

    def begin(self, impact: float | None = None, lost_from: float = 0.0) -> None:
        """Start an episode. With `impact`, the old figures no longer describe the scene."""
        self.learning = True
        self._gains.clear()
        if impact is not None:
            self.impact = impact
            self._lost_from = lost_from
            self._baseline = None
            self._frames.clear()

    def finish_round(self, gain: float, *, waiting: bool = False) -> None:
        """Record what a round added to the held-out score. `waiting`: for a person's approval."""
        if not self.learning:
            return
        self._gains.append(gain)
        rounds = len(self._gains)
        recent = self.recent
        good = any(recent.value >= mark and rounds >= n for mark, n in _GOOD_AFTER_ROUNDS.items())
        flat = sum(self._gains[-_PLATEAU_ROUNDS:]) < _PLATEAU_GAIN * _PLATEAU_ROUNDS
        if (
            (good and recent.count >= _RECENT[1])
            or (flat and rounds >= _MIN_ROUNDS)
            or rounds >= _MAX_ROUNDS
        ):
            impact = self.impact
            self.settle(None if waiting else self.baseline)
            # The model that drift hurt is still the one that serves.
            self.impact = impact if waiting else None

    def settle(self, baseline: float | None) -> None:
        self._baseline = baseline
        self.learning = False
        self.impact = None

    def _newest(self, frames: int, objects: int) -> list[Tally]:
        taken: list[Tally] = []
        count = 0.0
        for tally in reversed(self._frames):
            if len(taken) >= frames and count >= objects:
                break
            taken.append(tally)
            count += tally.count
        return taken
