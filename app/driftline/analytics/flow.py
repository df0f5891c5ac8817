"""Moves a box with its pixels from one picture to the next (median flow, Kalal et al., 2010)."""

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Image

_GRID = np.array([(x, y) for y in np.linspace(0.1, 0.9, 7) for x in np.linspace(0.15, 0.85, 5)])
_FOREGROUND_LEVELS = 15
_LEAST_POINTS = 4
"""Only points that differ from the background follow the object, if there are enough."""
_WINDOW_PX = (7, 15)
"""A window much wider than its object would follow the background instead."""
_PYRAMID_LEVELS = 2
_KEPT_SHARE = 0.7  # Of the points, those that were matched best.
_MOST_GROWTH = 1.25
_SPREAD_PX = 6.0  # Points nearer together than this say nothing of growth.


def carried(before: Image, now: Image, background: Image, box: Floats, guess: Floats) -> Floats:
    """Where the box is now. The pictures are grey, and `guess` is the shift to expect."""
    sides = box[2:] - box[:2]
    points = (box[:2] + _GRID * sides).astype(np.float32)
    x, y = np.clip(points.astype(int), 0, (before.shape[1] - 1, before.shape[0] - 1)).T
    on_it = np.abs(before[y, x].astype(int) - background[y, x]) > _FOREGROUND_LEVELS
    points = points[on_it] if np.count_nonzero(on_it) >= _LEAST_POINTS else points
    window = int(np.clip(sides.min() / 2, *_WINDOW_PX))
    moved, found, errors = cv2.calcOpticalFlowPyrLK(
        before,
        now,
        points,
        (points + guess).astype(np.float32),
        winSize=(window, window),
        maxLevel=_PYRAMID_LEVELS,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    good = np.asarray(found).ravel() > 0
    if np.count_nonzero(good) < _LEAST_POINTS:
        return np.asarray(box + np.tile(guess, 2), np.float32)
    error = np.asarray(errors).ravel()
    good &= error <= np.sort(error[good])[int(_KEPT_SHARE * (np.count_nonzero(good) - 1))]
    starts = points[good]
    ends = np.asarray(moved, np.float32)[good]
    centre = (box[:2] + box[2:]) / 2 + _median(ends - starts)
    half = sides / 2 * _growth(starts, ends)
    return np.hstack([centre - half, centre + half]).astype(np.float32)


def _growth(starts: Floats, ends: Floats) -> float:
    were, are = (np.linalg.norm(each[:, None] - each, axis=2) for each in (starts, ends))
    apart = were > _SPREAD_PX
    ratio = float(_median(are[apart] / were[apart])) if apart.any() else 1.0
    return min(max(ratio, 1 / _MOST_GROWTH), _MOST_GROWTH)


def _median(values: Floats) -> Floats:
    """Along the first axis. NumPy's own spends far longer on its arguments than on so few."""
    ordered = np.sort(values, axis=0)
    return np.asarray((ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2)
