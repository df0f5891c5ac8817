"""Keeps reporting objects that the student cannot see.

There are two sorts: one that has stopped and is fading into the background, and one that the
teacher found in its last pass. Each is held by its appearance until that is gone.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import compress

import numpy as np

from driftline.analytics.hold import SAME_LIKENESS, Hold
from driftline.analytics.stops import REST_S
from driftline.analytics.templates import to_grey
from driftline.domain.arrays import Floats, Image, Mask
from driftline.domain.boxes import (
    SAME_BOX_IOU,
    SAME_OBJECT_IOU,
    Box,
    areas,
    covers,
    iou,
    match,
    overlaps,
)
from driftline.domain.detections import Detections, are_among

_FLAT_LEVELS = 2  # A patch whose grey levels deviate less would match anything.
_FOLLOW_S = 6.0
"""A moving object is followed for this long after the teacher saw it: its template goes stale."""
_LOST_S = 0.5
"""One that is lost on the move is kept this long, for the next pass to find it by its speed."""
_HIDDEN_S = 30.0
"""One at rest may be hidden by passing traffic for this long, and be reported again after."""
_IDLE_SEEK_S = 1.0
_MOST_HOLDS = 300
"""Both bound the cost of a car park. One at rest that is reported anyway is seldom sought."""
_EXAMINED_SHARE = 0.8  # The teacher can deny only an object that it was shown this much of.
_CROWDED_SHARE = 0.3
"""The teacher often draws a spare box across a group. So one that lies this far on followed objects
starts a hold only if it is sure."""
_BLINKS = {False: 1, True: 2}
"""Passes in a row that may miss an object which is still to be seen, by whether it is at rest.
It is never more than have borne it out."""


@dataclass(frozen=True, slots=True, eq=False)
class Held:
    found: Detections
    kinds: list[Floats | None]
    """For each object, the teacher's class probabilities if it gave them."""
    at_rest: Mask


class Holds:
    def __init__(self, untaught: Collection[int] = ()) -> None:
        self._holds: list[Hold] = []
        self._untaught = list(untaught)
        """The labels that the teacher does not look for, and so cannot deny."""

    def __bool__(self) -> bool:
        return bool(self._holds)

    def add_stopped(self, grey: Image, found: Detections, time_s: float) -> Detections:
        """Hold objects that the student saw come to rest. Returns those that are new."""
        new = found[self._overlap(found.boxes) < SAME_BOX_IOU]
        for hold in self._add(grey, new, [None] * len(new), time_s, may_move=False):
            hold.moved_s -= REST_S
        return new

    def review(self, possible: Floats, region: Box | None, time_s: float) -> None:
        """Let go of what the teacher, looking at `region` at `time_s`, saw no sign of."""
        boxes = self._boxes()
        examined = np.array([hold.visible and hold.moved_s <= time_s for hold in self._holds], bool)
        examined &= self._examined(region)
        denied = examined & (iou(boxes, possible).max(axis=1, initial=0) < SAME_OBJECT_IOU)
        self._holds = [hold for hold, no in zip(self._holds, denied, strict=True) if not no]

    def release_moving(self) -> None:
        """Before a late answer that takes their place, and that cannot be matched with them."""
        self._holds = [x for x in self._holds if x.at_rest or (x.visible and x.moved_s <= x.cut_s)]

    def add_taught(
        self, grey: Image, found: Detections, kinds: Floats, time_s: float, *, may_move: bool
    ) -> None:
        """Hold what the teacher found in an earlier picture."""
        new = self._overlap(found.boxes) < SAME_BOX_IOU
        self._add(grey, found[new], list(kinds[new]), time_s, may_move=may_move)

    def renew(
        self,
        grey: Image,
        found: Detections,
        reported: Mask,
        sure: Mask,
        kinds: Floats,
        region: Box | None,
        time_s: float,
    ) -> None:
        """Take the teacher's word on the picture that was last followed into.

        What it `found` but has not `reported` may continue a hold, and starts none.
        """
        boxes = self._boxes()
        places = [x.box if x.visible else x.expected(time_s) for x in self._holds]
        rows, answers = match(np.array(places).reshape(-1, 4), found.boxes, SAME_OBJECT_IOU)
        renewed = dict(zip(rows.tolist(), answers.tolist(), strict=True))
        examined = self._examined(region)
        displaced = _covered(boxes, found.boxes[reported])
        is_new = reported.copy()
        kept = []
        for row, hold in enumerate(self._holds):
            answer = renewed.get(row)
            if answer is not None and hold.label == found.labels[answer]:
                if hold.visible or reported[answer]:
                    score = float(found.scores[answer])
                    hold.renew(grey, found.boxes[answer], score, kinds[answer], time_s)
                    is_new[answer] = False
            elif answer is not None and reported[answer]:
                continue
            elif examined[row] and (hold.visible or not hold.at_rest):
                hold.blinks += 1
                is_doubtful = displaced[row] or (hold.visible and not hold.is_recognised)
                allowed = min(hold.renewals, _BLINKS[hold.at_rest])
                if hold.blinks > allowed or (is_doubtful and not hold.at_rest):
                    continue
            kept.append(hold)
        self._holds = kept
        is_new &= sure | ~self._is_among_movers(found)
        self._add(grey, found[is_new], list(kinds[is_new]), time_s, may_move=True, flat_too=True)

    def follow(self, picture: Image, background: Image, reported: Floats, time_s: float) -> Floats:
        """Look for each object in a new picture, unless it is at rest and `reported` anyway.

        Returns where the background still shows an object that the picture no longer does.
        """
        sought = [
            hold
            for hold, covered in zip(self._holds, _covered(self._boxes(), reported), strict=True)
            if not (hold.at_rest and covered) or time_s - hold.sought_s >= _IDLE_SEEK_S
        ]
        grey = to_grey(picture) if sought else picture
        behind = to_grey(background) if sought else background
        for hold in sought:
            hold.seek(grey, behind, time_s)
        vacated = [hold for hold in sought if hold.at_rest and not hold.visible]
        vacated = [h for h in vacated if h.template.find(behind, h.box)[0] >= SAME_LIKENESS]
        self._holds = [
            hold
            for hold in self._holds
            if (hold.at_rest and time_s - hold.seen_s < _HIDDEN_S)
            or (time_s - hold.seen_s < _LOST_S and time_s - hold.cut_s < _FOLLOW_S)
        ]
        return np.array([hold.box for hold in vacated]).reshape(-1, 4)

    def held(self, reported: Detections) -> Held:
        """Those that are to be seen, and not `reported` already."""
        visible = [hold for hold in self._holds if hold.visible]
        if not visible:
            return Held(Detections.empty(), [], np.zeros(0, bool))
        found = Detections.untracked(
            np.array([hold.box for hold in visible], np.float32).reshape(-1, 4),
            np.array([hold.score for hold in visible], np.float32),
            np.array([hold.label for hold in visible], np.int64),
        )
        is_shown = ~are_among(found, reported)
        shown = list(compress(visible, is_shown))
        at_rest = np.array([hold.at_rest for hold in shown], bool)
        return Held(found[is_shown], [hold.kinds for hold in shown], at_rest)

    def _add(
        self,
        grey: Image,
        found: Detections,
        kinds: list[Floats | None],
        time_s: float,
        *,
        may_move: bool,
        flat_too: bool = False,
    ) -> list[Hold]:
        rows = zip(found.boxes, found.labels.tolist(), found.scores.tolist(), kinds, strict=True)
        holds = [Hold(*row, grey, time_s, may_move) for row in rows]
        holds = [each for each in holds if flat_too or each.template.pixels.std() > _FLAT_LEVELS]
        del holds[_MOST_HOLDS - len(self._holds) :]
        self._holds += holds
        return holds

    def _is_among_movers(self, found: Detections) -> Mask:
        movers = np.array([hold.visible and not hold.at_rest for hold in self._holds], bool)
        is_alike = found.labels[:, None] == np.array([hold.label for hold in self._holds])
        shared = (overlaps(found.boxes, self._boxes()) * (is_alike & movers)).sum(axis=1)
        return np.asarray(shared >= _CROWDED_SHARE * areas(found.boxes))

    def _examined(self, region: Box | None) -> Mask:
        labels = [hold.label for hold in self._holds]
        return _within(self._boxes(), region) & ~np.isin(labels, self._untaught)

    def _boxes(self) -> Floats:
        return np.array([hold.box for hold in self._holds], np.float32).reshape(-1, 4)

    def _overlap(self, boxes: Floats) -> Floats:
        visible = np.array([hold.visible for hold in self._holds], bool)
        return np.asarray(iou(boxes, self._boxes()[visible]).max(axis=1, initial=0))


def _within(boxes: Floats, region: Box | None) -> Mask:
    if region is None:
        return np.ones(len(boxes), bool)
    return overlaps(boxes, np.array([region]))[:, 0] > _EXAMINED_SHARE * areas(boxes)


def _covered(boxes: Floats, reported: Floats) -> Mask:
    return np.asarray(covers(boxes, reported).any(axis=1))
