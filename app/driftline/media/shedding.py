"""Which frames an overloaded camera gives up undecoded. It reads no clock.

A frame that is dropped after decoding has taken time from those that are served. The last ones
before a keyframe need no decoding, since nothing that is kept refers to them.
"""

import math

_LONGEST_S = 0.6
"""Of video in a row. A walker is still found again after that."""
_FREE = 0.2
"""The pressure at which it begins, so that a stall of a second sheds nothing."""
_MOST_SHARE = 0.5
_MISSED = 0.04
_QUEUED = -0.0025
_PROMPT = -0.03
"""What each frame adds to the pressure. It settles where the queue is long, and seldom too long."""
_SAME_S = 0.05
"""Intervals between keyframes that differ by less are taken for the camera's setting."""


class Shedding:
    """Any one thread may call `note_result`. The rest is for the reader's."""

    def __init__(self) -> None:
        self._pressure = 0.0
        self._keyframe_s = -math.inf
        self._interval_s = math.inf
        self._is_regular = False

    @property
    def share(self) -> float:
        """Of the time between keyframes."""
        return max(self._pressure - _FREE, 0.0)

    def note_result(self, *, has_missed: bool, has_queued: bool) -> None:
        """Of a frame that was decoded and handed on."""
        step = _MISSED if has_missed else _QUEUED if has_queued else _PROMPT
        self._pressure = min(max(self._pressure + step, 0.0), _FREE + _MOST_SHARE)

    def note_keyframe(self, time_s: float) -> None:
        interval_s = time_s - self._keyframe_s
        self._is_regular = abs(interval_s - self._interval_s) < _SAME_S
        self._interval_s = interval_s
        self._keyframe_s = time_s

    def sheds(self, time_s: float) -> bool:
        if not (self._is_regular and self.share):
            return False
        left_s = self._keyframe_s + self._interval_s - time_s
        return 0 < left_s < min(self.share * self._interval_s, _LONGEST_S + _SAME_S)
