"""Cuts objects out of a frame for a classifier."""

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Image


def crop_boxes(image: Image, boxes: Floats, size: int, margin: float = 0.0) -> Image:
    """N × size × size × 3: each box, grown by `margin` of its sides all round, stretched square.

    Boxes are clipped to the image, and are at least one pixel wide and high.
    """
    limits = np.array([image.shape[1], image.shape[0]])
    boxes = np.nan_to_num(boxes)
    growth = (boxes[:, 2:] - boxes[:, :2]) * margin
    starts = np.clip(np.rint(boxes[:, :2] - growth), 0, limits - 1).astype(int)
    ends = np.clip(np.rint(boxes[:, 2:] + growth), starts + 1, limits).astype(int)
    crops = np.empty((len(boxes), size, size, 3), np.uint8)
    for crop, (x1, y1), (x2, y2) in zip(crops, starts.tolist(), ends.tolist(), strict=True):
        # Averaging is several times dearer, and bilinear sampling only aliases beyond a halving.
        method = cv2.INTER_AREA if min(x2 - x1, y2 - y1) > 2 * size else cv2.INTER_LINEAR
        cv2.resize(image[y1:y2, x1:x2], (size, size), crop, interpolation=method)
    return crops


def equalise(crops: Image) -> Image:
    """In grey, with their contrast evened out, so that a shape looks alike in any light."""
    clahe, even = cv2.createCLAHE(3.0, (2, 2)), np.empty_like(crops)
    for crop, out in zip(crops, even, strict=True):
        cv2.cvtColor(clahe.apply(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)), cv2.COLOR_GRAY2RGB, out)
    return even
