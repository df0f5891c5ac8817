"""Notices a picture that stands still, or that shows nothing: black, covered or frozen."""

import cv2
import numpy as np

from driftline.domain.arrays import Image
from driftline.domain.frames import PictureFault
from driftline.media.pictures import CachedPicture

FROZEN_AFTER_S = 30.0
"""Longer than a keyframe interval: between keyframes, a still scene can repeat exactly."""

_STILL_LEVELS = (8, 5, 5)
"""In each plane of a sketch. As RGB, each is just under what counts as motion there."""
_FREEZE_CHECK_S = 1.0
_GRID = (96, 128)
_FLAT_LEVELS = 4
_FLAT_SHARE = 0.99
_BLACK_LEVEL = 32


class _Sketch:
    """Its colours are drawn only if its brightness shows no motion."""

    def __init__(self, picture: CachedPicture) -> None:
        self._picture = picture
        self._planes: dict[int, Image] = {}

    def plane(self, index: int) -> Image:
        if index not in self._planes:
            self._planes[index] = self._picture.sketch(index)
        return self._planes[index]

    def is_like(self, other: "_Sketch") -> bool:
        pairs = ((self.plane(n), other.plane(n), most) for n, most in enumerate(_STILL_LEVELS))
        return all(
            a.shape == b.shape and cv2.norm(a, b, cv2.NORM_INF) <= most for a, b, most in pairs
        )


class PictureHealth:
    """Works on the decoder's own planes, so that a still frame is never converted."""

    def __init__(self) -> None:
        self.scene = 0
        """Counts the times that the picture has changed."""
        self._reference: _Sketch | None = None
        self._flat: PictureFault | None = None
        self._grid: Image | None = None
        self._checked_s = self._changed_s = float("-inf")

    def check(self, picture: CachedPicture, time_s: float) -> PictureFault | None:
        sketch = _Sketch(picture)
        moved = self._reference is None or not self._reference.is_like(sketch)
        if moved:
            self.scene += 1
            self._reference, self._changed_s = sketch, time_s
        is_due = time_s - self._checked_s >= _FREEZE_CHECK_S
        if moved or is_due:
            self._flat = _flatness(sketch.plane(0))
        if is_due and not moved:
            self._check_noise(picture.brightness(), time_s)
        return self._flat or ("frozen" if time_s - self._changed_s >= FROZEN_AFTER_S else None)

    def _check_noise(self, brightness: Image, time_s: float) -> None:
        """A sparse grid of raw pixels keeps the sensor's noise, which only a frozen one lacks."""
        rows, columns = (max(n // want, 1) for n, want in zip(brightness.shape, _GRID, strict=True))
        grid = np.ascontiguousarray(brightness[::rows, ::columns])
        if self._grid is not None and not np.array_equal(grid, self._grid):
            self._changed_s = time_s
        self._grid, self._checked_s = grid, time_s


def _flatness(brightness: Image) -> PictureFault | None:
    """The sketch has averaged a covered sensor's noise away. The share allows for a clock."""
    below = cv2.calcHist([brightness], [0], None, [256], [0, 256]).cumsum()
    level = int(below.searchsorted(brightness.size / 2))
    darker = below[level - _FLAT_LEVELS - 1] if level > _FLAT_LEVELS else 0
    if below[min(level + _FLAT_LEVELS, 255)] - darker >= _FLAT_SHARE * brightness.size:
        return "black" if level < _BLACK_LEVEL else "covered"
    return None
