"""When a camera wants the teacher to look at the frame in hand."""

import math
from typing import NamedTuple

from driftline.domain.frames import NEW_VIEW_S, REPEAT_S

_BACK_OFF = 1.4
_LONGEST_GAP_S = 1.0
_LONGEST_BUSY_GAP_S = 2.0
"""Each pass that finds nothing lengthens the gap, but never so far that a walker could cross."""
_CALM_S = 3.0
"""After this long with nothing unexplained, the next motion is looked at at once again."""
_MUFFLED_GAP_S = 20.0
"""Even what only sways as usual is looked at this often."""
_STRANGE_RATIO = 1.5
_DISMISSED_GAIN = 0.5
"""Motion may be a visitor if it is so many times the area of any in which passes found nothing.
One pass has only this say in that, since it may have met someone who was half in the picture."""
_DISMISSED_HALF_LIFE_S = 60.0  # It outlasts the lull between two gusts.

_BUSY_ARRIVALS = 4.0
_BUSY_MEMORY_S = 30.0
"""A camera is busy while its student serves more new objects than the first in such a span."""
_BUSY_BURST = 3.0
_BUSY_EVERY_S = 30.0
"""There the student is checked all the time, and something at the edge of every frame is
unexplained. So if it is trusted with every class, it gets few passes: under 1% of a core."""
_YIELDING_GAP_S = 1.5
"""Between passes that make way for training, which at their full pace they slow by half."""
_DRIFT_TEST_S = 4.0
_RETRAINING_S = 60.0
"""After trust has ended, training begins by the first. By the second it should have won it back."""


class Activity(NamedTuple):
    is_unexplained: bool = False
    is_following: bool = False
    """An object that only the teacher can be trusted with is on the move."""
    is_muffled: bool = False
    is_all_trusted: bool = False
    is_reduced: bool = False
    """Passes are smaller than the camera needs."""


class ForegroundDemand:
    def __init__(self) -> None:
        self.wanted_since_s: float | None = None
        """Since when a pass has been wanted and not had."""
        self.is_bridging = False
        """A busy camera has just lost its trust in a student that served it all, and has only small
        passes. They serve poorly and teach nothing, so the student is to serve on beside them."""
        self.is_yielding = False
        """And by now it is retraining, for which the passes make way."""
        self._is_strange = False
        self._is_rationed = False
        self._dismissed_area = 0.0
        self._surveys = 0
        self._passed_s = self._unexplained_s = self._all_trusted_s = -math.inf
        self._time_s: float | None = None
        self._gap_s = REPEAT_S
        self._arrivals = 0.0
        self._is_unexplained = False
        self._passes = _BUSY_BURST

    @property
    def is_busy(self) -> bool:
        return self._arrivals > _BUSY_ARRIVALS

    @property
    def is_owed(self) -> bool:
        """Whether it is yet to have a pass for something, even if that has stopped moving."""
        return self._is_unexplained or self.wanted_since_s is not None

    @property
    def is_pressing(self) -> bool:
        """Whether what it is owed a pass for is likelier to be a visitor than the wind."""
        return self._is_strange and self._is_unexplained and not self._is_rationed

    def note_strange(self, area: float, *, is_empty: bool) -> None:
        """The largest motion in this frame that is no visitor's yet. Call it after `note_pass`.

        `is_empty`: a pass has just found nothing new.
        """
        if is_empty:
            self._dismissed_area += _DISMISSED_GAIN * max(area - self._dismissed_area, 0)
        self._is_strange |= area > _STRANGE_RATIO * self._dismissed_area

    def note_arrivals(self, count: int) -> None:
        """So many objects of trusted classes have just been confirmed."""
        self._arrivals += count

    def survey(self, passes: int) -> None:
        """The whole scene is new, so it wants this many passes whether or not anything moves."""
        self._surveys = passes

    def wants(self, activity: Activity, time_s: float) -> bool:
        """Call it for each frame that is analysed."""
        self._advance(activity, time_s)
        waited_s = time_s - self._passed_s
        if self._surveys or activity.is_following:
            is_wanted = waited_s >= REPEAT_S
        elif self._is_rationed:
            is_wanted = activity.is_unexplained and self._passes >= 1 and waited_s >= self._gap_s
            self._is_unexplained = False
        elif self._is_unexplained:
            is_wanted = waited_s >= self._gap_s or (self._is_strange and waited_s >= NEW_VIEW_S)
        else:
            is_wanted = activity.is_muffled and waited_s >= _MUFFLED_GAP_S
        if self.is_yielding:
            is_wanted &= waited_s >= _YIELDING_GAP_S
        if not is_wanted:
            self.wanted_since_s = None
        elif self.wanted_since_s is None:
            self.wanted_since_s = time_s
        return is_wanted

    def note_pass(self, time_s: float, *, is_fruitful: bool) -> None:
        """`is_fruitful`: it found something moving that no trusted student had."""
        self.wanted_since_s = None
        self._is_unexplained = False
        self._is_strange = False
        self._passed_s = time_s
        self._surveys = max(self._surveys - 1, 0)
        self._passes = max(self._passes - 1, 0.0)
        longest_s = _LONGEST_BUSY_GAP_S if self.is_busy else _LONGEST_GAP_S
        self._gap_s = REPEAT_S if is_fruitful else min(self._gap_s * _BACK_OFF, longest_s)

    def _advance(self, activity: Activity, time_s: float) -> None:
        elapsed_s = 0.0 if self._time_s is None else time_s - self._time_s
        self._time_s = time_s
        self._passes = min(self._passes + elapsed_s / _BUSY_EVERY_S, _BUSY_BURST)
        self._arrivals *= math.exp(-elapsed_s / _BUSY_MEMORY_S)
        self._dismissed_area *= 0.5 ** (elapsed_s / _DISMISSED_HALF_LIFE_S)
        self._is_rationed = self.is_busy and activity.is_all_trusted
        if activity.is_all_trusted:
            self._all_trusted_s = time_s
        untrusted_s = time_s - self._all_trusted_s
        self.is_bridging = activity.is_reduced and self.is_busy and 0 < untrusted_s < _RETRAINING_S
        self.is_yielding = self.is_bridging and untrusted_s >= _DRIFT_TEST_S
        if activity.is_unexplained:
            if time_s - self._unexplained_s >= _CALM_S:
                self._gap_s = REPEAT_S
            self._unexplained_s = time_s
            self._is_unexplained = True
