"""Finds motion that no reported object accounts for."""

import cv2
import numpy as np

from driftline.analytics.background import SHRINK
from driftline.analytics.masks import Masks
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import Box

_FOREGROUND_LEVELS = 22
_MOVING_LEVELS = 10
_MIN_CELLS = 5
"""Motion is so many thumbnail pixels, so many grey levels from the background and the last frame.
Less sends noise to the teacher, and more misses small or faint objects."""
_MARGIN = 0.3
"""In box sizes. Shadows and headlight beams reach about this far beyond a box."""
_MOST_PATCHES = 12  # Bounds a frame's cost, as in rain.

_CLEARED_HALF_LIFE_S = 600.0
_CLEARED_ENOUGH = 1.5
_LARGER_RATIO = 4
"""Two recent clearances silence a place, for patches up to this many times the cleared area."""


class UnexplainedMotion:
    """A place that the teacher has cleared twice, such as a hedge in the wind, is left alone.

    It is asked about again as that memory fades, and at once by something much larger.
    """

    def __init__(self, ignored: Masks | None = None) -> None:
        self._ignored = ignored
        self._clearances: Floats = np.zeros((0, 0), np.float32)
        self._cleared_cells: Floats = np.zeros((0, 0), np.float32)
        self._time_s = 0.0

    def find(
        self, small: Image, previous: Image, background: Image, explained: Floats, time_s: float
    ) -> Box | None:
        """The largest such patch of three thumbnails. Boxes are in the full picture's pixels."""
        if previous.shape != small.shape:
            return None
        self._fade(small, time_s)
        mask = (_difference(small, background) > _FOREGROUND_LEVELS).astype(np.uint8)
        if self._ignored:
            mask[self._ignored.pixels((mask.shape[1], mask.shape[0]))] = 0
        margins = (explained[:, 2:] - explained[:, :2]) * _MARGIN + SHRINK
        for x1, y1, x2, y2 in _cells(explained + np.hstack([-margins, margins])):
            mask[y1:y2, x1:x2] = 0
        if np.count_nonzero(mask) < _MIN_CELLS:
            return None
        moving = _difference(small, previous) > _MOVING_LEVELS
        _, _, stats, _ = cv2.connectedComponentsWithStats(mask)
        patches = stats[1:][stats[1:, 4] >= _MIN_CELLS]
        for x, y, width, height, _ in patches[np.argsort(-patches[:, 4])][:_MOST_PATCHES].tolist():
            window = np.s_[y : y + height, x : x + width]
            cleared = (self._clearances[window] >= _CLEARED_ENOUGH) & (
                width * height <= _LARGER_RATIO * self._cleared_cells[window]
            )
            if moving[window].any() and cleared.mean() < 0.5:
                return x * SHRINK, y * SHRINK, (x + width) * SHRINK, (y + height) * SHRINK
        return None

    def clear(self, box: Box) -> None:
        """The teacher has looked at this motion, and found nothing in it."""
        ((x1, y1, x2, y2),) = _cells(np.array([box]))
        window = np.s_[max(y1 - 2, 0) : y2 + 2, max(x1 - 2, 0) : x2 + 2]
        self._clearances[window] += 1
        self._cleared_cells[window] = np.maximum(self._cleared_cells[window], (x2 - x1) * (y2 - y1))

    def _fade(self, small: Image, time_s: float) -> None:
        if self._clearances.shape != small.shape[:2]:
            self._clearances = np.zeros(small.shape[:2], np.float32)
            self._cleared_cells = np.zeros(small.shape[:2], np.float32)
        elif time_s - self._time_s >= 10:
            self._clearances *= 0.5 ** ((time_s - self._time_s) / _CLEARED_HALF_LIFE_S)
            self._cleared_cells[self._clearances < 0.1] = 0
            self._time_s = time_s


def _difference(a: Image, b: Image) -> Image:
    red, green, blue = cv2.split(cv2.absdiff(a, b))
    return np.asarray(cv2.max(cv2.max(red, green), blue))


def _cells(boxes: Floats) -> list[list[int]]:
    return list(np.maximum(np.rint(boxes / SHRINK), 0).astype(int).tolist())
