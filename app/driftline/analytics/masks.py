"""Polygons as pixels, for the parts of a picture that are ignored or private."""

from collections.abc import Sequence

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Mask
from driftline.domain.layout import Polygon

_KEPT_SIZES = 8
_SUBPIXEL_BITS = 4


class Masks:
    """False when it has no polygons. Safe to share by threads."""

    def __init__(self, polygons: Sequence[Polygon], grow_px: int = 0) -> None:
        self._grow_px = grow_px
        self.set(polygons)

    def set(self, polygons: Sequence[Polygon]) -> None:
        self._polygons = [np.array(polygon) for polygon in polygons]
        self._drawn: dict[tuple[int, int], Mask] = {}

    def __bool__(self) -> bool:
        return bool(self._polygons)

    def pixels(self, size: tuple[int, int]) -> Mask:
        """Height × width, true under a polygon. Callers must not change it."""
        cache = self._drawn  # One that `set` replaces meanwhile takes a stale drawing with it.
        if (drawn := cache.get(size)) is None:
            drawn = cache[size] = self._draw(size)
            for oldest in list(cache)[:-_KEPT_SIZES]:
                cache.pop(oldest, None)
        return drawn

    def cover(self, boxes: Floats, size: tuple[int, int]) -> Mask:
        """Which boxes, in a picture of `size`, have their bottom centre under a polygon."""
        if not self._polygons or not len(boxes):
            return np.zeros(len(boxes), bool)
        x = np.clip((boxes[:, 0] + boxes[:, 2]) / 2, 0, size[0] - 1).astype(np.int64)
        y = np.clip(boxes[:, 3], 0, size[1] - 1).astype(np.int64)
        return np.asarray(self.pixels(size)[y, x])

    def _draw(self, size: tuple[int, int]) -> Mask:
        canvas = np.zeros(size[::-1], np.uint8)
        # One at a time, or OpenCV would leave a hole where two overlap.
        for polygon in self._polygons:
            points = np.rint((polygon * size - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.fillPoly(canvas, [points], (1,), shift=_SUBPIXEL_BITS)
            cv2.polylines(canvas, [points], True, (1,), shift=_SUBPIXEL_BITS)
        if self._grow_px:
            kernel = np.ones((2 * self._grow_px + 1,) * 2, np.uint8)
            return np.asarray(cv2.dilate(canvas, kernel), bool)
        return canvas.astype(bool)
