"""An event's snapshot as a phone is sent it."""

import cv2
import numpy as np

from driftline.domain.boxes import Box
from driftline.media.pictures import decode_jpeg, encode_jpeg, resize, shrunk_size

_LONGEST_PX = 1280
"""As much as a phone shows, and little to send over a poor connection."""
_OUTLINE = (0xFD, 0xE0, 0x47)
_SIDE_PER_OUTLINE_PX = 200
"""The outline must still show when the picture is a notification's thumbnail."""


def boxed_picture(jpeg: bytes, box: Box | None) -> bytes:
    """`box` is in parts of its width and height. Raises `SourceError` for a damaged JPEG."""
    whole = decode_jpeg(jpeg)
    size = shrunk_size(whole.shape[1], whole.shape[0], _LONGEST_PX)
    pixels = resize(whole, size)
    if box:
        thickness = max(max(size) // _SIDE_PER_OUTLINE_PX, 2)
        # Outside the box, so that it hides none of a small object.
        corners = np.reshape(box, (2, 2)) * size + [[-thickness], [thickness]]
        first, last = np.clip(np.rint(corners), 0, np.subtract(size, 1)).astype(int).tolist()
        cv2.rectangle(pixels, first, last, _OUTLINE, thickness)
    return encode_jpeg(pixels)


def trial_picture() -> bytes:
    """For a test message: an outline on grey."""
    return boxed_picture(encode_jpeg(np.full((360, 640, 3), 64, np.uint8)), (0.4, 0.25, 0.6, 0.75))
