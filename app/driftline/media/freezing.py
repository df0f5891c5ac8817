"""Tells a frozen picture from a still scene, whose sensor's noise never repeats.

Between keyframes an encoder drops noise that is finer than its quantiser, so there a still scene
repeats exactly too. Repeating is evidence only at a keyframe, or under a fine quantiser.
"""

import math
from collections import deque

import cv2
import numpy as np

from driftline.domain.arrays import Image
from driftline.media.overlays import middle
from driftline.media.pictures import CachedPicture

FROZEN_AFTER_S = 30.0

_CHECK_S = 2.5
"""A dozen checks are enough for a verdict, and each costs about as much as a still frame."""
_FIRST_CHECK_S = 0.5
"""After a keyframe, so that one check falls between keyframes that are a second apart."""
_GRID = (96, 128)
_FINE_QP = 16
"""H.264's step is 4 at this quantiser, and noise of a third of a grey level still shows."""
_COARSE_QP = 28
"""Above this a frame drops noise, however fine its keyframe was."""
_STRAY_SHARE = 0.001
"""Of the pixels. An encoder goes on touching up a few, long after its input has frozen."""
_NOISELESS_SHARE = 2 / 3
"""Of the checks. It touches up all of them for some seconds after each keyframe."""


class FreezeWatch:
    """Looks at a sparse grid of raw pixels, away from the edges where a clock may run."""

    def __init__(self) -> None:
        self._moved_s = self._key_s = self._key_changed_s = self._due_s = -math.inf
        self._key_grid: Image | None = None
        self._keys_repeat = False
        self._key_qp = math.inf
        self._grid: Image | None = None
        self._checks: deque[tuple[float, bool]] = deque()
        """When each was, and whether it lacked noise that would have shown."""
        self._is_noiseless = False

    def is_frozen(self, time_s: float) -> bool:
        if time_s - self._moved_s < FROZEN_AFTER_S:
            return False
        keys_are_stuck = self._keys_repeat and time_s - self._key_changed_s >= FROZEN_AFTER_S
        return keys_are_stuck or self._is_noiseless

    def note_motion(self, time_s: float) -> None:
        self._moved_s, self._due_s = time_s, time_s + _CHECK_S
        self._key_grid = self._grid = None
        self._keys_repeat = self._is_noiseless = False
        self._checks.clear()

    def see(self, picture: CachedPicture, time_s: float) -> None:
        """Give it every keyframe too. It looks at one frame in every second or two."""
        if picture.is_keyframe:
            self._grid = None
            if time_s - self._key_s >= _CHECK_S:
                self._see_keyframe(picture, time_s)
        elif time_s >= self._due_s:
            self._check_noise(picture, time_s)

    def _see_keyframe(self, picture: CachedPicture, time_s: float) -> None:
        grid = self._grid = _grid_of(picture)
        if self._key_grid is not None:
            self._keys_repeat = np.array_equal(grid, self._key_grid)
            if not self._keys_repeat:
                self._key_changed_s = time_s
        self._key_grid, self._key_qp = grid, picture.quantiser()
        self._key_s, self._due_s = time_s, time_s + _FIRST_CHECK_S
        self._tally(time_s)

    def _check_noise(self, picture: CachedPicture, time_s: float) -> None:
        earlier, grid = self._grid, _grid_of(picture)
        self._grid, self._due_s = grid, time_s + _CHECK_S
        if earlier is not None and earlier.shape == grid.shape:
            repeats = cv2.countNonZero(cv2.absdiff(earlier, grid)) <= _STRAY_SHARE * grid.size
            self._checks.append((time_s, repeats and self._would_show_noise(picture)))
            self._tally(time_s)

    def _would_show_noise(self, picture: CachedPicture) -> bool:
        qp = picture.quantiser()
        return qp <= _COARSE_QP and min(qp, self._key_qp) <= _FINE_QP

    def _tally(self, time_s: float) -> None:
        while self._checks and time_s - self._checks[0][0] > FROZEN_AFTER_S:
            self._checks.popleft()
        noiseless = sum(lacked_noise for _, lacked_noise in self._checks)
        self._is_noiseless = noiseless > _NOISELESS_SHARE * len(self._checks)


def _grid_of(picture: CachedPicture) -> Image:
    brightness = picture.brightness()
    rows, columns = (max(n // want, 1) for n, want in zip(brightness.shape, _GRID, strict=True))
    return middle(brightness)[::rows, ::columns].copy()
