"""Recognises one patch of a picture in a later one."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Image

_SIDE = 16  # In pixels: cheap to search with, and too coarse to mind noise.


@dataclass(frozen=True, slots=True, eq=False)
class Template:
    """A box's pixels, shrunk. It is compared by correlation, so a change of light is no change."""

    pixels: Image

    @classmethod
    def cut(cls, grey: Image, box: Floats) -> Template:
        return cls(_window(grey, box, 0))

    def find(self, grey: Image, box: Floats, reach: float = 0.0) -> tuple[float, Floats]:
        """The best likeness, up to 1, within `reach` box sizes of `box`, and where that is."""
        margin = round(reach * _SIDE)
        likeness = cv2.matchTemplate(_window(grey, box, margin), self.pixels, cv2.TM_CCOEFF_NORMED)
        if not margin:
            return float(likeness[0, 0]), box
        _, best, _, corner = cv2.minMaxLoc(likeness)
        shift = (np.array(corner) - margin) * (box[2:] - box[:2]) / _SIDE
        return float(best), (box + np.tile(shift, 2)).astype(np.float32)


def to_grey(picture: Image) -> Image:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))


def _window(grey: Image, box: Floats, margin: int) -> Image:
    """The box at `_SIDE` pixels square, with `margin` more all round."""
    x1, y1, x2, y2 = box.tolist()
    across, down = (x2 - x1) / _SIDE, (y2 - y1) / _SIDE
    placing = np.array([[across, 0, x1 - margin * across], [0, down, y1 - margin * down]])
    side = _SIDE + 2 * margin
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(grey, placing, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    )
