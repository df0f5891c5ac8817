"""The clock and the name that a camera draws along the top or the bottom of its picture."""

import cv2
import numpy as np

from driftline.domain.arrays import Image

_EDGE_SHARE = 0.2
"""Of the height, at the top and at the bottom. A large clock reaches this far."""
_WIDEST_TICK_SHARE = 0.4
"""Of the width: the digits that change within a minute, with any fractions of a second."""
_WORD_GAP_SHARE = 0.08
"""Of the width: the widest space inside one line of text."""
_TOUCH_UP_LEVELS = 20
"""An encoder changes a sketch by up to this much, at a keyframe and around the digits."""
_LEAST_LENGTH = 3
"""A line of text is at least this many times as long as it is high."""


def middle(plane: Image) -> Image:
    """The rows in which a camera draws nothing."""
    edge = _edge_rows(plane)
    return plane[edge : len(plane) - edge]


class Clock:
    """Where a sketch has changed, for as long as all of that could be a clock's digits."""

    def __init__(self) -> None:
        self._ticked: Image | None = None

    @property
    def is_running(self) -> bool:
        return self._ticked is not None

    def explains(self, before: Image, after: Image) -> bool:
        """Take in a change between two sketches' brightness, and say if the scene had no part."""
        ticked, self._ticked = self._ticked, None
        if before.shape != after.shape:
            return False
        if cv2.norm(middle(before), middle(after), cv2.NORM_INF) > _TOUCH_UP_LEVELS:
            return False
        changed = (cv2.absdiff(before, after) > _TOUCH_UP_LEVELS).view(np.uint8)
        if not changed.any():
            self._ticked = ticked
            return True
        so_far = changed if ticked is None else changed | ticked
        _, _, width, height = cv2.boundingRect(so_far)
        if height <= _edge_rows(after) and width <= _WIDEST_TICK_SHARE * after.shape[1]:
            self._ticked = so_far
        return self.is_running

    def cells_of_text(self, marked: Image) -> int:
        """How many of a mask's marked cells are the clock, or lines of text of its height."""
        if self._ticked is None:
            return 0
        gap = np.ones((1, int(_WORD_GAP_SHARE * marked.shape[1]) | 1), np.uint8)
        joined = cv2.morphologyEx(marked, cv2.MORPH_CLOSE, gap)
        lines = []
        edge = _edge_rows(marked)
        for x, y, width, height, _ in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
            is_at_edge = y + height <= edge or y >= len(marked) - edge
            if is_at_edge and width >= _LEAST_LENGTH * height:
                lines.append((height, np.s_[y : y + height, x : x + width]))
        clock_heights = [height for height, cells in lines if self._ticked[cells].any()]
        return sum(
            cv2.countNonZero(marked[cells])
            for height, cells in lines
            if any(abs(height - clock) <= 1 for clock in clock_heights)
        )


def _edge_rows(plane: Image) -> int:
    return round(_EDGE_SHARE * len(plane))
