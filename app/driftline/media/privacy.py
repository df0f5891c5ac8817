"""Blacks out the private parts of a camera's pictures, before anything else can see them."""

from collections.abc import Sequence

import cv2
import numpy as np

from driftline.analytics.masks import Masks
from driftline.domain.arrays import Image
from driftline.domain.frames import Picture
from driftline.domain.layout import Polygon
from driftline.media.pictures import ArrayPicture, CachedPicture, Size, decode_jpeg, encode_jpeg

_BLEED_PX = 3
"""A picture is scaled before it is masked, which carries colour this far over an edge."""


class Privacy:
    """One camera's privacy masks."""

    def __init__(self, polygons: Sequence[Polygon]) -> None:
        self._masks = Masks(polygons, _BLEED_PX)

    def cover(self, picture: Picture) -> Picture:
        """Costs nothing until someone asks for pixels."""
        return _MaskedPicture(picture, self._masks) if self._masks else picture

    def cover_jpeg(self, jpeg: bytes) -> bytes:
        if not self._masks:
            return jpeg
        return encode_jpeg(self.cover(ArrayPicture(decode_jpeg(jpeg))).rgb())


class _MaskedPicture(CachedPicture):
    def __init__(self, picture: Picture, masks: Masks) -> None:
        super().__init__(picture.width, picture.height, picture.pixel_aspect)
        self._picture = picture
        self._masks = masks

    def _convert(self, size: Size) -> Image:
        pixels = self._picture.rgb(size)
        shown = np.zeros(pixels.shape, np.uint8)
        cv2.copyTo(pixels, (~self._masks.pixels(size)).view(np.uint8), shown)
        return shown
