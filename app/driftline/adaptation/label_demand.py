"""When a camera wants a label from the teacher, and why."""

import math
from typing import NamedTuple

from driftline.adaptation.teacher_queue import Bid, LabelReason
from driftline.domain.frames import NEW_VIEW_S

_FASTEST_S = 0.3
"""The least time between labelled frames. Nearer ones are alike."""
_EPISODE_GAP_S = 2.0
"""While a stage is learning and there are objects in view, labels come at least this often."""
_STEADY_SHARE = 0.008
_SLOWEST_S = (10.0, 120.0)
"""The part of a core spent on a camera that agrees with the teacher, and the limits of the gap."""
_PASSING_S = 1.5
_BESIDE_PASSES_S = 3.0
"""Within the first of a foreground pass, such passes are the labels. Beside them the teacher looks
at its full size only this often, for what is too small for them."""
_MOST_UNREAD = 3
"""Labelled frames that may wait for the learners. More would only grow old."""

_MOTION_BURST = 4.0
_MOTION_SHARE = 0.004
"""Requests about motion that may come at once, and the part of a core that earns more."""
_MOTION_STALE_S = 10.0
"""A label of older motion would come too late to be of use."""


class OfferedFrame(NamedTuple):
    time_s: float
    still: bool = False
    is_known: bool = True
    """False until the teacher has seen the scene as it is now, if there is no student."""
    is_watched: bool = True
    """False while neither a student nor a timely teacher serves the camera."""
    has_motion: bool = False
    """Something moves in it that nothing explains."""
    has_more: bool = False
    """A full search would show the teacher more of it than a foreground pass does."""


class LearningState(NamedTuple):
    adapts: bool = True
    is_testing: bool = False
    is_learning: bool = False
    is_blind: bool = False
    impact: float = 0.0
    """The most agreement that drift has taken from a stage."""


class LabelDemand:
    def __init__(self) -> None:
        self.unread = 0
        """Labelled frames that the learners have yet to take in."""
        self.motion_budget = MotionBudget()
        self._rate = LabelRate()
        self._newest: OfferedFrame | None = None
        self._motion_s = -math.inf
        self._asked_s = self._passed_s = -math.inf
        self._changed = True
        self._saw_objects = True

    def offer(self, frame: OfferedFrame, state: LearningState) -> bool:
        """Returns whether this is now the frame to ask about, if the bid is for motion."""
        self._newest = frame
        self._changed |= not frame.still
        if frame.has_motion and (state.is_learning or not frame.is_watched):
            self._rate.hurry()
        # A blind student explains no motion, and needs whole frames.
        may_ask = (state.adapts or state.is_learning) and not state.is_blind
        if is_kept := frame.has_motion and frame.is_watched and may_ask:
            self._motion_s = frame.time_s
        return is_kept

    def takes_pass(self, time_s: float, state: LearningState) -> bool:
        """Whether to learn from a frame that the teacher has served. Reading it takes time."""
        self._newest = None
        is_wanted = state.is_learning or state.is_testing or state.adapts
        if not is_wanted or self.unread >= _MOST_UNREAD or time_s - self._passed_s < _FASTEST_S:
            return False
        self._passed_s = time_s
        self._rate.take(time_s)
        self._changed = False
        return True

    def bid(self, state: LearningState, least_gap_s: float = 0.0) -> Bid | None:
        frame = self._newest
        if frame is None or self.unread >= _MOST_UNREAD:
            return None
        waited_s = frame.time_s - self._asked_s
        is_due = self._rate.is_due(frame.time_s)
        is_passing = frame.time_s - self._passed_s < _PASSING_S
        if waited_s < (_BESIDE_PASSES_S if is_passing else least_gap_s):
            return None
        if state.is_testing and not is_passing:
            return Bid(LabelReason.DRIFT_TEST) if waited_s >= NEW_VIEW_S else None
        is_fresh = frame.time_s - self._motion_s <= _MOTION_STALE_S
        if is_fresh and self.motion_budget.allows(frame.time_s):
            return Bid(LabelReason.MOTION)
        if not self._changed or (is_passing and not frame.has_more):
            return None
        if not frame.is_watched:
            at_rest = frame.still and not frame.is_known
            return Bid(LabelReason.WARMING) if at_rest or is_due else None
        if not state.is_learning:
            return Bid(LabelReason.ROUTINE) if state.adapts and is_due else None
        if is_due or (self._saw_objects and waited_s >= _EPISODE_GAP_S):
            return Bid(LabelReason.RECOVERY if state.impact else LabelReason.LEARNING, state.impact)
        return None

    def ask(self, reason: LabelReason) -> None:
        """The bid has won its turn."""
        if reason is LabelReason.MOTION:
            self._motion_s = -math.inf
        elif frame := self._newest:
            self._asked_s = frame.time_s
            self._rate.take(frame.time_s)
            self._newest = None
            self._changed = False

    def note_agreement(self, label_cost_s: float, *, agreed: bool, objects: bool) -> None:
        self._saw_objects = objects
        self._rate.adjust(agreed, label_cost_s)

    def hurry(self) -> None:
        self._rate.hurry()
        self._changed = True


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
