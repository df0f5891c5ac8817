"""Finds motion that nothing accounts for: no trusted student, and nothing that is usual there."""

from typing import NamedTuple

import cv2
import numpy as np

from driftline.analytics.background import SHRINK
from driftline.analytics.masks import Masks
from driftline.domain.arrays import Floats, Image, Mask
from driftline.domain.boxes import Box, no_boxes
from driftline.domain.frames import NEW_VIEW_S

_FOREGROUND_LEVELS = 18
_MOVING_LEVELS = 10
_MIN_CELLS = 4
"""Motion is so many thumbnail pixels, so many grey levels beyond what is usual and from the last
frame. Less sends noise to the teacher, and more misses small or faint objects."""
_MARGIN = 0.3
"""In box sizes. Shadows and headlight beams reach about this far beyond a box."""
_MOST_PATCHES = 12  # Bounds a frame's cost, as in rain.

_GAIN = 0.25
"""One pass's say in what is usual. Leaves come back to their place, and a dog does not."""
_CALM_HALF_LIFE_S = 180.0
_SWAYING_HALF_LIFE_S = 1800.0
_FADE_EVERY_S = 60.0
"""A place is as watchful as ever some minutes after the wind has dropped. Until then, what is
forgotten would only have to be shown to the teacher again."""
_SWAYING_SHARE = 0.2
"""Of frames, in which a cell or its neighbour moves as usual. Passers-by seldom make so many."""
_LIGHTING_SHARE = 0.4
"""More of the picture than this does not sway: the light has changed, as will the background."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Motion(NamedTuple):
    patches: Floats
    """Boxes in the full picture's pixels, largest first."""
    is_muffled: bool = False
    """Something else moves too, but only as is usual in its place."""
    is_sought: bool = True


class UnexplainedMotion:
    """Learns, for each place, the colours in which the teacher has found nothing.

    So a hedge in the wind is soon left alone, but not someone who walks in front of it.
    """

    def __init__(self, ignored: Masks | None = None) -> None:
        self._ignored = ignored
        self._brighter: Image = np.zeros((0, 0, 3), np.uint8)
        self._darker = self._brighter
        """How far each channel is known to stray from the background with nothing there."""
        self._moves: Floats = np.zeros((0, 0), np.float32)
        self._frames = 0
        """In how many frames each cell has moved since the last fading, and out of how many."""
        self._faded_s = 0.0

    def find(
        self, small: Image, previous: Image, background: Image, explained: Floats, time_s: float
    ) -> Motion:
        """Takes three thumbnails, and boxes in the full picture's pixels."""
        self._fade(small, time_s)
        if previous.shape != small.shape:
            return Motion(no_boxes())
        watched = self._outside(explained, small)
        moving = _largest_channel(cv2.absdiff(small, previous)) > _MOVING_LEVELS
        moving &= watched
        self._frames += 1
        if not moving.any():
            return Motion(no_boxes())
        above = cv2.subtract(small, cv2.add(background, self._brighter))
        below = cv2.subtract(cv2.subtract(background, self._darker), small)
        unusual = (_largest_channel(cv2.max(above, below)) > _FOREGROUND_LEVELS) & watched
        self._moves += moving & ~unusual
        found = []
        if np.count_nonzero(unusual) >= _MIN_CELLS:
            _, _, stats, _ = cv2.connectedComponentsWithStats(unusual.astype(np.uint8))
            patches = stats[1:][stats[1:, 4] >= _MIN_CELLS]
            for x, y, width, height, _ in patches[np.argsort(-patches[:, 4])][:_MOST_PATCHES]:
                if moving[y : y + height, x : x + width].any():
                    found.append((x, y, x + width, y + height))
        boxes = np.array(found, np.float32).reshape(-1, 4) * SHRINK
        return Motion(boxes, bool(np.count_nonzero(moving) >= _MIN_CELLS))

    def clear(self, small: Image, background: Image, objects: Floats, region: Box | None) -> None:
        """The teacher has looked at `region` of this picture, and found only `objects` moving."""
        if small.shape != self._brighter.shape:
            return
        differs = _largest_channel(cv2.absdiff(small, background)) > _FOREGROUND_LEVELS
        empty = self._outside(objects, small)
        if np.count_nonzero(differs & empty) > _LIGHTING_SHARE * differs.size:
            return
        if region is not None:
            ((x1, y1, x2, y2),) = _cells(np.array([region]))
            seen = np.zeros_like(empty)
            seen[y1:y2, x1:x2] = True
            empty &= seen
        # A leaf that was here will next be a cell away.
        brighter = cv2.dilate(cv2.subtract(small, background) * empty[..., None], _NEIGHBOURS)
        darker = cv2.dilate(cv2.subtract(background, small) * empty[..., None], _NEIGHBOURS)
        self._brighter = _raised(self._brighter, brighter)
        self._darker = _raised(self._darker, darker)

    def _outside(self, boxes: Floats, small: Image) -> Mask:
        """The cells that are neither ignored nor near one of these boxes."""
        height, width = small.shape[:2]
        outside = np.ones((height, width), bool)
        if self._ignored:
            outside &= ~self._ignored.pixels((width, height))
        margins = (boxes[:, 2:] - boxes[:, :2]) * _MARGIN + SHRINK
        for x1, y1, x2, y2 in _cells(boxes + np.hstack([-margins, margins])):
            outside[y1:y2, x1:x2] = False
        return outside

    def _fade(self, small: Image, time_s: float) -> None:
        if self._brighter.shape != small.shape:
            self._brighter = self._darker = np.zeros_like(small)
        elif time_s - self._faded_s >= _FADE_EVERY_S:
            # It is shown no still frames, so there are more than it has counted.
            frames = max(self._frames, (time_s - self._faded_s) / NEW_VIEW_S)
            sways = cv2.dilate(self._moves, _NEIGHBOURS) >= _SWAYING_SHARE * frames
            half_life_s = np.where(sways, _SWAYING_HALF_LIFE_S, _CALM_HALF_LIFE_S)[..., None]
            kept = 0.5 ** ((time_s - self._faded_s) / half_life_s)
            self._brighter = (self._brighter * kept).astype(np.uint8)
            self._darker = (self._darker * kept).astype(np.uint8)
        else:
            return
        self._moves = np.zeros(small.shape[:2], np.float32)
        self._frames = 0
        self._faded_s = time_s


def _raised(usual: Image, seen: cv2.typing.MatLike) -> Image:
    return np.asarray(cv2.addWeighted(usual, 1, cv2.subtract(seen, usual), _GAIN, 0))


def _largest_channel(image: cv2.typing.MatLike) -> Image:
    red, green, blue = cv2.split(image)
    return np.asarray(cv2.max(cv2.max(red, green), blue))


def _cells(boxes: Floats) -> list[list[int]]:
    return list(np.maximum(np.rint(boxes / SHRINK), 0).astype(int).tolist())
