"""Pictures leave their engine only when a person wants them, as JPEG of the size asked for."""

from dataclasses import dataclass, replace

import numpy as np

from driftline.concurrency.tasks import in_thread
from driftline.domain.arrays import Image
from driftline.domain.frames import Frame, Picture
from driftline.media.pictures import (
    CachedPicture,
    Size,
    decode_jpeg,
    encode_jpeg,
    resize,
    shown_size,
)

_QUALITY = 90


def to_jpeg(picture: Picture, size: Size | None = None) -> bytes:
    """Never enlarged: the other side can do that."""
    is_smaller = size is not None and size[0] * size[1] < picture.width * picture.height
    return encode_jpeg(picture.rgb(size if is_smaller else None), _QUALITY)


def without_pixels(frame: Frame) -> Frame:
    picture = frame.picture
    return replace(frame, picture=Blank(picture.width, picture.height, picture.pixel_aspect))


@dataclass(frozen=True, slots=True)
class Blank:
    """A `Picture` of which only the size is known."""

    width: int
    height: int
    pixel_aspect: float = 1.0

    def rgb(self, size: Size | None = None) -> Image:
        width, height = size or (self.width, self.height)
        return np.zeros((height, width, 3), np.uint8)


class JpegPicture(CachedPicture):
    """It has the size of `like`, which its boxes go by, however small the JPEG is."""

    def __init__(self, like: Picture, jpeg: bytes) -> None:
        super().__init__(like.width, like.height, like.pixel_aspect)
        self._jpeg = jpeg

    def _convert(self, size: Size) -> Image:
        return resize(decode_jpeg(self._jpeg), size)


class LastJpegs:
    """Each camera's, so that a frame is encoded once however many pages show it."""

    def __init__(self) -> None:
        self._made: dict[str, tuple[int, Size, bytes]] = {}

    async def of(self, camera: str, frame: Frame, longest_px: int) -> bytes:
        size = shown_size(frame.picture, longest_px)
        made = self._made.get(camera)
        if made is None or made[:2] != (frame.arrived_ns, size):
            jpeg = await in_thread(to_jpeg, frame.picture, size)
            made = self._made[camera] = frame.arrived_ns, size, jpeg
        return made[2]

    def forget(self, camera: str) -> None:
        self._made.pop(camera, None)
