"""How often each camera gets the teacher, and which camera is next."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

_FASTEST_S = 0.3
_STEADY_SHARE = 0.008
"""The part of a core that the teacher spends on a camera that agrees with it."""
_SLOWEST_S = (10.0, 120.0)
_MOTION_BURST = 4.0
_MOTION_SHARE = 0.004


class LabelReason(Enum):
    """Why a camera wants a label. The value is the gain to expect from it."""

    DRIFT_TEST = 40.0
    MOTION = 10.0
    RECOVERY = 6.0
    WARMING = 3.0
    LEARNING = 1.0
    ROUTINE = 0.1


@dataclass(frozen=True, slots=True)
class Bid:
    need: LabelReason
    impact: float = 0.0

    @property
    def gain(self) -> float:
        return self.need.value * (1 + 2 * self.impact)


class TeacherQueue:
    """One queue for the site. Each camera's share of the teacher follows its gain."""

    def __init__(self) -> None:
        self._turn = 0
        self._last_turns: dict[str, int] = {}

    def choose(self, bids: Mapping[str, Bid]) -> str | None:
        """The camera with the most gain times turns waited, so that none waits for ever."""
        self._turn += 1
        self._last_turns = {name: self._last_turns.get(name, self._turn - 1) for name in bids}
        chosen = max(
            bids, key=lambda n: bids[n].gain * (self._turn - self._last_turns[n]), default=None
        )
        if chosen is not None:
            self._last_turns[chosen] = self._turn
        return chosen


class LabelRate:
    """Doubles while the student disagrees and halves while it agrees (JITNet, ICCV 2019)."""

    def __init__(self) -> None:
        self.interval_s = _FASTEST_S
        self._last_s = float("-inf")

    def is_due(self, time_s: float) -> bool:
        return time_s - self._last_s >= self.interval_s

    def take(self, time_s: float) -> None:
        self._last_s = time_s

    def hurry(self) -> None:
        self.interval_s = _FASTEST_S

    def adjust(self, agreed: bool, label_cost_s: float) -> None:
        slowest = min(max(label_cost_s / _STEADY_SHARE, _SLOWEST_S[0]), _SLOWEST_S[1])
        self.interval_s = min(max(self.interval_s * (2 if agreed else 0.5), _FASTEST_S), slowest)


class MotionBudget:
    """A quiet camera can always ask about motion at once. A busy one must wait its turn."""

    def __init__(self) -> None:
        self._asks = _MOTION_BURST
        self._time_s = 0.0
        self._cost_s = 0.1

    def allows(self, time_s: float) -> bool:
        earned = max(time_s - self._time_s, 0) * _MOTION_SHARE / self._cost_s
        self._asks = min(self._asks + earned, _MOTION_BURST)
        self._time_s = time_s
        return self._asks >= 1

    def spend(self, cost_s: float) -> None:
        self._asks -= 1
        self._cost_s = max(cost_s, 0.01)
