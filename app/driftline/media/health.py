"""Notices a picture that is still arriving but shows nothing: black, covered or frozen."""

import cv2
import numpy as np

from driftline.domain.arrays import Image
from driftline.domain.frames import PictureFault

FROZEN_AFTER_S = 30.0
"""Longer than a keyframe interval: between keyframes, a still scene can repeat exactly."""

_GRID = (96, 128)
_FLAT_LEVELS = 4
_FLAT_SHARE = 0.99
_BLACK_LEVEL = 32


class PictureHealth:
    """Looks at a sparse grid of raw pixels, which costs little and keeps the sensor's noise."""

    def __init__(self) -> None:
        self._last: Image | None = None
        self._changed_s = 0.0

    def check(self, brightness: Image, time_s: float) -> PictureFault | None:
        rows, columns = (max(n // want, 1) for n, want in zip(brightness.shape, _GRID, strict=True))
        grid = np.ascontiguousarray(brightness[::rows, ::columns])
        if self._last is None or not np.array_equal(grid, self._last):
            self._last, self._changed_s = grid, time_s
        # Averaging removes the noise of a covered sensor; the share allows for a printed clock.
        cells = np.sort(cv2.blur(grid, (4, 4))[::4, ::4], axis=None).astype(np.int16)
        level = cells[len(cells) // 2]
        if np.count_nonzero(np.abs(cells - level) <= _FLAT_LEVELS) >= _FLAT_SHARE * len(cells):
            return "black" if level < _BLACK_LEVEL else "covered"
        return "frozen" if time_s - self._changed_s >= FROZEN_AFTER_S else None
