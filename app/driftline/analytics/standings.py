"""Decides how far each track deserves an alert: whether it has moved, and who bears it out."""

import math
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from driftline.analytics.movement import Movement
from driftline.analytics.sightings import is_upright
from driftline.analytics.track_evidence import TELLING_LOOKS, TrackEvidence
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import SAME_OBJECT_IOU, areas, as_box, iou, no_boxes, overlaps
from driftline.domain.detections import Detections
from driftline.domain.frames import NEW_VIEW_S
from driftline.domain.results import Standing
from driftline.domain.second_look import SecondLook, Verdict

_ENOUGH_SIGHTINGS = 8
"""The teacher's, which confirm an object whose close-ups show nothing, as at night."""
_THINNED_S = 1.2
_THINNED_WORTH = {False: 3, True: 7}
"""A pass so long after the last stands for those that were left out, and for more if it is sure.
Otherwise a walker on a strained camera would be gone before there were enough."""
_STUDENT_WAIT_S = 2.0
"""A trusted student's word waits this long for a close-up that says otherwise."""
_PENDING_S = 4.0
"""For this long, a visitor who keeps still is worth analysing still pictures for."""
_LONGEST_GAP_S = 2.0
"""The gap between one track's close-ups doubles up to this."""
_SCENERY_GAP_S = 1.0
"""Scenery is examined at leisure."""
_BACKLOG = 3
_CROWDED_GAP_S = 1.0
"""With more than so many waiting, close-ups are spaced, and the teacher's sightings must do."""
_PART_SHARE = 0.8  # Someone who stands before a parked car is taller than it.
_CUT_S = 3.0
"""A lamp comes on because of a visitor, who is then in the new background. So what is first seen
this soon after a cut may have arrived."""


class Standings:
    """One camera's. Boxes and pictures are at the student's size."""

    def __init__(self) -> None:
        self.arrivals: list[int] = []
        """The labels of the tracks that the last `judge` confirmed."""
        self.is_pending = False
        """Whether one of its tracks may soon change its standing, even if nothing moves."""
        self._tracks: dict[int, TrackEvidence] = {}
        self._scenery_s = self._close_up_s = self._cut_s = -math.inf
        self._start_s = math.inf
        self._before_cut = no_boxes()

    def note_cut(self, time_s: float) -> None:
        """Most of the picture has changed at once. Call it before `see`."""
        if time_s - self._cut_s > _CUT_S:
            scenery = (x for x in self._tracks.values() if x.standing is Standing.SCENERY)
            self._before_cut = np.array([x.movement.origin for x in scenery]).reshape(-1, 4)
        self._cut_s = time_s

    def see(
        self,
        found: Detections,
        picture: Image,
        background: Image | None,
        time_s: float,
        *,
        is_sparse: bool = False,
        earlier: Image | None = None,
    ) -> None:
        """`background` is None where a picture has nothing to do with the one before."""
        self._start_s = min(self._start_s, time_s)
        for track, box in zip(found.tracks.tolist(), found.boxes, strict=True):
            if (evidence := self._tracks.get(track)) is None:
                is_surveyed = time_s - max(self._start_s, self._cut_s) <= _CUT_S
                with_cut = self._comes_with_cut(box, time_s)
                evidence = TrackEvidence(Movement(box, time_s), with_cut, is_surveyed)
                if not self._is_part(evidence, box):
                    evidence.movement.before = earlier
                self._tracks[track] = evidence
            movement = evidence.movement
            if evidence.standing is Standing.CONFIRMED:
                continue
            evidence.seen_s = time_s
            evidence.has_travelled = (
                evidence.has_travelled and evidence.standing is Standing.UNCONFIRMED
            ) or (background is None or movement.is_away(box))
            if evidence.standing is Standing.UNCONFIRMED:
                continue
            if (
                background is None
                or movement.has_moved(box, picture, background, time_s)
                or (is_sparse and movement.is_foreign)
                or (evidence.may_be_visitor and evidence.is_borne_out)
            ):
                evidence.standing = Standing.UNCONFIRMED
                evidence.since_s = time_s
            elif movement.may_have_arrived and not evidence.may_be_visitor:
                evidence.may_be_visitor = is_upright(as_box(box)) and not self._is_part(
                    evidence, box
                )

    def keep(self, live: Iterable[int]) -> None:
        self._tracks = {track: self._tracks[track] for track in live if track in self._tracks}

    def evidence(self, track: int) -> TrackEvidence:
        return self._tracks[track]

    def vouch_for(self, tracks: Collection[int]) -> None:
        """People have said what these are, and none of the others."""
        for track, evidence in self._tracks.items():
            evidence.is_vouched_for = track in tracks

    def note_sightings(
        self,
        tracks: Iterable[int],
        sure: Collection[int] = (),
        *,
        is_sparse: bool = False,
        gap_s: float = 0.0,
    ) -> None:
        """The teacher has found these, `gap_s` after its last pass.

        Where no other frame will show them, `sure` is enough.
        """
        for track in tracks:
            if evidence := self._tracks.get(track):
                is_followed = evidence.standing is Standing.UNCONFIRMED and evidence.sightings > 0
                worth = _THINNED_WORTH[track in sure] if is_followed and gap_s >= _THINNED_S else 1
                evidence.sightings += worth
                evidence.sure_sightings += worth * (track in sure)
                if is_sparse and track in sure and not evidence.is_doubted:
                    evidence.verdicts[Verdict.AGREES] += 1

    def awaiting_close_ups(
        self, found: Detections, skipped: Collection[int], odd: Collection[int] = ()
    ) -> list[int]:
        """The rows whose alerts hang on one, whether or not it is due yet."""
        rows = enumerate(zip(found.tracks.tolist(), found.labels.tolist(), strict=True))
        checked = ((row, track) for row, (track, x) in rows if x not in skipped or track in odd)
        return [row for row, track in checked if self._tracks[track].awaits_close_up]

    def next_close_up(
        self,
        found: Detections,
        skipped: Collection[int],
        time_s: float,
        odd: Collection[int] = (),
        *,
        is_spaced: bool = False,
    ) -> int | None:
        """The row that most needs one. What moves with a `skipped` label must be `odd` for it."""
        labels = found.labels.tolist()
        tracks = found.tracks.tolist()
        counts = Counter(labels)
        waiting = []
        unconfirmed = sum(self._tracks[t].standing is Standing.UNCONFIRMED for t in tracks)
        is_spaced |= unconfirmed > _BACKLOG
        is_crowded = is_spaced and time_s - self._close_up_s < _CROWDED_GAP_S
        for row, track in enumerate(tracks):
            evidence = self._tracks[track]
            if evidence.standing is Standing.CONFIRMED or evidence.is_borne_out:
                continue
            close_ups = evidence.close_ups
            gap_s = min(NEW_VIEW_S * 2 ** min(max(close_ups - 2, 0), 8), _LONGEST_GAP_S)
            if time_s - evidence.close_up_s < gap_s:
                continue
            is_settled = time_s - evidence.movement.first_s >= NEW_VIEW_S
            is_settled &= time_s - self._scenery_s >= _SCENERY_GAP_S
            if evidence.is_urgent:
                if (labels[row] not in skipped or track in odd) and not is_crowded:
                    waiting.append((0, close_ups, -found.scores[row], row))
            elif close_ups < TELLING_LOOKS and is_settled:
                # A lone person in a row of cars is likelier to be a post than a car is.
                waiting.append((1, counts[labels[row]], -close_ups, row))
        return min(waiting)[-1] if waiting else None

    def note_close_up(self, track: int, look: SecondLook, time_s: float) -> bool:
        """Returns whether the track has turned out to be scenery that is no object at all."""
        evidence = self._tracks[track]
        if is_scenery := evidence.standing is Standing.SCENERY and not evidence.movement.is_foreign:
            self._scenery_s = time_s
        evidence.note_close_up(look, time_s)
        self._close_up_s = time_s
        is_final = evidence.close_ups >= TELLING_LOOKS and evidence.rival is None
        return is_scenery and is_final and evidence.is_refuted

    def judge(
        self,
        found: Detections,
        own_count: int,
        trusted: Collection[int],
        unchecked: Collection[int],
        time_s: float,
        odd: Collection[int] = (),
    ) -> tuple[Standing, ...]:
        """The first `own_count` are the student's, which stand at once if they are `unchecked`.

        The tracks that are `odd` are checked whatever their label.
        """
        tracks = [self._tracks[track] for track in found.tracks.tolist()]
        waiting = sum(x.standing is Standing.UNCONFIRMED and not x.close_ups for x in tracks)
        self.arrivals = []
        for row, (evidence, label) in enumerate(zip(tracks, found.labels.tolist(), strict=True)):
            if evidence.standing is not Standing.UNCONFIRMED:
                continue
            is_unchecked = label in unchecked and found.tracks[row] not in odd
            is_examined = evidence.close_ups > 0 or is_unchecked or waiting > _BACKLOG
            is_examined &= evidence.has_travelled
            by_teacher = is_examined and evidence.sightings >= _ENOUGH_SIGHTINGS
            has_waited = time_s - evidence.since_s >= _STUDENT_WAIT_S
            is_seen = evidence.sightings > 0 and evidence.has_travelled
            is_plausible = has_waited and (is_seen or not evidence.is_blank)
            is_students = row < own_count and label in trusted
            by_student = is_students and (is_unchecked or is_plausible)
            by_close_up = evidence.is_borne_out or evidence.is_relabelled
            if by_close_up or (not evidence.is_doubted and (by_teacher or by_student)):
                evidence.standing = Standing.CONFIRMED
                self.arrivals.append(label)
        self.is_pending = any(_is_pending(evidence, time_s) for evidence in tracks)
        return tuple(evidence.standing for evidence in tracks)

    def scores(self, found: Detections) -> Floats:
        """A student's run lower than the teacher's, and a filter on scores should not notice."""
        vouched = [self._tracks[track].score for track in found.tracks.tolist()]
        return np.maximum(found.scores, np.array(vouched, np.float32))

    def refuted(self, tracks: Iterable[int]) -> dict[int, int | None]:
        """The tracks that are not what they seem, each with the label that it has instead."""
        known = ((track, self._tracks.get(track)) for track in tracks)
        return {track: x.rival for track, x in known if x and (x.is_refuted or x.is_phantom)}

    def _is_part(self, evidence: TrackEvidence, box: Floats) -> bool:
        """Whether it may be what a passer-by leaves to be seen of something that stood there."""
        others = (x for x in self._tracks.values() if x is not evidence)
        stood = [x.movement.origin for x in others if x.standing is Standing.SCENERY]
        shared = overlaps(box[None], np.array(stood).reshape(-1, 4)).max(initial=0)
        return bool(shared > _PART_SHARE * areas(box[None])[0])

    def _comes_with_cut(self, box: Floats, time_s: float) -> bool:
        if time_s - self._cut_s > _CUT_S or not is_upright(as_box(box)):
            return False
        return bool(iou(box[None], self._before_cut).max(initial=0) < SAME_OBJECT_IOU)


def _is_pending(evidence: TrackEvidence, time_s: float) -> bool:
    if evidence.standing is Standing.SCENERY:
        is_new = evidence.may_be_visitor and time_s - evidence.movement.first_s < _PENDING_S
        return is_new or evidence.movement.may_have_arrived
    return evidence.standing is Standing.UNCONFIRMED and time_s - evidence.since_s < _PENDING_S
