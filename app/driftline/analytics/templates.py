"""Recognises one patch of a picture in a later one."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Image, Mask

SCENERY_LIKENESS = 0.8
"""What is this like the background is part of it, even when a cloud has changed the light."""

_SIDE = 16  # In pixels: cheap to search with, and too coarse to mind noise.
_NOISE_LEVELS = 4
"""Patches that differ by less on average are the same, even if too flat to be correlated."""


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
        window = _window(grey, box, margin)
        if not margin:
            return _correlation(window, self.pixels), box
        likeness = cv2.matchTemplate(window, self.pixels, cv2.TM_CCOEFF_NORMED)
        _, best, _, corner = cv2.minMaxLoc(likeness)
        shift = (np.array(corner) - margin) * (box[2:] - box[:2]) / _SIDE
        return float(best), (box + np.tile(shift, 2)).astype(np.float32)


def likeness_to_background(picture: Image, background: Image, box: Floats) -> float:
    """Up to 1. It goes by colour too, since a coat can be as bright as the road."""
    ours, theirs = _window(picture, box, 0), _window(background, box, 0)
    if cv2.norm(ours, theirs, cv2.NORM_L1) < _NOISE_LEVELS * ours.size:
        return 1.0
    return _correlation(ours, theirs)


def is_scenery(picture: Image, background: Image, boxes: Floats) -> Mask:
    likenesses = [likeness_to_background(picture, background, box) for box in boxes]
    return np.array(likenesses) >= SCENERY_LIKENESS


def to_grey(picture: Image) -> Image:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))


def _correlation(window: Image, template: Image) -> float:
    """As `matchTemplate` gives it for one place, where its Fourier transforms are wasted."""
    (means, spreads), (known_means, known_spreads) = (
        [each.ravel().tolist() for each in cv2.meanStdDev(pixels)] for pixels in (window, template)
    )
    spread, known = math.hypot(*spreads), math.hypot(*known_spreads)
    if not spread or not known:
        return float(not known)
    apart = (
        cv2.norm(window, template, cv2.NORM_L2SQR) / _SIDE**2 - math.dist(means, known_means) ** 2
    )
    return (spread * spread + known * known - apart) / (2 * spread * known)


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
