"""An object's colours, from top to bottom, to know it again by.

A description is a histogram of brightness and one of each opponent colour, for each of four bands
of the box. Pixels count for more near its middle and where they differ from the background.
Histograms are compared by their Hellinger distance (Comaniciu, Ramesh and Meer, PAMI 2003).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Image

_WIDTH = 8
_HEIGHT = 16
_BANDS = 4
_BINS = 8
_PLANE_BYTES = _BANDS * _BINS
"""A description holds brightness alone, or that and two planes of colour."""

_COLOUR_GAIN = 6.0
"""Spreads over the bins the ±20 levels of colour in which most clothes and cars lie."""
_MOVED_LEVELS = 30.0
_STILL_WEIGHT = 0.05
"""A pixel this far from the background counts in full. Any other counts a little."""
_LEAST_AREA_PX = 256
"""Video keeps colour in coarse blocks, so a smaller box has mostly that of its surroundings."""
_GREY_LEVELS = 2.0
"""A picture whose colours stray less than this from their mean is infrared, or as good as."""

_LIFTED = np.rint(np.sqrt(np.arange(256) * 255)).astype(np.uint8)  # Dark clothes differ little.
_OPPONENT = np.array(
    [
        [1 / 3, 1 / 3, 1 / 3, 0],
        [_COLOUR_GAIN, -_COLOUR_GAIN, 0, 128],
        [_COLOUR_GAIN / 2, _COLOUR_GAIN / 2, -_COLOUR_GAIN, 128],
    ]
)
_BIN_SHARES = np.maximum(
    1 - np.abs(np.linspace(0, _BINS - 1, 256)[:, None] - np.arange(_BINS)), 0, dtype=np.float32
)
"""Each level is shared between its two nearest bins, so that a slight change of light is slight."""
_MIDDLE = np.exp(-2 * np.linspace(-0.875, 0.875, _WIDTH, dtype=np.float32) ** 2)


class Difference(NamedTuple):
    distance: float
    """From 0 for the same histograms to 1 for ones that share nothing."""
    in_colour: bool
    """Otherwise only brightness was compared, which many objects share."""


def describe(picture: Image, background: Image, boxes: Floats) -> list[bytes]:
    """One description for each of N × 4 boxes, in the pixels of these RGB pictures.

    It is empty for a box that holds nothing of the picture.
    """
    height, width = picture.shape[:2]
    corners = np.rint(np.nan_to_num(boxes).clip(0, (width, height) * 2)).astype(int).tolist()
    parts = {
        row: np.s_[y1:y2, x1:x2]
        for row, (x1, y1, x2, y2) in enumerate(corners)
        if x2 > x1 and y2 > y1
    }
    descriptions = [b""] * len(boxes)
    if not parts:
        return descriptions
    crops = np.concatenate([_shrunk(picture[part]) for part in parts.values()])
    behind = np.concatenate([_shrunk(background[part]) for part in parts.values()])
    is_grey = _is_grey(picture)
    for (row, part), histograms in zip(parts.items(), _histograms(crops, behind), strict=True):
        is_plain = is_grey or picture[part].size < 3 * _LEAST_AREA_PX
        descriptions[row] = histograms[: 1 if is_plain else 3].tobytes()
    return descriptions


def difference(ours: Sequence[bytes], theirs: Sequence[bytes]) -> Difference:
    """Between the closest two views of two objects, each of which has one at least."""
    size = min(max(map(len, ours)), max(map(len, theirs)))
    gaps = _stacked(ours, size)[:, None] - _stacked(theirs, size)
    least = float(np.square(gaps).sum(axis=2).min())
    return Difference(math.sqrt(least / (2 * size / _BINS)) / 255, size > _PLANE_BYTES)


def _shrunk(part: Image) -> Image:
    return np.asarray(cv2.resize(part, (_WIDTH, _HEIGHT)))


def _is_grey(picture: Image) -> bool:
    sample = cv2.resize(picture, (32, 24), interpolation=cv2.INTER_NEAREST)
    _, spreads = cv2.meanStdDev(cv2.cvtColor(sample, cv2.COLOR_RGB2YCrCb))
    return bool(spreads[1:].max() < _GREY_LEVELS)


def _histograms(crops: Image, behind: Image) -> Image:
    """Box × plane × band × bin: the roots of the shares, as bytes. The crops lie end to end."""
    moved = np.minimum(cv2.absdiff(crops, behind).max(axis=2) / np.float32(_MOVED_LEVELS), 1)
    weights = ((moved * moved + _STILL_WEIGHT) * _MIDDLE).reshape(-1, 1, _HEIGHT // _BANDS * _WIDTH)
    weights /= weights.sum(axis=2, keepdims=True)
    levels = cv2.transform(cv2.LUT(crops, _LIFTED), _OPPONENT)
    shares = weights @ _BIN_SHARES.take(levels, axis=0).reshape(len(weights), -1, 3 * _BINS)
    roots = np.rint(np.sqrt(shares) * 255).astype(np.uint8)
    return np.asarray(roots.reshape(-1, _BANDS, 3, _BINS).swapaxes(1, 2))


def _stacked(views: Sequence[bytes], size: int) -> Floats:
    joined = b"".join(view[:size] for view in views if len(view) >= size)
    return np.frombuffer(joined, np.uint8).reshape(-1, size).astype(np.float32)
