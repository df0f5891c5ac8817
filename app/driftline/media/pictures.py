"""Pictures held as RGB arrays, and JPEG."""

import io
import math
import threading
import warnings
from typing import IO, Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from driftline.domain.arrays import Image
from driftline.domain.errors import SourceError
from driftline.domain.frames import Picture

Size = tuple[int, int]

MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4320
_KEPT_SIZES = 3
SKETCH_CELLS = 24_000
"""At the most. A quarter of it is about as fine as the thumbnail in which motion is sought."""
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "JPEG2000", "PPM", "SUN", "AVIF")
"""Those that OpenCV decodes and Pillow measures. What cannot be measured is never decoded."""
_AS_STORED = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
_NOT_A_PICTURE = "The data is not a picture that can be read. Use a complete JPEG or PNG file."
_TOO_LARGE = "above 8K. Use the camera's sub-stream, or scale the picture down."
_STRAY_PERCENT = 0.1
"""Of the pixels, at each end of the range: a thermal sensor has some that are dead or stuck."""
_NARROW_COUNTS = 2**14
"""A 16-bit picture within this range holds a sensor's raw counts, of 14 bits at the most."""
_LEAST_COUNTS = 64
"""A range is stretched as if it were at least this wide, so that noise alone makes no picture."""

# Pillow only measures here: `check_size` judges the size, and OpenCV the rest.
warnings.filterwarnings("ignore", module=r"PIL\.")


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise SourceError(f"The picture is {width}×{height}, which is {_TOO_LARGE}")


def shown_size(picture: Picture, longest_px: float = math.inf) -> Size:
    """Its size in square pixels, which is its true shape. Shrunk if it is over `longest_px`."""
    width = picture.width * max(picture.pixel_aspect, 1)
    height = picture.height / min(picture.pixel_aspect, 1)
    return shrunk_size(width, height, longest_px)


def shrunk_size(width: float, height: float, longest_px: float) -> Size:
    """The same shape in whole pixels, with neither side over `longest_px`. Never enlarged."""
    scale = min(longest_px / max(width, height), 1)
    return max(round(width * scale), 1), max(round(height * scale), 1)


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
    height, width = plane.shape
    halved: Any = plane
    while height > 1 and width > 1:
        if (height | width) & 1:
            halved = halved[: height & ~1, : width & ~1]
        height //= 2
        width //= 2
        halved = cv2.resize(halved, (width, height), None, 0, 0, cv2.INTER_AREA)
        if height * width <= most_cells:
            break
    return np.asarray(halved)


class CachedPicture:
    """A `Picture` that keeps its last few conversions."""

    is_keyframe = True
    """Whether it was stored whole, and not as a change to another."""

    def __init__(self, width: int, height: int, pixel_aspect: float = 1.0) -> None:
        self.width = width
        self.height = height
        self.pixel_aspect = pixel_aspect
        self._lock = threading.Lock()
        self._converted: dict[Size, Image] = {}

    @property
    def is_converted(self) -> bool:
        """Whether anyone has asked for its pixels."""
        return bool(self._converted)

    def rgb(self, size: Size | None = None) -> Image:
        size = size or (self.width, self.height)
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

    def quantiser(self) -> float:
        """How coarsely it was encoded, on H.264's scale. Infinite if that is not known."""
        return math.inf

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
    read_header(io.BytesIO(data))
    try:
        read = cv2.imdecode(np.frombuffer(data, np.uint8), _AS_STORED)
    except cv2.error:
        read = None
    if read is None:
        raise SourceError(_NOT_A_PICTURE)
    check_size(read.shape[1], read.shape[0])
    to_rgb = cv2.COLOR_GRAY2RGB if read.ndim == 2 else cv2.COLOR_BGR2RGB
    return np.asarray(cv2.cvtColor(to_8_bits(read), to_rgb), np.uint8)


def read_header(file: IO[bytes]) -> PIL.Image.Image:
    """Decodes nothing, since a small file can declare a picture that fills the memory.

    Raises `SourceError` unless it is a picture of at most 8K.
    """
    try:
        header = PIL.Image.open(file, formats=_FORMATS)
    except PIL.Image.DecompressionBombError:
        raise SourceError(f"The picture is far {_TOO_LARGE}") from None
    except Exception:  # Each of Pillow's readers has its own errors for a broken header.
        raise SourceError(_NOT_A_PICTURE) from None
    check_size(*header.size)
    return header


def to_8_bits(pixels: NDArray[Any]) -> Image:
    """Deeper pixels are stretched if they use little of their range, as thermal ones do."""
    if pixels.dtype == np.uint8:
        return pixels
    step = max(math.isqrt(pixels.shape[0] * pixels.shape[1] // SKETCH_CELLS), 1)
    sample = np.nan_to_num(pixels[::step, ::step])
    low, high = np.percentile(sample, (_STRAY_PERCENT, 100 - _STRAY_PERCENT))
    span = high - low
    if pixels.dtype == np.uint16 and span >= _NARROW_COUNTS:
        return np.asarray(pixels >> 8, np.uint8)
    if pixels.dtype.kind != "f":
        span = max(span, _LEAST_COUNTS)
    scale = 255 / span if span else 0
    return np.asarray(cv2.addWeighted(pixels, scale, pixels, 0, -low * scale, dtype=cv2.CV_8U))
