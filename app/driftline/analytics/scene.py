"""A camera's present picture at the student's size, with its background and its recent past."""

from collections import deque

import numpy as np

from driftline.analytics.background import Background, is_still
from driftline.domain.arrays import Image
from driftline.domain.frames import REPEAT_S, Frame

_RESTLESS_CUTS = 5
"""So many cuts in a row are a camera on the move. A light that comes on makes fewer."""


class Scene:
    """`advance` sets all its attributes."""

    picture: Image
    small: Image
    """The picture's thumbnail."""
    background: Background

    def __init__(self) -> None:
        self.time_s = 0.0
        self.still = self.cut = False
        self.is_fixed = True
        """Whether the background says what was there before: not in a folder, or as it pans."""
        self.changed_index = 0
        """Of the last frame that was not still."""
        self._changed: Image = np.zeros((0, 0, 3), np.uint8)
        """That frame's thumbnail."""
        self._changes = deque([(-np.inf, self._changed)])
        """Such thumbnails with their times, back to the one that movement is measured against."""
        self._cuts: int | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.picture.shape[1], self.picture.shape[0]

    @property
    def earlier(self) -> Image:
        """The thumbnail that movement is measured against."""
        return self._changes[0][1]

    def is_still(self, small: Image) -> bool:
        """For any thread."""
        return is_still(self._changed, small)

    def advance(self, frame: Frame, picture: Image, small: Image, *, still: bool) -> None:
        time_s = self.time_s = frame.time_s
        self.picture = picture
        self.small = small
        self.still = still
        if self._cuts is None:
            self.background = Background(picture, time_s)
        self.cut = not frame.damaged and self.background.update(picture, small, time_s)
        if picture.shape != self.background.pixels.shape:
            self.background = Background(picture, time_s)
        self._cuts = (self._cuts or 0) + 1 if self.cut else 0
        self.is_fixed = frame.name is None and self._cuts < _RESTLESS_CUTS
        while len(self._changes) > 1 and time_s - self._changes[1][0] >= REPEAT_S:
            self._changes.popleft()
        if not still:
            self.changed_index = frame.index
            self._changed = small
            self._changes.append((time_s, small))
