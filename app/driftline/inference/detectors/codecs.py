"""How pictures become a network's input, and how its outputs become proposals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Image
from driftline.domain.detections import Proposals
from driftline.domain.score_scales import SOFTMAX, ScoreScale
from driftline.inference.backends.interface import Array, Precision
from driftline.inference.detectors.interface import proposals

STRIDE = 32
MAX_ENLARGEMENT = 2
_MIN_SIDE = 2 * STRIDE

_SAG_HEIGHTS_PX = (192, 400)
_SAGS_PX = (11.0, 0.0)
"""In an input of these heights, DETR puts a box's top so much lower than it does at full size, and
its bottom half as much. It was trained on none under 480 pixels."""
_AT_EDGE = 0.98  # A box that the picture cuts off ends there, however it sags.


class Codec(Protocol):
    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def max_batch(self) -> int: ...

    def encode(self, image: Image, side: int | None) -> Array:
        """One row of the network's input batch."""

    def part(self, outputs: Sequence[Array], index: int) -> list[Array]:
        """What a batch's outputs hold for one of its pictures."""

    def decode(self, outputs: Sequence[Array], encoded: Array, image: Image) -> Proposals:
        """The proposals in one picture's `part`."""


def wanted_side(image: Image, size: int, side: int | None) -> int:
    return min(side, size * MAX_ENLARGEMENT) if side else min(size, max(image.shape[:2]))


def input_shape(image: Image, size: int, side: int | None) -> tuple[int, int]:
    """The nearest height and width in whole strides, which also keeps the shapes few."""
    scale = wanted_side(image, size, side) / max(image.shape[:2])
    height, width = (max(_MIN_SIDE, STRIDE * round(n * scale / STRIDE)) for n in image.shape[:2])
    return height, width


def resize(image: Image, height: int, width: int) -> Image:
    if image.shape[:2] == (height, width):
        return image
    # Bilinear sampling skips pixels once it shrinks by much, and small objects flicker.
    method = cv2.INTER_AREA if image.shape[1] > 1.5 * width else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (width, height), interpolation=method), np.uint8)


def corners(centred: Floats) -> Floats:
    """From centre, width and height to x1, y1, x2, y2."""
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])


@dataclass(frozen=True, slots=True)
class QueryCodec:
    """For networks from N × H × W × 3 bytes to each query's scores and relative, centred box.

    Pictures are stretched to fit, as these models are in training, so nothing is spent on padding.
    """

    classes: tuple[str, ...]
    size: int
    flexible: bool
    """Whether the network takes any shape, rather than only `shape`."""
    max_batch: int
    sags: bool = False
    """Whether its boxes sit too low in a short input."""
    scale: ScoreScale = SOFTMAX
    shape: tuple[int, int] | None = None
    """The height and width of an input that is not flexible. By default a square of `size`."""

    def encode(self, image: Image, side: int | None) -> Array:
        if self.flexible:
            return resize(image, *input_shape(image, self.size, side))
        return resize(image, *(self.shape or (self.size, self.size)))

    def part(self, outputs: Sequence[Array], index: int) -> list[Array]:
        return [output[index] for output in outputs]

    def decode(self, outputs: Sequence[Array], encoded: Array, image: Image) -> Proposals:
        scores, boxes = outputs
        height, width = image.shape[:2]
        boxes = corners(boxes)
        if self.sags:
            sag = np.interp(len(encoded), _SAG_HEIGHTS_PX, _SAGS_PX) / len(encoded)
            boxes[:, 1] -= sag
            boxes[boxes[:, 3] < _AT_EDGE, 3] -= sag / 2
        boxes = boxes * (width, height, width, height)
        return proposals(boxes, scores, self.classes, image, self.scale)


def queries_agree(
    actual: Sequence[Array], expected: Sequence[Array], precision: Precision = "f32"
) -> bool:
    """Whether nine in ten of the reference's queries have a twin, in any order.

    Two-stage models rank their queries, and rounding can swap or replace the last few.
    """
    if [output.shape for output in actual] != [output.shape for output in expected]:
        return False
    atol = 0.01 if precision == "f32" else 0.05
    twins = [
        np.abs(ours - query).max(axis=1).min() <= atol
        for ours, theirs in zip(np.concatenate(actual, 2), np.concatenate(expected, 2), strict=True)
        for query in theirs
    ]
    return bool(np.mean(twins) >= 0.9)
