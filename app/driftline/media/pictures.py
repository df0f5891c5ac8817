"""Pictures held as RGB arrays, and JPEG."""

import math
import threading

import cv2
import numpy as np

from driftline.domain.arrays import Image
from driftline.domain.errors import SourceError

Size = tuple[int, int]

MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4320
_KEPT_SIZES = 3
SKETCH_CELLS = 24_000
"""At the most. A quarter of it is about as fine as the thumbnail in which motion is sought."""


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise SourceError(
            f"The picture is {width}×{height}, which is above 8K. "
            "Use the camera's sub-stream, or scale the video down."
        )


def resize(pixels: Image, size: Size) -> Image:
    """Scale without aliasing.

    OpenCV's area filter is fast only at a ratio of exactly two. So halve while that is possible,
    and leave a ratio below two, where it skips no pixel, to the bilinear filter.
    """
    while True:
        height, width = pixels.shape[:2]
        if (width, height) == size:
            return pixels
        half = (max(size[0], (width + 1) // 2), max(size[1], (height + 1) // 2))
        pixels = np.asarray(cv2.resize(pixels, half, interpolation=cv2.INTER_LINEAR), np.uint8)


def sketch_plane(plane: Image, most_cells: int = SKETCH_CELLS) -> Image:
    """Halved until it is small, and at least once, so that noise is averaged out."""
    while min(plane.shape) > 1:
        height, width = plane.shape[0] // 2, plane.shape[1] // 2
        even = plane[: 2 * height, : 2 * width]
        plane = np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        if plane.size <= most_cells:
            break
    return plane


class CachedPicture:
    """A `Picture` that keeps its last few conversions."""

    def __init__(self, width: int, height: int) -> None:
        self._size = (width, height)
        self._lock = threading.Lock()
        self._converted: dict[Size, Image] = {}

    @property
    def width(self) -> int:
        return self._size[0]

    @property
    def height(self) -> int:
        return self._size[1]

    def rgb(self, size: Size | None = None) -> Image:
        size = size or self._size
        with self._lock:
            pixels = self._converted.get(size)
            if pixels is None:
                if len(self._converted) == _KEPT_SIZES:
                    del self._converted[next(iter(self._converted))]
                pixels = self._converted[size] = self._convert(size)
            return pixels

    def brightness(self) -> Image:
        """One full-size channel that follows brightness, without a conversion where possible."""
        return self.rgb()[..., 1]

    def sketch(self, plane: int) -> Image:
        """Brightness (0) or a colour difference (1, 2), tiny. Enough to show motion."""
        scale = min(math.sqrt(4 * SKETCH_CELLS / (self.width * self.height)), 1)
        rgb = self.rgb((max(int(self.width * scale), 1), max(int(self.height * scale), 1)))
        values = cv2.extractChannel(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb), plane)
        return sketch_plane(np.asarray(values, np.uint8))

    def _convert(self, size: Size) -> Image:
        raise NotImplementedError


class ArrayPicture(CachedPicture):
    """A `Picture` over a height × width × 3 RGB array, which must not change afterwards."""

    def __init__(self, rgb: Image) -> None:
        if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8:
            raise ValueError("a picture needs a height × width × 3 array of uint8")
        super().__init__(rgb.shape[1], rgb.shape[0])
        self._pixels = np.ascontiguousarray(rgb)

    def _convert(self, size: Size) -> Image:
        return resize(self._pixels, size)


def encode_jpeg(rgb: Image, quality: int = 85) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def decode_jpeg(data: bytes) -> Image:
    """Decode a JPEG, or a PNG or another common format, upright. Raises `SourceError`."""
    if size := _declared_size(data):
        check_size(*size)  # A small file can declare a picture that fills the memory.
    try:
        bgr = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        bgr = None
    if bgr is None:
        raise SourceError("The data is not a picture. Use a complete JPEG or PNG file.")
    check_size(bgr.shape[1], bgr.shape[0])
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)


def _declared_size(data: bytes) -> Size | None:
    if data.startswith(b"\x89PNG"):
        return int.from_bytes(data[16:20]), int.from_bytes(data[20:24])
    at = 2
    while data.startswith(b"\xff\xd8") and at + 9 <= len(data) and data[at] == 0xFF:
        marker = data[at + 1]
        if 0xC0 <= marker <= 0xCF and marker not in (0xC4, 0xC8, 0xCC):  # Start of frame.
            return int.from_bytes(data[at + 7 : at + 9]), int.from_bytes(data[at + 5 : at + 7])
        at += 1 if marker == 0xFF else 2 + int.from_bytes(data[at + 2 : at + 4])
    return None
