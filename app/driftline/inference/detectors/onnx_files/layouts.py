"""What each kind of export takes and gives, as its makers' own code has it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal, TypeAlias

import numpy as np

from driftline.domain.arrays import Floats
from driftline.domain.manifests import PixelFormat
from driftline.inference.detectors.codecs import corners

Shape: TypeAlias = tuple[int, int]
"""The input's height and width."""
Unpacked: TypeAlias = tuple[Floats, Floats]
"""Corners in the input's pixels, and each box's score for each class."""
Unpack: TypeAlias = Callable[[Sequence[Floats], Shape, int], Unpacked]
"""From one picture's outputs, the input's shape and the number of classes."""

_STRIDES = (8, 16, 32, 64)
_LARGEST_EXPONENT = 30


@dataclass(frozen=True, slots=True)
class Reading:
    unpack: Unpack
    fit: Literal["centre", "corner", "stretch"] = "centre"
    """How the picture fills the input. The first two keep its aspect, on a grey ground."""
    pixels: PixelFormat = "rgb"
    is_ranked: bool = False
    """Whether rows are picked or sorted by score, so that rounding can reorder them."""


def grid_cells(shape: Shape, levels: int) -> Floats:
    """The column, row and stride of each cell, from the finest grid to the coarsest."""
    grids = []
    for stride in _STRIDES[:levels]:
        rows, columns = np.indices((shape[0] // stride, shape[1] // stride)).reshape(2, -1)
        grids.append(np.stack([columns, rows, np.full_like(rows, stride)], axis=1))
    return np.concatenate(grids).astype(np.float32)


def grid_of(rows: int, shape: Shape) -> Floats | None:
    """The cells, if there is one row for each."""
    grids = (grid_cells(shape, levels) for levels in (3, 4))
    return next((cells for cells in grids if len(cells) == rows), None)


def is_whole(values: Floats) -> bool:
    return bool((values == np.rint(values)).all())


def _rows(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    return corners(outputs[0][:, :4]), outputs[0][:, 4 : 4 + classes]


def _columns(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    return _rows([outputs[0].T], shape, classes)


def _with_objectness(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    (rows,) = outputs
    return corners(rows[:, :4]), rows[:, 5:] * rows[:, 4:5]


def _anchored(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    """With one class, YOLOv5 and v7 do not train its score."""
    boxes, scores = _with_objectness(outputs, shape, classes)
    return boxes, outputs[0][:, 4:5] if classes == 1 else scores


def _grid_offsets(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    rows = outputs[0].copy()
    cells = grid_of(len(rows), shape)
    assert cells is not None
    rows[:, :2] = (rows[:, :2] + cells[:, :2]) * cells[:, 2:]
    rows[:, 2:4] = np.exp(np.minimum(rows[:, 2:4], _LARGEST_EXPONENT)) * cells[:, 2:]
    return _with_objectness([rows], shape, classes)


def _relative_rows(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    (rows,) = outputs
    return _in_pixels(rows[:, :4], shape), rows[:, 4:]


def _relative_list(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    (rows,) = outputs
    return _by_box(_in_pixels(rows[:, :4], shape), rows[:, 4], rows[:, 5], classes)


def _relative_logits(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    boxes, logits = outputs
    return _in_pixels(boxes, shape), 1 / (1 + np.exp(np.minimum(-logits, _LARGEST_EXPONENT)))


def _as_they_are(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    return outputs[0], outputs[1]


def _list(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    (rows,) = outputs
    return _by_box(rows[:, :4], rows[:, 4], rows[:, 5], classes)


def _lists(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    boxes, scores, labels = outputs
    return _by_box(boxes, scores, labels, classes)


def _counted_lists(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    count, *lists = outputs
    return _lists([each[: int(count.item())] for each in lists], shape, classes)


def _flat_list(outputs: Sequence[Floats], shape: Shape, classes: int) -> Unpacked:
    """YOLOv7 has the class before the score, and YOLO-NAS after it. A whole score is 1."""
    rows = outputs[0]
    scores, labels = rows[:, 5], rows[:, 6]
    if is_whole(scores) and (not is_whole(labels) or (labels == 1).all()):
        scores, labels = labels, scores
    return _by_box(rows[:, 1:5], scores, labels, classes)


def _in_pixels(centred: Floats, shape: Shape) -> Floats:
    return corners(centred) * np.tile(np.array(shape[::-1], np.float32), 2)


def _by_box(boxes: Floats, scores: Floats, labels: Floats, classes: int) -> Unpacked:
    """A box is listed once for each class that it may be. Its scores belong in one row."""
    named = (scores > 0) & (labels >= 0) & (labels < classes)
    distinct, rows = np.unique(boxes[named], axis=0, return_inverse=True)
    table = np.zeros((len(distinct), classes), np.float32)
    np.maximum.at(table, (rows.ravel(), labels[named].astype(int)), scores[named])
    return distinct, table


class Layout(Enum):
    V8 = Reading(_columns)
    V8_ROWS = Reading(_rows)
    V5 = Reading(_anchored)
    V6 = Reading(_with_objectness)
    YOLOX = Reading(_grid_offsets, "corner", "bgr-255")
    YOLOX_DECODED = Reading(_with_objectness, "corner", "bgr-255")
    YOLO_NAS = Reading(_as_they_are)
    LIST = Reading(_list, is_ranked=True)
    """Ultralytics with `nms=True`, and its end-to-end models."""
    COUNTED_LISTS = Reading(_counted_lists, is_ranked=True)
    """YOLO-NAS in its batch format."""
    FLAT_LIST = Reading(_flat_list, is_ranked=True)
    """One list for the whole batch, each row of which starts with its picture's index."""
    RT_DETR = Reading(_relative_rows, "stretch", is_ranked=True)
    RT_DETR_LIST = Reading(_relative_list, "stretch", is_ranked=True)
    RF_DETR = Reading(_relative_logits, "stretch", "imagenet", is_ranked=True)
    D_FINE = Reading(_lists, "stretch", is_ranked=True)
