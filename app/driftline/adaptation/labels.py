"""What is known about the objects in one frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from driftline.domain.arrays import Floats, Ints, Mask
from driftline.domain.boxes import (
    RIVAL_IOU,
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
from driftline.domain.detector_classes import UNUSED, find_class
from driftline.domain.errors import ModelError
from driftline.domain.pipeline import DetectStage, ObjectSpec
from driftline.domain.second_look import SecondLook, Verdict

_DOUBT_RATIO = 0.8
_SURE_RATIO = 1.2
_SURE_HEADROOM = 0.6
"""A proposal is background below the first ratio to its threshold, and sure above the second. Under
a high threshold, it is sure once it is this share of the way from there to 1."""
_COVERED_SHARE = 0.9
_CUT_PX = 3
"""A crop's labels speak for a box that is nearly all in it, and not for one this near its edge."""
_CLOSE_UP_IOU = 0.4  # A close-up's box is often tighter than the one that it checks.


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
    if missing := [name for name in kind_names(stage) if find_class(name, classes) is None]:
        known = ", ".join(name for name in classes if name and name != UNUSED)
        raise ModelError(
            f"Stage {stage.name} asks for {missing[0]!r}, which the model {stage.model.name} does "
            f"not know. Use some of its classes: {known}."
        )
    for spec in stage.objects:
        if len({find_class(name, classes) for name in spec.sources}) < len(spec.sources):
            raise ModelError(
                f"The object {spec.label} lists a class of the model {stage.model.name} twice, "
                f"under two names. Keep one of them: {', '.join(spec.sources)}."
            )


def threshold_of(spec: ObjectSpec, proposals: Proposals) -> float:
    return proposals.scale.threshold_for(spec.sources) if spec.threshold is None else spec.threshold


def _columns_of(spec: ObjectSpec, proposals: Proposals) -> Floats:
    """1 for each of the detector's classes that is part of the object, and 0 for the others."""
    columns = np.zeros(len(proposals.classes), np.float32)
    columns[_find_all(spec.sources, proposals)] = 1
    return columns


def _find_all(names: Sequence[str], proposals: Proposals) -> Ints:
    """They have passed `check_classes`."""
    return np.array([find_class(name, proposals.classes) for name in names], np.int64)


def read_proposals(proposals: Proposals, stage: DetectStage) -> Labels:
    """Group a general detector's classes into the stage's objects, one box for each object."""
    names = kind_names(stage)
    kinds = proposals.scores[:, _find_all(names, proposals)]
    member = np.array([[name in spec.sources for spec in stage.objects] for name in names])
    member = member.reshape(len(names), len(stage.objects))
    thresholds = np.array([threshold_of(spec, proposals) for spec in stage.objects])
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
    owns = (_columns_of(spec, proposals) for spec in stage.objects)
    others = np.array([proposals.scale.of_others(proposals.scores, own) for own in owns])
    alike = iou(proposals.boxes[rows], proposals.boxes) >= RIVAL_IOU
    alike &= needed[rows, None] * _DOUBT_RATIO > grouped[:, labels[rows]].T
    beaten = (alike & (others[labels[rows]] > scores[rows, None])).any(axis=1)
    return _distinct(everything[rows[~beaten]])


def _other_things(proposals: Proposals, stage: DetectStage, ours: Floats) -> Floats:
    """Such as a dog. The teacher would give an object that people teach some name of its own."""
    if stage.untaught:
        return no_boxes()
    best = proposals.scores.max(axis=1, initial=0)
    scale = proposals.scale
    return np.asarray(proposals.boxes[(best >= scale.certain) & (ours < scale.faint)])


def read_close_up(proposals: Proposals, stage: DetectStage, box: Floats, label: int) -> SecondLook:
    """What a close-up says of the object of this `label`, whose `box` is in its pixels."""
    there = iou(proposals.boxes, box[None])[:, 0] >= _CLOSE_UP_IOU
    scores = proposals.scores[there]
    labels = read_proposals(replace(proposals, boxes=proposals.boxes[there], scores=scores), stage)
    ours = labels.found.labels == label
    if (ours & labels.sure).any():
        return SecondLook(Verdict.AGREES, score=float(labels.found.scores[ours].max()))
    scale = proposals.scale
    columns = _columns_of(stage.objects[label], proposals)
    own = scores @ columns
    rival = scale.of_others(scores, columns).max(initial=0)
    if not (ours & labels.reported).any() and rival >= scale.certain:
        others = labels.found.labels[labels.reported]
        return SecondLook(Verdict.OTHER_CLASS, int(others[0]) if len(others) else None)
    if rival >= max(scale.likely, 2 * own.max(initial=0)):
        return SecondLook(Verdict.DOUBTS)
    return SecondLook(Verdict.UNSURE if (own >= scale.faint).any() else Verdict.NOTHING)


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
    return labels[suppress(labels.found.boxes, labels.found.scores, RIVAL_IOU)]


def within_crop(labels: Labels, crop: Box, frame_size: tuple[int, int]) -> Labels:
    """Labels of a crop, moved into its frame. An object that the crop cuts through is doubtful."""
    if crop == (0, 0, *frame_size):
        return labels
    moved = labels.placed((1, 1), crop[:2])
    inner_edge = np.array(crop) != (0, 0, *frame_size)
    cut = ((np.abs(moved.found.boxes - crop) < _CUT_PX) & inner_edge).any(axis=1)
    return replace(moved, reported=moved.reported & ~cut, sure=moved.sure & ~cut, region=crop)
