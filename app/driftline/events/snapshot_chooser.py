"""Chooses the few frames of a camera that become snapshots.

Encoding costs as much as detecting. So a quiet camera's event leaves at once with its own frame,
while a busy camera's events wait for a frame that they can share, and each object's best snapshot
is the best of those frames.
"""

from dataclasses import dataclass, replace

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


@dataclass(slots=True)
class _Held:
    revision: Revision
    snapshot: Snapshot | None
    due_s: float


class SnapshotChooser:
    """Times are on the camera's clock, which a recording may run faster than the real one."""

    def __init__(self, detector: EventDetector, writer: EventWriter) -> None:
        self._detector = detector
        self._writer = writer
        self._pace = Pace(_SHARE_S, _BURST)
        self._waiting: list[tuple[Event, Snapshot]] = []
        self._held: dict[str, _Held] = {}
        self._offered_s = float("-inf")

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def add(self, raised: FrameEvents, frame: Frame, now_s: float, *, is_latest: bool) -> None:
        """Only the detector's latest frame can be shared, since only its boxes are known."""
        snapshot = Snapshot(frame)
        self._waiting += [(event, snapshot) for event in raised.events]
        for revision in raised.revisions:
            held = self._hold(revision.track, now_s)
            held.revision = replace(held.revision, attributes=revision.attributes)
        is_shared = is_latest and not frame.damaged
        is_due = bool(self._waiting) and not self._pace.wait_s(now_s)
        if is_shared and (is_due or now_s - self._offered_s >= _OFFER_S):
            self._offered_s = now_s
            for view in self._detector.better_views():
                held = self._hold(view.track, now_s)
                held.revision = view
                held.snapshot = snapshot
        if is_due:
            self._release(snapshot if is_shared else None, now_s)

    def flush(self, now_s: float) -> None:
        """Hand over what has waited long enough. No frame may come to do that."""
        if self._waiting and not self._pace.wait_s(now_s - _SHARE_S):
            self._release(None, now_s)
        elif self._held and not self._waiting and not self._pace.wait_s(now_s - _SHARE_S):
            self._revise(now_s)

    def _hold(self, track: str, now_s: float) -> _Held:
        if track not in self._held:
            self._held[track] = _Held(Revision(track, {}), None, now_s + _HOLD_S)
        return self._held[track]

    def _release(self, shared: Snapshot | None, now_s: float) -> None:
        self._pace.take(now_s)
        boxes = self._detector.in_sight() if shared else {}
        for event, own in self._waiting:
            if held := self._held.get(event.track or ""):
                event = worded(replace(event, attributes=held.revision.attributes))
            if event.track in boxes:
                self._writer.add([replace(event, box=boxes[event.track])], snapshot=shared)
            else:
                is_fixed = shared and event.kind is EventKind.REGION
                self._writer.add([event], snapshot=shared if is_fixed else own)
        self._waiting.clear()
        self._revise(now_s)

    def _revise(self, now_s: float) -> None:
        present = self._detector.in_sight()
        for track, held in list(self._held.items()):
            if held.due_s <= now_s or track not in present:
                del self._held[track]
                self._writer.add(revisions=[held.revision], snapshot=held.snapshot)
