"""What is known about the objects in one frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from driftline.domain.arrays import Floats, Ints, Mask
from driftline.domain.boxes import (
    SAME_BOX_IOU,
    Box,
    areas,
    as_box,
    iou,
    lie_within,
    no_boxes,
    overlaps,
    suppress,
)
from driftline.domain.detections import Detections, Proposals
from driftline.domain.errors import ModelError
from driftline.domain.pipeline import DetectStage
from driftline.domain.second_look import SecondLook, Verdict

_DOUBT_RATIO = 0.8
_SURE_RATIO = 1.2
_SURE_HEADROOM = 0.6
"""A proposal is background below the first ratio to its threshold, and sure above the second. Under
a high threshold, it is sure once it is this share of the way from there to 1."""
_COVERED_SHARE = 0.9
_CUT_PX = 3
"""A crop's labels speak for a box that is nearly all in it, and not for one this near its edge."""
_RIVAL_IOU = 0.7
"""Two classes on boxes this alike are one object. A rider and a bicycle overlap less."""
_CLOSE_UP_IOU = 0.4  # A close-up's box is often tighter than the one that it checks.
_RIVAL_SCORE = 0.8
_LIKELY_SCORE = 0.5
"""In a close-up, of all other classes together: to refute an object, and to put it in doubt."""
_NOTHING_SCORE = 0.3  # Below this in a close-up, there is no sign of it.


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """Scores near the threshold are a coin toss, and a student that is taught them learns noise.

    So `found` reaches a little below it, `sure` starts a little above, and the objects in between
    count neither for nor against.
    """

    found: Detections
    reported: Mask
    """Over the pipeline's threshold: what the teacher answers when it serves."""
    sure: Mask
    kinds: Floats
    """For each object, the probability of each of `kind_names(stage)`. All zero if unknown."""
    region: Box | None = None
    """The only part of the frame that was looked at. None is the whole of it."""
    empty: Floats = field(default_factory=no_boxes)
    """Boxes on things that are known to be none of the objects. Whatever else moves is unknown."""

    @classmethod
    def doubtful(cls, found: Detections, stage: DetectStage) -> Labels:
        """Nobody has vouched for these, or for anything else that moves."""
        no = np.zeros(len(found), bool)
        return cls(found, no, no, np.zeros((len(found), len(kind_names(stage))), np.float32))

    def __getitem__(self, rows: Mask | Ints) -> Labels:
        columns = self.found[rows], self.reported[rows], self.sure[rows], self.kinds[rows]
        return Labels(*columns, self.region, self.empty)

    @property
    def objects(self) -> frozenset[int]:
        """The labels that it is sure of."""
        return frozenset(self.found.labels[self.sure].tolist())

    @property
    def balance_classes(self) -> Ints:
        """The finest class of each sure object, for balancing what is trained on."""
        kinds = self.kinds[self.sure]
        finest = kinds.argmax(axis=1) if kinds.size else 0
        return np.where(kinds.any(axis=1), finest, -1 - self.found.labels[self.sure])

    def placed(self, scale: tuple[float, float], shift: tuple[float, float] = (0, 0)) -> Labels:
        """The same labels in another picture's pixels: shifted first, then scaled."""

        def move(boxes: Floats) -> Floats:
            return np.asarray((boxes + np.tile(shift, 2)) * np.tile(scale, 2), np.float32)

        region = self.region and as_box(move(np.array(self.region)))
        found = replace(self.found, boxes=move(self.found.boxes))
        return replace(self, found=found, region=region, empty=move(self.empty))

    def covers(self, boxes: Floats) -> Mask:
        """Which of these boxes lie in the part that was looked at."""
        if self.region is None:
            return np.ones(len(boxes), bool)
        return overlaps(boxes, np.array([self.region]))[:, 0] >= _COVERED_SHARE * areas(boxes)


def kind_names(stage: DetectStage) -> tuple[str, ...]:
    """The detector's own classes that the stage uses, such as car, truck and bus."""
    return tuple(dict.fromkeys(name for spec in stage.objects for name in spec.sources))


def check_classes(stage: DetectStage, classes: tuple[str, ...]) -> None:
    if missing := [name for name in kind_names(stage) if name not in classes]:
        known = ", ".join(name for name in classes if name and name != "N/A")
        raise ModelError(
            f"Stage {stage.name} asks for {missing[0]!r}, which the model {stage.model.name} does "
            f"not know. Use some of its classes: {known}."
        )


def read_proposals(proposals: Proposals, stage: DetectStage) -> Labels:
    """Group a general detector's classes into the stage's objects, one box for each object."""
    names = kind_names(stage)
    kinds = proposals.scores[:, [proposals.classes.index(name) for name in names]]
    member = np.array([[name in spec.sources for spec in stage.objects] for name in names])
    member = member.reshape(len(names), len(stage.objects))
    thresholds = np.array([spec.threshold for spec in stage.objects])
    grouped = np.minimum(kinds @ member, 1.0).astype(np.float32)
    labels = (grouped / np.maximum(thresholds, 1e-6)).argmax(axis=1)
    scores = grouped[np.arange(len(labels)), labels]
    needed = thresholds[labels]
    kinds = kinds * member.T[labels]
    everything = Labels(
        Detections.untracked(proposals.boxes, scores, labels),
        reported=scores >= needed,
        sure=scores >= np.minimum(needed * _SURE_RATIO, needed + _SURE_HEADROOM * (1 - needed)),
        kinds=kinds / np.maximum(kinds.sum(axis=1, keepdims=True), 1e-6),
        empty=_other_things(proposals, stage, scores),
    )
    rows = np.flatnonzero(scores >= needed * _DOUBT_RATIO)
    # A deer is often both a likely dog and a fairly likely person.
    others = proposals.scores.sum(axis=1)[None] - grouped[:, labels[rows]].T
    alike = iou(proposals.boxes[rows], proposals.boxes) >= _RIVAL_IOU
    alike &= needed[rows, None] * _DOUBT_RATIO > grouped[:, labels[rows]].T
    beaten = (alike & (others > scores[rows, None])).any(axis=1)
    return _distinct(everything[rows[~beaten]])


def _other_things(proposals: Proposals, stage: DetectStage, ours: Floats) -> Floats:
    """Such as a dog. The teacher would give an object that people teach some name of its own."""
    if stage.untaught:
        return no_boxes()
    best = proposals.scores.max(axis=1, initial=0)
    return np.asarray(proposals.boxes[(best >= _RIVAL_SCORE) & (ours < _NOTHING_SCORE)])


def read_close_up(proposals: Proposals, stage: DetectStage, box: Floats, label: int) -> SecondLook:
    """What a close-up says of the object of this `label`, whose `box` is in its pixels."""
    there = iou(proposals.boxes, box[None])[:, 0] >= _CLOSE_UP_IOU
    scores = proposals.scores[there]
    labels = read_proposals(Proposals(proposals.boxes[there], scores, proposals.classes), stage)
    ours = labels.found.labels == label
    if (ours & labels.sure).any():
        return SecondLook(Verdict.AGREES, score=float(labels.found.scores[ours].max()))
    own = scores[:, np.isin(proposals.classes, stage.objects[label].sources)].sum(axis=1)
    rival = np.max(scores.sum(axis=1) - own, initial=0)
    if not (ours & labels.reported).any() and rival >= _RIVAL_SCORE:
        others = labels.found.labels[labels.reported]
        return SecondLook(Verdict.OTHER_CLASS, int(others[0]) if len(others) else None)
    if rival >= max(_LIKELY_SCORE, 2 * own.max(initial=0)):
        return SecondLook(Verdict.DOUBTS)
    return SecondLook(Verdict.UNSURE if (own >= _NOTHING_SCORE).any() else Verdict.NOTHING)


def merge_tiles(tiles: Sequence[Labels]) -> Labels:
    """One frame's labels from those of its tiles, each of which is in the frame's pixels."""
    if len(tiles) == 1:
        return tiles[0]
    merged = Labels(
        sum((tile.found for tile in tiles), Detections.empty()),
        np.concatenate([tile.reported for tile in tiles]),
        np.concatenate([tile.sure for tile in tiles]),
        np.concatenate([tile.kinds for tile in tiles]),
        empty=np.concatenate([tile.empty for tile in tiles]),
    )
    boxes = merged.found.boxes
    inside = lie_within(boxes, boxes[merged.reported])
    return _distinct(merged[merged.reported | ~inside.any(axis=1)])


def _distinct(labels: Labels) -> Labels:
    """One box for each object, best first. Boxes of different labels must be more alike."""
    found = labels.found
    apart = found.boxes + found.labels[:, None] * (found.boxes.max(initial=0) + 1)
    labels = labels[suppress(apart, found.scores, SAME_BOX_IOU)]
    return labels[suppress(labels.found.boxes, labels.found.scores, _RIVAL_IOU)]


def within_crop(labels: Labels, crop: Box, frame_size: tuple[int, int]) -> Labels:
    """Labels of a crop, moved into its frame. An object that the crop cuts through is doubtful."""
    if crop == (0, 0, *frame_size):
        return labels
    moved = labels.placed((1, 1), crop[:2])
    inner_edge = np.array(crop) != (0, 0, *frame_size)
    cut = ((np.abs(moved.found.boxes - crop) < _CUT_PX) & inner_edge).any(axis=1)
    return replace(moved, reported=moved.reported & ~cut, sure=moved.sure & ~cut, region=crop)
