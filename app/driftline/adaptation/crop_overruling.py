"""Carries people's answers about standing objects to the teacher's crops of the same objects.

A parked car outlives its tracks and the server's restarts, so it is known by its place and looks.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftline.adaptation.crop_pool import CropExample, shown_crops, stack
from driftline.domain.arrays import Floats, Mask
from driftline.domain.boxes import iou

_SAME_PLACE_IOU = 0.7
_SAME_LOOKS = 0.98
"""A cosine of ResNet-18's first exit. One standing thing's crops are above it 99 times in 100."""
_STANDING_IOU = 0.8
_STANDING_CROPS = 4
"""With the answer's own. Passing traffic seldom leaves this many alike crops in one place."""
_MOST_ANSWERS = 300  # The latest. Each is compared with every stored crop.


class Overrulings:
    """It changes no stored crop, so an answer that is taken back leaves no trace."""

    def __init__(self, examples: Sequence[CropExample] = ()) -> None:
        self._answers = shown_crops(examples)[-_MOST_ANSWERS:]
        self.samples: set[int | None] = set()
        """The answers that overrule any of `examples`. They teach, so they cannot also judge."""
        if not self._answers:
            return
        stands = _alike(self._answers, examples, _STANDING_IOU).sum(axis=1) >= _STANDING_CROPS
        self._answers = [a for a, kept in zip(self._answers, stands, strict=True) if kept]
        taught = [example for example in examples if example.sample is None]
        for answer, row in zip(self._answers, _alike(self._answers, taught), strict=True):
            if any(taught[index].label != answer.label for index in np.flatnonzero(row)):
                self.samples.add(answer.sample)

    def apply(self, examples: Sequence[CropExample]) -> list[CropExample]:
        """The teacher's crops get the class that most answers gave, or in a tie the latest."""
        result = list(examples)
        alike = _alike(self._answers, examples)
        for index in np.flatnonzero(alike.any(axis=0)).tolist():
            if examples[index].sample is None:
                votes = Counter(
                    self._answers[a].label for a in np.flatnonzero(alike[:, index])[::-1]
                )
                result[index] = replace(examples[index], label=votes.most_common(1)[0][0])
        return result


def _alike(
    answers: Sequence[CropExample], examples: Sequence[CropExample], least: float = _SAME_PLACE_IOU
) -> Mask:
    if not answers or not examples:
        return np.zeros((len(answers), len(examples)), bool)
    our_looks, our_boxes = _describe(answers)
    looks, boxes = _describe(examples)
    return np.asarray((our_looks @ looks.T > _SAME_LOOKS) & (iou(our_boxes, boxes) > least))


def _describe(examples: Sequence[CropExample]) -> tuple[Floats, Floats]:
    """Unit features, and boxes in thousandths of the frame. Another camera's box is empty."""
    features, places = stack(examples, 0)
    width, height = np.exp(places[:, :2].T)
    x, bottom = places[:, 2:4].T
    boxes = np.stack([x - width / 2, bottom - height, x + width / 2, bottom], axis=1)
    lengths = np.linalg.norm(features, axis=1, keepdims=True)
    return features / np.maximum(lengths, 1e-9), np.nan_to_num(boxes * 1000)
