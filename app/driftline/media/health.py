"""Notices a picture that stands still, or that shows nothing: black, covered or frozen."""

import cv2
import numpy as np

from driftline.domain.arrays import Image
from driftline.domain.frames import PictureFault
from driftline.media.freezing import FreezeWatch
from driftline.media.overlays import Clock, middle
from driftline.media.pictures import CachedPicture

_STILL_LEVELS = (8, 5, 5)
"""In each plane of a sketch. As RGB, each is just under what counts as motion there."""
_FLAT_CHECK_S = 2.5
"""For a still picture, which can only fade to flat. One that changes is checked at once."""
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
        for index, most in enumerate(_STILL_LEVELS):
            own = self.plane(index)
            theirs = other.plane(index)
            if own.shape != theirs.shape or cv2.norm(own, theirs, cv2.NORM_INF) > most:
                return False
        return True


class PictureHealth:
    """Works on the decoder's own planes, so that a still frame is never converted."""

    def __init__(self) -> None:
        self.scene = 0
        """Counts the times that the picture has changed."""
        self._reference: _Sketch | None = None
        self._clock = Clock()
        self._freeze = FreezeWatch()
        self._flat: PictureFault | None = None
        self._flat_s = float("-inf")

    def check(self, picture: CachedPicture, time_s: float) -> PictureFault | None:
        sketch = _Sketch(picture)
        before = self._reference
        moved = before is None or not before.is_like(sketch)
        if moved:
            self.scene += 1
            self._reference = sketch
            if not (before and self._clock.explains(before.plane(0), sketch.plane(0))):
                self._freeze.note_motion(time_s)
        if moved or time_s - self._flat_s >= _FLAT_CHECK_S:
            self._flat = _flatness(sketch.plane(0), self._clock)
            self._flat_s = time_s
        self._freeze.see(picture, time_s)
        is_frozen = self._freeze.is_frozen(time_s, self._clock.is_running)
        return self._flat or ("frozen" if is_frozen else None)

    def pass_over(self, picture: CachedPicture, time_s: float) -> None:
        """For a frame that is not analysed. A keyframe is evidence all the same."""
        if picture.is_keyframe:
            self._freeze.see(picture, time_s)


def _flatness(brightness: Image, clock: Clock) -> PictureFault | None:
    """The sketch has averaged a covered sensor's noise away."""
    below = cv2.calcHist([brightness], [0], None, [256], [0, 256]).cumsum()
    level = int(below.searchsorted(brightness.size / 2))
    darker = below[level - _FLAT_LEVELS - 1] if level > _FLAT_LEVELS else 0
    flat = below[min(level + _FLAT_LEVELS, 255)] - darker
    least = _FLAT_SHARE * brightness.size
    if clock.is_running and _FLAT_SHARE * middle(brightness).size <= flat < least:
        stands_out = np.abs(brightness.astype(np.int16) - level) > _FLAT_LEVELS
        flat += clock.cells_of_text(stands_out.view(np.uint8))
    if flat >= least:
        return "black" if level < _BLACK_LEVEL else "covered"
    return None
