"""Decides how far each track deserves an alert: whether it has moved, and who bears it out."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from driftline.analytics.stops import REST_S
from driftline.analytics.templates import SCENERY_LIKENESS, likeness_to_background
from driftline.domain.arrays import Floats, Image
from driftline.domain.detections import Detections
from driftline.domain.frames import NEW_VIEW_S
from driftline.domain.results import Standing
from driftline.domain.second_look import SecondLook, Verdict

_SHIFT = 0.3
"""In box sizes, of two opposite edges at once. A parked car's box jitters by less."""
_FOREIGN_LIKENESS = 0.5
_FOREIGN_S = 1.0
"""What is this unlike the background from its first moments, and for this long, has arrived even if
it stands still. Scenery that becomes so later has only been lit by a headlight."""

_ENOUGH_SIGHTINGS = 8
"""The teacher's, which confirm an object whose close-ups show nothing, as at night."""
_STUDENT_WAIT_S = 2.0
"""A trusted student's word waits this long for a close-up that says otherwise."""
_LONGEST_GAP_S = 2.0
"""The gap between one track's close-ups doubles up to this."""
_SCENERY_GAP_S = 1.0
_SCENERY_LOOKS = 2
"""Scenery is examined at leisure. It is dismissed if this many close-ups all show nothing."""
_BACKLOG = 3
_CROWDED_GAP_S = 1.0
"""With more than so many waiting, close-ups are spaced, and the teacher's sightings must do."""


@dataclass(slots=True, eq=False)
class _Evidence:
    origin: Floats
    first_s: float
    standing: Standing = Standing.SCENERY
    checked_s: float = -math.inf
    foreign_since_s: float | None = None
    is_foreign: bool = False
    is_established: bool = False
    """It has stood there for a while as part of the background."""
    sightings: int = 0
    close_ups: int = 0
    close_up_s: float = -math.inf
    agreed: int = 0
    opposed: int = 0
    blanks: int = 0
    rival: int | None = None

    @property
    def is_borne_out(self) -> bool:
        return 2 * self.agreed > self.opposed

    @property
    def is_refuted(self) -> bool:
        if self.standing is Standing.CONFIRMED or self.is_borne_out:
            return False
        is_nothing = self.standing is Standing.SCENERY and self.blanks >= _SCENERY_LOOKS
        return is_nothing or self.opposed > 0


class Standings:
    """One camera's. Boxes and pictures are at the student's size."""

    def __init__(self) -> None:
        self._tracks: dict[int, _Evidence] = {}
        self._scenery_s = self._close_up_s = -math.inf

    def see(
        self,
        found: Detections,
        picture: Image,
        background: Image | None,
        time_s: float,
        *,
        is_sparse: bool = False,
    ) -> None:
        """`background` is None where a picture has nothing to do with the one before."""
        for track, box in zip(found.tracks.tolist(), found.boxes, strict=True):
            if (evidence := self._tracks.get(track)) is None:
                evidence = self._tracks[track] = _Evidence(box, time_s)
            if evidence.standing is not Standing.SCENERY:
                continue
            has_moved = background is None or _has_moved(evidence, box, picture, background, time_s)
            if has_moved or (is_sparse and evidence.is_foreign):
                evidence.standing = Standing.UNCONFIRMED

    def keep(self, live: Iterable[int]) -> None:
        self._tracks = {track: self._tracks[track] for track in live if track in self._tracks}

    def note_sightings(self, tracks: Iterable[int], enough: Collection[int] = ()) -> None:
        """The teacher has found these. That is `enough` for some, as no other frame shows them."""
        for track in tracks:
            if evidence := self._tracks.get(track):
                evidence.sightings += 1
                evidence.agreed += track in enough and not evidence.opposed

    def next_close_up(
        self, found: Detections, skipped: Collection[int], time_s: float
    ) -> int | None:
        """The row that most needs one, leaving out what moves and has a `skipped` label."""
        labels = found.labels.tolist()
        tracks = found.tracks.tolist()
        counts = Counter(labels)
        waiting = []
        unconfirmed = sum(self._tracks[t].standing is Standing.UNCONFIRMED for t in tracks)
        is_crowded = unconfirmed > _BACKLOG and time_s - self._close_up_s < _CROWDED_GAP_S
        for row, track in enumerate(tracks):
            evidence = self._tracks[track]
            is_decided = evidence.standing is Standing.CONFIRMED or evidence.is_borne_out
            gap_s = min(NEW_VIEW_S * 2 ** max(evidence.close_ups - 2, 0), _LONGEST_GAP_S)
            if is_decided or time_s - evidence.close_up_s < gap_s:
                continue
            is_settled = time_s - evidence.first_s >= NEW_VIEW_S
            is_settled &= time_s - self._scenery_s >= _SCENERY_GAP_S
            if evidence.standing is Standing.UNCONFIRMED or evidence.is_foreign:
                if labels[row] not in skipped and not is_crowded:
                    waiting.append((0, evidence.close_ups, -found.scores[row], row))
            elif evidence.close_ups < _SCENERY_LOOKS and is_settled:
                # A lone person in a row of cars is likelier to be a post than a car is.
                waiting.append((1, counts[labels[row]], -evidence.close_ups, row))
        return min(waiting)[-1] if waiting else None

    def note_close_up(self, track: int, look: SecondLook, time_s: float) -> bool:
        """Returns whether the track has turned out to be scenery that is no object at all."""
        evidence = self._tracks[track]
        if is_scenery := evidence.standing is Standing.SCENERY and not evidence.is_foreign:
            self._scenery_s = time_s
        evidence.close_ups += 1
        evidence.close_up_s = self._close_up_s = time_s
        evidence.agreed += look.verdict is Verdict.AGREES
        evidence.blanks += look.verdict is Verdict.NOTHING
        if look.verdict is Verdict.OTHER_CLASS:
            evidence.opposed += 1
            evidence.rival = look.label
        is_final = evidence.close_ups >= _SCENERY_LOOKS and evidence.rival is None
        return is_scenery and is_final and evidence.is_refuted

    def judge(
        self, found: Detections, trusted: Collection[int], unchecked: Collection[int], time_s: float
    ) -> tuple[Standing, ...]:
        """The student's word stands at once for the labels that are `unchecked` and `trusted`."""
        tracks = [self._tracks[track] for track in found.tracks.tolist()]
        waiting = sum(x.standing is Standing.UNCONFIRMED and not x.close_ups for x in tracks)
        for evidence, label in zip(tracks, found.labels.tolist(), strict=True):
            if evidence.standing is not Standing.UNCONFIRMED:
                continue
            is_examined = evidence.close_ups > 0 or label in unchecked or waiting > _BACKLOG
            by_teacher = is_examined and evidence.sightings >= _ENOUGH_SIGHTINGS
            has_waited = label in unchecked or time_s - evidence.first_s >= _STUDENT_WAIT_S
            by_student = label in trusted and has_waited
            if evidence.is_borne_out or (not evidence.opposed and (by_teacher or by_student)):
                evidence.standing = Standing.CONFIRMED
        return tuple(evidence.standing for evidence in tracks)

    def refuted(self, tracks: Iterable[int]) -> dict[int, int | None]:
        """The tracks that are not what they seem, each with the label that it has instead."""
        known = ((track, self._tracks.get(track)) for track in tracks)
        return {track: each.rival for track, each in known if each and each.is_refuted}


def _has_moved(
    evidence: _Evidence, box: Floats, picture: Image, background: Image, time_s: float
) -> bool:
    has_shifted = _shift(evidence.origin, box) >= _SHIFT
    if not has_shifted and time_s - evidence.checked_s < NEW_VIEW_S:
        return False
    evidence.checked_s = time_s
    likeness = likeness_to_background(picture, background, box)
    evidence.is_foreign = likeness < SCENERY_LIKENESS
    if likeness >= _FOREIGN_LIKENESS:
        evidence.foreign_since_s = None
    elif evidence.foreign_since_s is None and time_s - evidence.first_s < _FOREIGN_S:
        evidence.foreign_since_s = time_s
    if has_shifted and not evidence.is_foreign:
        evidence.origin = box  # Its box has slipped to a neighbour, or changed its mind.
    evidence.is_established |= not evidence.is_foreign and time_s - evidence.first_s >= REST_S
    since_s = evidence.foreign_since_s
    if since_s is not None and time_s - since_s >= _FOREIGN_S:
        return True
    if not (has_shifted and evidence.is_foreign):
        return False
    # Half hidden by a passer-by, a parked car gets another box. But it has not left its place.
    return (
        not evidence.is_established
        or likeness_to_background(picture, background, evidence.origin) < _FOREIGN_LIKENESS
    )


def _shift(before: Floats, after: Floats) -> float:
    x1, y1, x2, y2 = (after - before).tolist()
    across = min(abs(x1), abs(x2)) if x1 * x2 > 0 else 0.0
    down = min(abs(y1), abs(y2)) if y1 * y2 > 0 else 0.0
    size = float(np.sqrt(np.prod(np.maximum(before[2:] - before[:2], 1))))
    return math.hypot(across, down) / size
