"""Tells a frozen picture from a still scene, whose sensor's noise never repeats.

Between keyframes an encoder drops noise that is finer than its quantiser, so there a still scene
repeats exactly too. Repeating is evidence only at a keyframe, or under a fine quantiser.
"""

import math
from collections import deque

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
_STRAY_SHARE = 0.002
"""Of the detail. An encoder goes on touching up a few, long after its input has frozen."""
_REPEATING_SHARE = 2 / 3
"""Of the checks. It touches up all of them for some seconds after each keyframe."""
_FINE_SHARE = 1 / 8
"""Of the checks. Most fall on B-frames, which are coarser than the frames around them."""
_REDRAWN_SHARE = 1 / 3
"""Of the detail. Noise changes most of it at each H.264 keyframe, and a clock's digits some."""


class FreezeWatch:
    """Looks at a sparse grid of raw pixels, away from the edges where a clock may run."""

    def __init__(self) -> None:
        self._moved_s = self._key_s = self._key_changed_s = self._due_s = -math.inf
        self._key_grid: Image | None = None
        self._keys_repeat: bool | None = None
        """None until there have been two."""
        self._key_qp = math.inf
        self._grid: Image | None = None
        self._checks: deque[tuple[float, float | None]] = deque()
        """When each was, and its frame's quantiser if that repeated the one before."""
        self._is_noiseless = False

    def is_frozen(self, time_s: float, has_clock: bool) -> bool:
        if time_s - self._moved_s < FROZEN_AFTER_S:
            return False
        if self._keys_repeat and time_s - self._key_changed_s >= FROZEN_AFTER_S:
            return True
        # A clock can change a whole keyframe, as each block is predicted from those before it.
        return self._is_noiseless and (has_clock or self._keys_repeat is not False)

    def note_motion(self, time_s: float) -> None:
        self._moved_s = time_s
        self._due_s = time_s + _CHECK_S
        self._key_grid = self._grid = None
        self._keys_repeat = None
        self._is_noiseless = False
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
        qp = picture.quantiser()
        if self._key_grid is not None:
            redrawn = 0 if qp == math.inf else _REDRAWN_SHARE * _detail(picture, grid)
            self._keys_repeat = _changes(self._key_grid, grid) <= redrawn
            if not self._keys_repeat and qp == self._key_qp:  # A new quantiser changes it all.
                self._key_changed_s = time_s
        self._key_grid = grid
        self._key_qp = qp
        self._key_s = time_s
        self._due_s = time_s + _FIRST_CHECK_S
        self._tally(time_s)

    def _check_noise(self, picture: CachedPicture, time_s: float) -> None:
        earlier = self._grid
        grid = _grid_of(picture)
        self._grid = grid
        self._due_s = time_s + _CHECK_S
        if earlier is not None:
            repeats = _changes(earlier, grid) <= _STRAY_SHARE * _detail(picture, grid)
            self._checks.append((time_s, picture.quantiser() if repeats else None))
            self._tally(time_s)

    def _tally(self, time_s: float) -> None:
        while self._checks and time_s - self._checks[0][0] > FROZEN_AFTER_S:
            self._checks.popleft()
        repeats = [qp for _, qp in self._checks if qp is not None]
        most = _REPEATING_SHARE * len(self._checks)
        has_fine_frames = sum(qp <= _FINE_QP for qp in repeats) > _FINE_SHARE * len(self._checks)
        has_fine_key = self._key_qp <= _FINE_QP and sum(qp <= _COARSE_QP for qp in repeats) > most
        self._is_noiseless = has_fine_key or (has_fine_frames and len(repeats) > most)


def _grid_of(picture: CachedPicture, offset: int = 0) -> Image:
    brightness = picture.brightness()
    rows, columns = (max(n // want, 1) for n, want in zip(brightness.shape, _GRID, strict=True))
    return middle(brightness)[offset::rows, offset::columns].copy()


def _changes(before: Image, after: Image) -> float:
    return int(np.count_nonzero(before != after)) if before.shape == after.shape else math.inf


def _detail(picture: CachedPicture, grid: Image) -> int:
    """How many of the grid's pixels are not in a flat area, where an encoder drops all noise."""
    beside = _grid_of(picture, offset=1)
    return int(np.count_nonzero(grid[: beside.shape[0], : beside.shape[1]] != beside))
