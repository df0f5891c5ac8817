"""Decides which stretches of a camera's time become clips. It is handed the time."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftline.domain.clips import AFTER_S, BEFORE_S, LONGEST_CLIP_S
from driftline.domain.events import OF_OBJECTS, Event, EventKind, Revision
from driftline.domain.visits import PERSON

LATE_S = 15.0
"""An event that is confirmed this long after it happened still gets all its seconds before."""
ALLOWANCE_S = 600.0
"""Seconds of clips an hour, for people alone and again for all. More would be a video recorder."""

_HOUR_S = 3600.0
_GRACE_S = 1.5
"""An event takes about this long to be raised, and a main stream's packets to be read."""
_NEARLY_S = 1.0
"""An event that lacks no more than this of its seconds in one clip gets no second one."""
_CLIPPED = (*OF_OBJECTS, EventKind.REGION)
_MOST_WAITING_S = 300.0
"""A track that is not confirmed by then is forgotten."""


@dataclass(slots=True)
class Window:
    since_s: float
    until_s: float

    @property
    def length_s(self) -> float:
        return self.until_s - self.since_s


@dataclass(frozen=True, slots=True)
class _Moment:
    at_s: float
    is_person: bool


class _Allowance:
    """A token bucket of seconds."""

    def __init__(self) -> None:
        self._left_s = ALLOWANCE_S
        self._counted_s: float | None = None

    def take(self, seconds: float, now_s: float) -> bool:
        passed_s = 0.0 if self._counted_s is None else now_s - self._counted_s
        self._counted_s = now_s
        self._left_s = min(self._left_s + passed_s * ALLOWANCE_S / _HOUR_S, ALLOWANCE_S)
        if seconds > self._left_s:
            return False
        self._left_s -= seconds
        return True


class ClipPlanner:
    def __init__(self) -> None:
        self.longest_s = LONGEST_CLIP_S
        """Its owner lowers this for a stream whose clips would be too large."""
        self._open: list[Window] = []
        self._closed: list[Window] = []
        self._unconfirmed: dict[str | None, list[_Moment]] = {}
        self._for_people = _Allowance()
        self._for_all = _Allowance()

    def note(
        self, events: Sequence[Event], revisions: Sequence[Revision], epoch_s: float, now_s: float
    ) -> int:
        """`epoch_s` is `now_s` on the events' clock. Returns how many are over the allowance."""
        confirmed: list[str | None] = [each.track for each in revisions if each.confirmed]
        for event in events:
            if event.kind in _CLIPPED:
                moment = _Moment(now_s - (epoch_s - event.at), event.label == PERSON)
                self._unconfirmed.setdefault(event.track, []).append(moment)
                confirmed += [event.track] if event.confirmed else []
        moments = [each for track in confirmed for each in self._unconfirmed.pop(track, ())]
        return sum(not self._cover(moment, now_s) for moment in moments)

    def due(self, now_s: float) -> list[Window]:
        """The windows whose time has passed. Each is given once."""
        due = [window for window in self._open if window.until_s + _GRACE_S <= now_s]
        self._open = [window for window in self._open if window not in due]
        forgotten_s = now_s - _MOST_WAITING_S
        self._closed = [window for window in (*self._closed, *due) if window.until_s > forgotten_s]
        self._unconfirmed = {
            track: moments
            for track, moments in self._unconfirmed.items()
            if moments[-1].at_s > forgotten_s
        }
        return due

    def needed_since_s(self, now_s: float) -> float:
        """No picture before this will be in a clip."""
        return min([now_s - LATE_S - BEFORE_S, *(window.since_s for window in self._open)])

    def _cover(self, moment: _Moment, now_s: float) -> bool:
        wanted = Window(moment.at_s - BEFORE_S, moment.at_s + AFTER_S)
        for window in self._open:
            both = Window(min(window.since_s, wanted.since_s), max(window.until_s, wanted.until_s))
            fits = both.length_s <= min(self.longest_s, window.length_s + wanted.length_s)
            if fits and self._take(both.length_s - window.length_s, moment, now_s):
                window.since_s = both.since_s
                window.until_s = both.until_s
                return True
        if any(_nearly_holds(window, wanted) for window in (*self._open, *self._closed)):
            return True
        if is_allowed := self._take(wanted.length_s, moment, now_s):
            self._open.append(wanted)
        return is_allowed

    def _take(self, seconds: float, moment: _Moment, now_s: float) -> bool:
        """A busy road must not use up what the person at the gate will need."""
        is_own = moment.is_person and self._for_people.take(seconds, now_s)
        return is_own or self._for_all.take(seconds, now_s)


def _nearly_holds(window: Window, wanted: Window) -> bool:
    return max(window.since_s - wanted.since_s, wanted.until_s - window.until_s) <= _NEARLY_S
