"""A small picture of an event's object, for lists."""

import cv2
import numpy as np

from driftline.domain.arrays import Image
from driftline.domain.boxes import Box
from driftline.media.pictures import encode_jpeg, resize

SIZE = (240, 180)
_CONTEXT = 1.6
_OUTLINE = (0xFD, 0xE0, 0x47)


def thumbnail(pixels: Image, box: Box | None) -> bytes:
    """The object is outlined, since on a busy road its surroundings hold others."""
    whole = np.array(pixels.shape[1::-1], np.float64)
    corners = np.reshape(box or (0, 0, 1, 1), (2, 2)) * whole
    wanted = max(*((corners[1] - corners[0]) * _CONTEXT / SIZE), 0.5)
    sides = np.maximum(np.multiply(SIZE, min(wanted, *(whole / SIZE))), 1)
    origin = np.clip(corners.mean(axis=0) - sides / 2, 0, np.maximum(whole - sides, 0))
    (x, y) = origin.astype(int)
    (width, height) = sides.astype(int)
    small = resize(pixels[y : y + height, x : x + width], SIZE).copy()
    if box:
        first, last = np.rint((corners - origin) * SIZE / sides).astype(int).tolist()
        cv2.rectangle(small, first, last, _OUTLINE, 1)
    return encode_jpeg(small, 80)
