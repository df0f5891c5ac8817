"""Cuts objects out of a frame for a classifier."""

import math

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Image
from driftline.domain.pipeline import REGIONS, ClassifyStage

_FAR = 1e9
_MARGIN = 0.1
_SHAPE_MARGIN = 0.3
"""Parts of a box's side to add. In the dark a box often holds only the lit part of an object."""


def crop_margin(stage: ClassifyStage) -> float:
    """A bay's margin shows its neighbours, where an object's shows how large it is."""
    if stage.taught:
        return _SHAPE_MARGIN
    return 0.0 if stage.upstream == REGIONS else _MARGIN


def crop_boxes(image: Image, boxes: Floats, size: int, margin: float = 0.0) -> Image:
    """Each box, grown by `margin` of its sides all round, and stretched to `size` × `size`.

    Boxes are clipped to the image, and are at least one pixel wide and high.
    """
    height, width = image.shape[:2]
    crops = np.empty((len(boxes), size, size, *image.shape[2:]), np.uint8)
    for crop, (left, top, right, bottom) in zip(crops, boxes.tolist(), strict=True):
        (x1, x2) = _span(left, right, margin, width)
        (y1, y2) = _span(top, bottom, margin, height)
        # Averaging is several times dearer, and bilinear sampling only aliases beyond a halving.
        method = cv2.INTER_AREA if min(x2 - x1, y2 - y1) > 2 * size else cv2.INTER_LINEAR
        cv2.resize(image[y1:y2, x1:x2], (size, size), crop, interpolation=method)
    return crops


def equalise(crops: Image, black: float = 0, white: float = 255) -> Image:
    """In grey, with their contrast evened out, so that a shape looks alike in any light.

    They may be grey already, from `black` to `white`. The result has three channels.
    """
    clahe = cv2.createCLAHE(3.0, (2, 2))
    even = np.empty((*crops.shape[:3], 3), np.uint8)
    gain = 255 / (white - black)
    for crop, out in zip(crops, even, strict=True):
        if crop.ndim == 3:
            grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
        else:
            grey = cv2.addWeighted(crop, gain, crop, 0, -black * gain)
        cv2.cvtColor(clahe.apply(grey), cv2.COLOR_GRAY2RGB, out)
    return even


def _span(low: float, high: float, margin: float, limit: int) -> tuple[int, int]:
    low, high = (0.0 if math.isnan(x) else min(max(x, -_FAR), _FAR) for x in (low, high))
    growth = (high - low) * margin
    start = min(max(round(low - growth), 0), limit - 1)
    return start, min(max(round(high + growth), start + 1), limit)
