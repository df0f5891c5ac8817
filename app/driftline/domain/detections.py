"""The column-oriented values that pass between stages."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from driftline.domain.arrays import Floats, Ints, Mask
from driftline.domain.boxes import RIVAL_IOU, covers, iou, no_boxes
from driftline.domain.score_scales import SOFTMAX, ScoreScale

NO_TRACK = -1


@dataclass(frozen=True, slots=True, eq=False)
class Detections:
    """Objects in one frame. `labels` index the detect stage's `objects`."""

    boxes: Floats
    scores: Floats
    labels: Ints
    tracks: Ints

    def __post_init__(self) -> None:
        count = len(self.boxes)
        is_aligned = self.scores.shape == self.labels.shape == self.tracks.shape == (count,)
        if self.boxes.shape != (count, 4) or not is_aligned:
            raise ValueError("detections need N × 4 boxes and N scores, labels and tracks")

    @classmethod
    def untracked(cls, boxes: Floats, scores: Floats, labels: Ints) -> Detections:
        return cls(boxes, scores, labels, np.full(len(boxes), NO_TRACK, np.int64))

    @classmethod
    def empty(cls) -> Detections:
        return _EMPTY

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Ints | Mask | slice) -> Detections:
        return Detections(self.boxes[rows], self.scores[rows], self.labels[rows], self.tracks[rows])

    def __add__(self, other: Detections) -> Detections:
        if not len(other):
            return self
        return Detections(
            np.concatenate([self.boxes, other.boxes]),
            np.concatenate([self.scores, other.scores]),
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.tracks, other.tracks]),
        )


_EMPTY = Detections.untracked(no_boxes(), np.zeros(0, np.float32), np.zeros(0, np.int64))


def are_among(found: Detections, others: Detections) -> Mask:
    """Which of `found` the `others` already show, whole or in part.

    Someone who walks beside a lorry is inside its box, and is no part of it.
    """
    is_part = covers(found.boxes, others.boxes) & (found.labels[:, None] == others.labels)
    return np.asarray((is_part | (iou(found.boxes, others.boxes) >= RIVAL_IOU)).any(axis=1))


@dataclass(frozen=True, slots=True, eq=False)
class Proposals:
    """A general detector's raw answer for one image, before any threshold or suppression.

    `boxes` are in that image's pixels. `scores` is N × len(`classes`), each from 0 to 1.
    """

    boxes: Floats
    scores: Floats
    classes: tuple[str, ...]
    scale: ScoreScale = SOFTMAX
