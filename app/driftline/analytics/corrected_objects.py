"""Keeps the objects that people have corrected right in live results, whatever the models say."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftline.analytics.follower import Follower
from driftline.analytics.scene import Scene
from driftline.analytics.templates import SCENERY_LIKENESS, Template, to_grey
from driftline.domain.arrays import Floats, Ints, Mask
from driftline.domain.boxes import (
    SAME_BOX_IOU,
    SAME_OBJECT_IOU,
    as_box,
    iou,
    lie_within,
    pair_off,
    suppress,
)
from driftline.domain.detections import Detections
from driftline.domain.rulings import Ruling

LONGEST_FOLLOW_S = 6.0
"""Flow carries a box for this long at most. The object's track keeps the answer after that."""
_SAME_LIKENESS = 0.9  # Another car of that colour in the same bay is usually less alike.
_SEEK_S = {True: 1.0, False: 30.0}
"""How often an object is sought where the answer showed it, by whether it has stood there."""
_TRAVELLED_S = 0.5
"""Only a thing that moved is rejected along its track. A walker can take over a post's."""


@dataclass(slots=True, eq=False)
class CorrectedObject:
    """In the student's pixels. Once posted, it belongs to the camera's detect stage."""

    ruling: Ruling
    template: Template
    """In colour."""
    label: int | None
    """None if it is no object, or if only its class was given."""
    shown_as: int | None
    """What the models took it for. None if they had missed it."""
    is_rejected: bool
    classes: Mapping[str, str]
    """By stage."""
    has_stood: bool
    track: int | None = None
    follower: Follower | None = None
    box: Floats | None = None
    """Where it is now, if that is known."""
    sought_s: float = -math.inf

    @property
    def overrules_label(self) -> bool:
        return self.label is not None and self.label != self.shown_as

    def may_be(self, labels: Ints) -> Mask:
        """A person who walks in front of a drawn bin is not that bin."""
        known = [each for each in (self.label, self.shown_as) if each is not None]
        return np.isin(labels, known) if known else np.ones(len(labels), bool)


class CorrectedObjects:
    """For each frame: `locate`, give `boxes` to the tracker, then `bind` and read `by_track`."""

    def __init__(self) -> None:
        self.objects: Sequence[CorrectedObject] = ()
        """Oldest answer first."""
        self.by_track: dict[int, list[CorrectedObject]] = {}
        self._seen: list[tuple[CorrectedObject, Floats]] = []

    def take(self, objects: Sequence[CorrectedObject]) -> None:
        self.objects = objects
        self._seen = []

    @property
    def rulings(self) -> tuple[Ruling, ...]:
        """For the frame that they were last located in."""
        return tuple(
            replace(x.ruling, box=as_box(box), followed_s=x.follower.moving_s if x.follower else 0)
            for x, box in self._seen
            if x.is_rejected or x.label is not None
        )

    def locate(self, scene: Scene) -> None:
        if any(each.follower for each in self.objects):
            greys = to_grey(scene.picture), to_grey(scene.background.pixels)
        for each in self.objects:
            if follower := each.follower:
                each.box = follower.step(*greys, scene.time_s) if scene.is_fixed else None
                if each.box is None or follower.moving_s > LONGEST_FOLLOW_S:
                    each.follower = each.box = None
            if each.follower is None and not each.is_rejected:
                _seek_in_place(each, scene)
        self._seen = [(each, each.box) for each in self.objects if each.box is not None]

    def boxes(self, found: Detections) -> tuple[Detections, Mask]:
        """Those that people have vouched for, and which of the models' they take the place of.

        Each has the label of the one that it replaces, so that the track goes on.
        """
        vouched = [(each, box) for each, box in self._seen if each.label is not None]
        boxes = np.array([box for _, box in vouched], np.float32).reshape(-1, 4)
        labels = np.array([each.label for each, _ in vouched], np.int64)
        kept = suppress(boxes, np.arange(len(boxes), dtype=np.float32), SAME_BOX_IOU)
        given = Detections.untracked(boxes, np.ones(len(boxes), np.float32), labels)[kept]
        overlap = iou(found.boxes, given.boxes)
        for column, row in enumerate(kept):
            overlap[:, column] *= vouched[row][0].may_be(found.labels)
        theirs, ours = pair_off(overlap, SAME_OBJECT_IOU)
        is_part = lie_within(found.boxes, given.boxes) & (found.labels[:, None] == given.labels)
        is_part[:, ours] = False
        replaced = (is_part & (is_part.cumsum(axis=0) == 1)).any(axis=1)  # One part at most.
        replaced[theirs] = True
        given.labels[ours] = found.labels[theirs]
        return given, np.asarray(replaced)

    def are_at_rest(self, given: Detections) -> Mask:
        moving = [box for each, box in self._seen if each.follower and each.follower.is_moving]
        overlap = iou(given.boxes, np.array(moving).reshape(-1, 4))
        return np.asarray(overlap.max(axis=1, initial=0) < SAME_BOX_IOU)

    def bind(self, found: Detections, live: Collection[int]) -> None:
        """An answer stays with the track that its object is on, for as long as that lasts."""
        on_it = {}
        for each, box in self._seen:
            overlap = iou(found.boxes, box[None]) * each.may_be(found.labels)[:, None]
            rows, _ = pair_off(overlap, SAME_BOX_IOU)
            if len(rows):
                on_it[each] = int(found.tracks[rows[0]])
                if not each.is_rejected or (
                    each.follower and has_travelled(each.follower.moving_s)
                ):
                    each.track = on_it[each]
        self.by_track = {}
        for each in self.objects:
            if each.track not in live or (each not in on_it and _is_taken_over(each, found)):
                each.track = None
            if (track := on_it.get(each, each.track)) is not None:
                self.by_track.setdefault(track, []).append(each)

    def labels(self) -> dict[int, int | None]:
        """By track, where a person has said what it is. None is no object."""
        return {
            track: each.label
            for track, answers in self.by_track.items()
            for each in answers
            if each.is_rejected or each.label is not None
        }

    def classes(self) -> dict[int, dict[str, str]]:
        """By track, and then by stage."""
        return {
            track: {stage: name for each in answers for stage, name in each.classes.items()}
            for track, answers in self.by_track.items()
        }


def has_travelled(moving_s: float) -> bool:
    return moving_s >= _TRAVELLED_S


def _is_taken_over(corrected: CorrectedObject, found: Detections) -> bool:
    """A statue's track can leave with a walker, who must not be given the statue's name."""
    if not (corrected.has_stood and corrected.overrules_label):
        return False
    now = found.boxes[found.tracks == corrected.track]
    return bool((iou(now, np.array([corrected.ruling.box])) < SAME_BOX_IOU).any())


def _seek_in_place(corrected: CorrectedObject, scene: Scene) -> None:
    """It must be in the background too, or each like car that drove by would be taken for it."""
    is_due = scene.time_s - corrected.sought_s >= _SEEK_S[corrected.has_stood]
    if not is_due and corrected.box is None:
        return
    corrected.sought_s = scene.time_s
    box = np.array(corrected.ruling.box, np.float32)
    is_there = corrected.template.find(scene.picture, box)[0] >= _SAME_LIKENESS
    is_there = is_there and scene.is_fixed
    if is_there and corrected.box is None:
        is_there = corrected.template.find(scene.background.pixels, box)[0] >= SCENERY_LIKENESS
    corrected.box = box if is_there else None
    corrected.has_stood |= is_there
