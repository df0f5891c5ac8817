"""Which camera gets the teacher next."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum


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
    reason: LabelReason
    impact: float = 0.0

    @property
    def gain(self) -> float:
        return self.reason.value * (1 + 2 * self.impact)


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
