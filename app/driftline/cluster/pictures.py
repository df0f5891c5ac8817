"""Pictures cross the network only when a person wants them, as JPEG of the size asked for."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftline.domain.arrays import Image
from driftline.domain.frames import Picture
from driftline.media.pictures import CachedPicture, Size, decode_jpeg, encode_jpeg, resize

_QUALITY = 90
_PATIENCE_S = 3.0


def to_jpeg(picture: Picture, size: Size | None = None) -> bytes:
    """Never enlarged: the other side can do that."""
    is_smaller = size is not None and size[0] * size[1] < picture.width * picture.height
    return encode_jpeg(picture.rgb(size if is_smaller else None), _QUALITY)


@dataclass(frozen=True, slots=True)
class Blank:
    """A `Picture` of which only the size is known."""

    width: int
    height: int
    pixel_aspect: float = 1.0

    def rgb(self, size: Size | None = None) -> Image:
        width, height = size or (self.width, self.height)
        return np.zeros((height, width, 3), np.uint8)


class RemotePicture(CachedPicture):
    """Create it on the event loop, and call `rgb` off it. Blank if its node does not answer."""

    def __init__(
        self, like: Picture, fetch: Callable[[Size], Coroutine[Any, Any, bytes | None]]
    ) -> None:
        super().__init__(like.width, like.height, like.pixel_aspect)
        self._like = like
        self._fetch = fetch
        self._loop = asyncio.get_running_loop()

    def _convert(self, size: Size) -> Image:
        fetching = asyncio.run_coroutine_threadsafe(self._fetch(size), self._loop)
        try:
            jpeg = fetching.result(_PATIENCE_S)
        except TimeoutError:
            fetching.cancel()
            jpeg = None
        return resize(decode_jpeg(jpeg), size) if jpeg else self._like.rgb(size)
