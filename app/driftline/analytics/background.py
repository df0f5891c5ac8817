"""What a camera's scene looks like with nothing moving in it."""

from collections import deque

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Image

SHRINK = 4
"""A thumbnail's pixel covers this many of the picture's, each way."""
_STILL_LEVELS = 10
"""In grey levels, like all `LEVELS`. Less takes noise for motion, and more misses faint objects."""

_LEVELS_PER_S = 5.0
_MOST_LEVELS = 6
_EARLY_LEVELS = 40
"""It keeps up with the light, but no one frame may print a passer-by into it. Its first picture
may be full of traffic, so update number n moves it by `_EARLY_LEVELS` / n if that is more."""
_EARLIER_UPDATES = 3  # The teacher may need that many frames to find what has come.

_CUT_LEVELS = 14
_CUT_SHARE = 0.6
"""A cut changes this much of the picture at once, which traffic seldom covers."""
_REVEAL_MARGIN = 0.15  # In box sizes, for the object's shadow.


def thumbnail(picture: Image) -> Image:
    """Small enough to compare for almost nothing, and with the sensor's noise averaged out."""
    half = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(half, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def is_still(before: Image, now: Image) -> bool:
    """Whether two thumbnails show the same thing."""
    return before.shape == now.shape and cv2.norm(before, now, cv2.NORM_INF) <= _STILL_LEVELS


class Background:
    """A running median: each pixel creeps towards the picture (McFarlane and Schofield, 1995).

    It strides at first, and starts again when most of the picture changes at once, as when a
    camera switches to infrared. `pixels` is replaced and never changed, so it can be kept.
    `earlier` is what it was a few updates ago, before anything that has just come left its print.
    """

    def __init__(self, picture: Image, time_s: float) -> None:
        self._restart(picture, time_s)

    @property
    def earlier(self) -> Image:
        return self._past[0]

    def update(self, picture: Image, small: Image, time_s: float) -> bool:
        """`small` is the picture's thumbnail. Returns whether the scene changed abruptly."""
        if picture.shape != self.pixels.shape or self._is_cut(small):
            self._restart(picture, time_s)
            return True
        if (due := round((time_s - self._time_s) * _LEVELS_PER_S)) > 0:
            self._updates += 1
            self._past.append(self.pixels)
            levels = max(min(due, _MOST_LEVELS), _EARLY_LEVELS // self._updates)
            step = np.full(4, float(levels))
            raised = cv2.max(picture, cv2.subtract(self.pixels, step))
            pixels = np.asarray(cv2.min(raised, cv2.add(self.pixels, step)), np.uint8)
            # What was rounded away carries over, so the pace is the same at any frame rate.
            self._set(pixels, self._time_s + due / _LEVELS_PER_S)
        return False

    def reveal(self, picture: Image, box: Floats, small: Image, previous: Image) -> None:
        """Take this part from the picture, where an object that had faded in has now left.

        Not while the last two thumbnails show something moving there: it may only be hidden.
        """
        margins = (box[2:] - box[:2]) * _REVEAL_MARGIN
        grown = np.maximum(box + np.hstack([-margins, margins]), 0)
        x1, y1, x2, y2 = np.rint(grown / SHRINK).astype(int).tolist()
        before = previous[y1:y2, x1:x2]
        now = small[y1:y2, x1:x2]
        if now.size and is_still(before, now):
            pixels = self.pixels.copy()
            part = np.s_[y1 * SHRINK : y2 * SHRINK, x1 * SHRINK : x2 * SHRINK]
            pixels[part] = picture[part]
            self._set(pixels, self._time_s)

    def _restart(self, picture: Image, time_s: float) -> None:
        self._updates = 0
        self._past = deque([picture], maxlen=_EARLIER_UPDATES)
        self._set(picture, time_s)

    def _set(self, pixels: Image, time_s: float) -> None:
        self.pixels = pixels
        self.thumbnail = thumbnail(pixels)
        self._time_s = time_s

    def _is_cut(self, small: Image) -> bool:
        changed = cv2.absdiff(small, self.thumbnail) > _CUT_LEVELS
        return bool(np.count_nonzero(changed) > _CUT_SHARE * changed.size)
