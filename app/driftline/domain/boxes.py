"""Geometry on boxes of x1, y1, x2, y2: single ones, and N × 4 arrays."""

from typing import TypeAlias

import numpy as np

from driftline.domain.arrays import Floats, Ints, Mask

Box: TypeAlias = tuple[float, float, float, float]

RIVAL_IOU = 0.7
"""Two classes on boxes this alike are one object. A rider and a bicycle overlap less."""
SAME_OBJECT_IOU = 0.3
"""Boxes that overlap this much are taken for one object, even if two models drew them loosely."""
SAME_BOX_IOU = 0.5
"""The field's usual bar for a correct box, and so also for a duplicate."""
_WITHIN_SHARE = 0.7  # A part's box, such as a cab's, often juts out a little from the whole's.


def as_box(row: Floats) -> Box:
    return float(row[0]), float(row[1]), float(row[2]), float(row[3])


def no_boxes() -> Floats:
    return np.zeros((0, 4), np.float32)


def area(box: Box) -> float:
    x1, y1, x2, y2 = box
    return (x2 - x1) * (y2 - y1) if x2 > x1 and y2 > y1 else 0.0


def shared_area(a: Box, b: Box) -> float:
    if a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]:
        return 0.0
    return (min(a[2], b[2]) - max(a[0], b[0])) * (min(a[3], b[3]) - max(a[1], b[1]))


def overlap(a: Box, b: Box) -> float:
    """Intersection over union. For one pair, this is many times as fast as NumPy."""
    shared = shared_area(a, b)
    return shared and shared / (area(a) + area(b) - shared)


def is_within(a: Box, b: Box) -> bool:
    """Whether most of `a` is inside `b`."""
    return shared_area(a, b) >= _WITHIN_SHARE * area(a)


def areas(boxes: Floats) -> Floats:
    sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 0)
    return np.asarray(sides[:, 0] * sides[:, 1])


def overlaps(a: Floats, b: Floats) -> Floats:
    """The area that each box of `a` shares with each of `b`."""
    sides = np.minimum(a[:, None, 2:], b[None, :, 2:]) - np.maximum(a[:, None, :2], b[None, :, :2])
    np.maximum(sides, 0, out=sides)
    return np.asarray(sides[..., 0] * sides[..., 1])


def iou(a: Floats, b: Floats) -> Floats:
    shared = overlaps(a, b)
    return np.asarray(shared / np.maximum(areas(a)[:, None] + areas(b)[None] - shared, 1e-9))


def covers(boxes: Floats, others: Floats) -> Mask:
    """For each pair, whether they share half of the smaller one."""
    smaller = np.minimum(areas(boxes)[:, None], areas(others)[None])
    return np.asarray(overlaps(boxes, others) >= 0.5 * smaller)


def lie_within(a: Floats, b: Floats) -> Mask:
    """Whether most of each box of `a` is inside each of `b`."""
    return np.asarray(overlaps(a, b) >= _WITHIN_SHARE * areas(a)[:, None])


def match(a: Floats, b: Floats, min_iou: float = SAME_BOX_IOU) -> tuple[Ints, Ints]:
    """Pair boxes one to one, best overlap first. Returns their indices in `a` and in `b`."""
    return pair_off(iou(a, b), min_iou)


def pair_off(overlap: Floats, min_iou: float) -> tuple[Ints, Ints]:
    rows, columns = np.nonzero(overlap >= min_iou)
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for index in np.argsort(-overlap[rows, columns], kind="stable"):
        row = int(rows[index])
        column = int(columns[index])
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return np.array(list(pairs), np.int64), np.array(list(pairs.values()), np.int64)


def suppress(boxes: Floats, scores: Floats, max_iou: float) -> Ints:
    """Non-maximum suppression: the indices that survive, best score first."""
    order = np.argsort(-scores, kind="stable")
    beats = np.triu(iou(boxes[order], boxes[order]) > max_iou, 1)
    alive = np.ones(len(order), bool)
    for index in np.flatnonzero(beats.any(axis=1)):
        if alive[index]:
            alive &= ~beats[index]
    return order[alive]
