"""Puts people's word in the place of the teacher's, in one frame's labels."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from driftline.adaptation.labels import Labels, kind_names
from driftline.domain.boxes import SAME_BOX_IOU, SAME_OBJECT_IOU, iou, lie_within, match
from driftline.domain.detections import Detections
from driftline.domain.pipeline import DetectStage
from driftline.domain.rulings import Ruling


def overrule(taught: Labels, rulings: Sequence[Ruling], stage: DetectStage) -> Labels:
    """A teacher's box that lies within a person's may be a part, such as a cab. It is doubtful."""
    names = stage.labels
    rulings = _distinct([each for each in rulings if each.label is None or each.label in names])
    theirs = taught.found.boxes
    rulings = [each for each in rulings if each.is_sure or not _agrees(each, taught, names)]
    if not rulings:
        return taught
    boxes = np.array([each.box for each in rulings], np.float32)
    replaced, by = match(theirs, boxes, SAME_OBJECT_IOU)
    left = replace(taught, sure=taught.sure & ~lie_within(theirs, boxes).any(axis=1))
    left = left[np.setdiff1d(np.arange(len(theirs)), replaced)]

    labels = np.array([names.index(x.label) if x.label else 0 for x in rulings], np.int64)
    added = Detections.untracked(boxes, np.ones(len(boxes), np.float32), labels)
    added.tracks[by] = taught.found.tracks[replaced]
    kinds = np.array([[x.kind == kind for kind in kind_names(stage)] for x in rulings], np.float32)
    is_sure = np.array([each.is_sure for each in rulings])
    is_empty = is_sure & np.array([each.label is None for each in rulings])
    return Labels(
        left.found + added[~is_empty],
        np.concatenate([left.reported, is_sure[~is_empty]]),
        np.concatenate([left.sure, is_sure[~is_empty]]),
        np.concatenate([left.kinds, kinds[~is_empty]]),
        taught.region,
        np.concatenate([taught.empty, boxes[is_empty]]),
    )


def excuse_other_fits(taught: Labels, own: Detections, corrected: Collection[int]) -> Labels:
    """A student whose boxes people have mended is not held to how the teacher draws them.

    Where both have found an object and disagree on its box, the student's is taken as right.
    """
    theirs = taught.found.boxes
    overlap = iou(theirs, own.boxes)
    is_same = (overlap >= SAME_OBJECT_IOU) | lie_within(theirs, own.boxes)
    is_same &= taught.found.labels[:, None] == own.labels
    differs = is_same.any(axis=1) & (overlap.max(axis=1, initial=0) < SAME_BOX_IOU)
    differs &= np.isin(taught.found.labels, list(corrected))
    boxes = theirs.copy()
    if differs.any():
        boxes[differs] = own.boxes[(overlap * is_same).argmax(axis=1)[differs]]
    return replace(taught, found=replace(taught.found, boxes=boxes))


def _agrees(ruling: Ruling, taught: Labels, names: Sequence[str]) -> bool:
    """Whether the teacher has this object much as the ruling does."""
    fits = iou(taught.found.boxes, np.array([ruling.box]))[:, 0] >= SAME_BOX_IOU
    return any(names[label] == ruling.label for label in taught.found.labels[fits])


def _distinct(rulings: Sequence[Ruling]) -> list[Ruling]:
    """Of several on one object, the nearest to its own frame, and then the newest."""
    kept: list[Ruling] = []
    for ruling in sorted(rulings, key=lambda each: (each.followed_s, -each.answered_at)):
        others = np.array([each.box for each in kept]).reshape(-1, 4)
        if iou(np.array([ruling.box]), others).max(initial=0) < SAME_BOX_IOU:
            kept.append(ruling)
    return kept
