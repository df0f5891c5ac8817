"""Chooses the few frames of a camera that become snapshots.

Encoding costs as much as detecting. So a quiet camera's event leaves at once with its own frame,
while a busy camera's events wait for a frame that they can share, and each object's best snapshot
is the best of those frames.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from driftline.analytics.event_detector import EventDetector, FrameEvents
from driftline.domain.events import Event, EventKind, Revision, worded
from driftline.domain.frames import Frame
from driftline.events.pace import Pace
from driftline.events.writer import EventWriter, Snapshot

_SHARE_S = 1.5
_BURST = 4
_OFFER_S = 1.8
"""A frame is offered as a best snapshot at least this often."""
_HOLD_S = 8.0
"""An approaching object looks better each time, so its best waits this long, or until it leaves."""
_CONFIRMATION_S = 0.9
"""A new object's events wait a second to be confirmed, less room for uneven frames."""

_Told = TypeVar("_Told", Event, Revision)


@dataclass(slots=True)
class _Waiting:
    event: Event
    own: Snapshot
    """The frame in which it was raised."""


@dataclass(slots=True)
class _BestView:
    revision: Revision
    snapshot: Snapshot
    due_s: float


class SnapshotChooser:
    """Times are on the camera's clock, which a recording may run faster than the real one."""

    def __init__(self, detector: EventDetector, writer: EventWriter) -> None:
        self._detector = detector
        self._writer = writer
        self._pace = Pace(_SHARE_S, _BURST)
        self._arrival_pace = Pace(_SHARE_S, _BURST)
        """For `object` events alone, so that one visitor's zones and lines delay no other."""
        self._waiting: list[_Waiting] = []
        self._unconfirmed: dict[str | None, float] = {}
        """Until when each new object's events wait for its confirmation."""
        self._views: dict[str, _BestView] = {}
        self._offered_s = float("-inf")

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def add(self, raised: FrameEvents, frame: Frame, now_s: float, *, is_latest: bool) -> None:
        """Only the detector's latest frame can be shared, since only its boxes are known."""
        snapshot = Snapshot(frame)
        for event in raised.events:
            self._waiting.append(_Waiting(event, snapshot))
            if event.kind is EventKind.OBJECT and not event.confirmed:
                self._unconfirmed[event.track] = now_s + _CONFIRMATION_S
        self.revise(raised.revisions)
        is_shared = is_latest and not frame.damaged
        due = self._due(now_s, now_s)
        if is_shared and (due or now_s - self._offered_s >= _OFFER_S):
            self._offered_s = now_s
            for view in self._detector.better_views():
                earlier = self._views.get(view.track)
                due_s = earlier.due_s if earlier else now_s + _HOLD_S
                self._views[view.track] = _BestView(view, snapshot, due_s)
        if due:
            self._release(due, snapshot if is_shared else None, now_s)

    def revise(self, revisions: Sequence[Revision]) -> None:
        """These need no picture, and alerts wait for them, so they leave at once."""
        for revision in revisions:
            track = revision.track
            if revision.confirmed:
                self._unconfirmed.pop(track, None)
            if view := self._views.get(track):
                view.revision = _updated(view.revision, revision)
            own = [each for each in self._waiting if each.event.track == track]
            for each in own:
                each.event = worded(_updated(each.event, revision))
            if not any(each.event.kind is EventKind.OBJECT for each in own):
                self._writer.add(revisions=[revision])

    def flush(self, now_s: float) -> None:
        """Hand over what has waited long enough. No frame may come to do that."""
        if due := self._due(now_s, now_s - _SHARE_S):
            self._release(due, None, now_s)
        elif self._views and not self._pace.wait_s(now_s - _SHARE_S):
            self._release_views(now_s)

    def _due(self, now_s: float, paced_s: float) -> list[_Waiting]:
        """The events that may leave, if the pace allowed a snapshot at `paced_s`."""
        ready = [x for x in self._waiting if self._unconfirmed.get(x.event.track, now_s) <= now_s]
        if not ready or not self._pace.wait_s(paced_s):
            return ready
        return ready if _has_arrival(ready) and not self._arrival_pace.wait_s(paced_s) else []

    def _release(self, due: list[_Waiting], shared: Snapshot | None, now_s: float) -> None:
        if not self._pace.wait_s(now_s):
            self._pace.take(now_s)
        if _has_arrival(due) and not self._arrival_pace.wait_s(now_s):
            self._arrival_pace.take(now_s)
        boxes = self._detector.in_sight() if shared else {}
        for each in due:
            event = each.event
            self._unconfirmed.pop(event.track, None)
            if event.track in boxes:
                self._writer.add([replace(event, box=boxes[event.track])], snapshot=shared)
            else:
                is_fixed = shared and event.kind is EventKind.REGION
                self._writer.add([event], snapshot=shared if is_fixed else each.own)
        self._waiting = [each for each in self._waiting if each.event.track in self._unconfirmed]
        self._release_views(now_s)

    def _release_views(self, now_s: float) -> None:
        present = self._detector.in_sight()
        unstored = {each.event.track for each in self._waiting}
        for track, view in list(self._views.items()):
            if track not in unstored and (view.due_s <= now_s or track not in present):
                del self._views[track]
                self._writer.add(revisions=[view.revision], snapshot=view.snapshot)


def _has_arrival(waiting: list[_Waiting]) -> bool:
    return any(each.event.kind is EventKind.OBJECT for each in waiting)


def _updated(told: _Told, news: Revision) -> _Told:
    return replace(told, attributes=news.attributes, confirmed=news.confirmed, guesses=news.guesses)
