"""Keeps a picture of each object that awaits a close-up, so that it need not stay for it."""

from collections.abc import Collection
from dataclasses import dataclass

from driftline.analytics.track_evidence import TrackEvidence
from driftline.domain.arrays import Floats
from driftline.domain.boxes import areas
from driftline.domain.detections import Detections
from driftline.domain.frames import NEW_VIEW_S, Frame
from driftline.inference.student import input_size

_MOST_VIEWS = 4
"""Each holds a decoded frame. In a crowd, the others get their close-ups while they are in view."""
_FRESH_S = 2.0
"""An older view gives way to any new one, since a track may have passed to another object."""
_KEPT_S = 5.0
"""After its object has left. A machine that has found no time by then needs it for who is there."""
_EDGE_PX = 3  # A detector's box stops about this short of the edge that cuts its object.


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """One object, as a model found it. Its box is at the student's size."""

    frame: Frame
    found: Detections
    evidence: TrackEvidence

    @property
    def track(self) -> int:
        return int(self.found.tracks[0])

    @property
    def box(self) -> Floats:
        box: Floats = self.found.boxes[0]
        return box

    @property
    def is_whole(self) -> bool:
        """Half in the picture, a cyclist is only a bicycle."""
        x1, y1, x2, y2 = self.box.tolist()
        width, height = input_size(self.frame.picture.width, self.frame.picture.height)
        return bool(min(x1, y1, width - x2, height - y2) > _EDGE_PX)

    @property
    def rank(self) -> tuple[bool, float]:
        """The larger is the better, since it is nearer, or less of it is hidden."""
        return self.is_whole, float(areas(self.found.boxes)[0])


class KeptViews:
    """One camera's."""

    def __init__(self) -> None:
        self._views: dict[int, View] = {}

    def offer(self, view: View) -> None:
        if (kept := self._views.get(view.track)) is None:
            is_better = len(self._views) < _MOST_VIEWS
        else:
            is_better = view.rank >= kept.rank or view.frame.time_s - kept.frame.time_s >= _FRESH_S
        if is_better:
            self._views[view.track] = view

    def best(self, present: View) -> View:
        """For the close-up of an object that is still in sight."""
        kept = self._views.get(present.track)
        return kept if kept and kept.is_whole else present

    def discard(self, track: int) -> None:
        """It has had a close-up, and another of the same picture would be no second opinion."""
        self._views.pop(track, None)

    def departed(self, in_sight: Collection[int], time_s: float) -> View | None:
        """That of an object which has left unexamined. Call it for each frame: it also forgets."""
        self._views = {
            track: view
            for track, view in self._views.items()
            if view.evidence.awaits_close_up and time_s - view.evidence.seen_s < _KEPT_S
        }
        gone = (view for track, view in self._views.items() if track not in in_sight)
        return next((view for view in gone if _has_passed_by(view.evidence)), None)


def _has_passed_by(evidence: TrackEvidence) -> bool:
    """A briefer track is a flicker, or a scrap of someone who goes on under another."""
    is_lasting = evidence.seen_s - evidence.movement.first_s >= NEW_VIEW_S
    return evidence.is_unconfirmed and evidence.has_travelled and is_lasting
