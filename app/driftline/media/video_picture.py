"""A decoded video frame as a picture: it stays YUV until someone asks for RGB."""

import math
import statistics
import threading

import numpy as np
from av import VideoFrame
from av.sidedata.encparams import VideoEncParams, VideoEncParamsType
from av.sidedata.sidedata import SideDataContainer
from av.video.plane import VideoPlane
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from driftline.domain.arrays import Image
from driftline.media.pictures import (
    SKETCH_CELLS,
    CachedPicture,
    Size,
    resize,
    sketch_plane,
    to_8_bits,
)

DECODER_OPTIONS = {"export_side_data": "venc_params"}
"""With these, an H.264 frame knows its quantiser."""

_SAMPLED_BLOCKS = 5
_MOST_STRETCH = 4
"""No camera's pixels are further from square, so a flag beyond this is a mistake."""
_KEPT_SCALERS = 4
_FULL_RANGE = 2
_PLANAR = frozenset({"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p"})
_RAW_COUNTS = ("gray16", "ya16", "rgb48", "rgba64")
"""The formats of 16-bit PNG and TIFF files and of thermal video, which may need stretching."""


class Scalers:
    """One stream's swscale contexts, by output size. Each takes time to build."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[Size, VideoReformatter] = {}

    def to_rgb(self, frame: VideoFrame, size: Size) -> Image:
        with self._lock:
            scaler = self._idle.pop(size, None) or VideoReformatter()
        scaled = scaler.reformat(frame, *size, "rgb24", interpolation="AREA", threads=1)
        with self._lock:
            self._idle[size] = scaler
            if len(self._idle) > _KEPT_SCALERS:
                del self._idle[next(iter(self._idle))]
        return np.asarray(scaled.to_ndarray(), np.uint8)


class VideoPicture(CachedPicture):
    """An upright `Picture` over a frame of any pixel format, range and rotation."""

    def __init__(
        self,
        frame: VideoFrame,
        scalers: Scalers | None = None,
        pixel_aspect: float = 1.0,
        turns: int | None = None,
    ) -> None:
        """`turns` is for a frame that was decoded apart from the file that says how to turn it."""
        self._frame = frame
        self._scalers = scalers or Scalers()
        self.turns = round(frame.rotation / 90) % 4 if turns is None else turns
        upright_aspect = 1 / pixel_aspect if self.turns % 2 else pixel_aspect
        super().__init__(*self.turned((frame.width, frame.height)), upright_aspect)
        self.is_keyframe = bool(frame.key_frame)
        self._planes: list[Image] | None = None

    @property
    def pixel_format(self) -> str:
        return self._frame.format.name

    def brightness(self) -> Image:
        if self._frame.format.name in _PLANAR:
            return _plane(self._frame, 0)
        return self.rgb((128, 96))[..., 1]

    def luma(self) -> tuple[Image, float, float] | None:
        """The decoder's own grey picture, if it is upright, with its levels of black and white."""
        frame = self._frame
        if self.turns or frame.format.name not in _PLANAR:
            return None
        is_full = frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj")
        return (_plane(frame, 0), 0, 255) if is_full else (_plane(frame, 0), 16, 235)

    def quantiser(self) -> float:
        # `frame.side_data` would tie the frame into a cycle, and keep it until a collection.
        coding = SideDataContainer(self._frame).get("VIDEO_ENC_PARAMS")  # type: ignore[call-arg]
        if not isinstance(coding, VideoEncParams) or coding.codec_type != VideoEncParamsType.H264:
            return math.inf
        step = coding.nb_blocks / (_SAMPLED_BLOCKS + math.sqrt(2))  # Not all in one column.
        blocks = (coding.block_params(int(step * (n + 1))) for n in range(_SAMPLED_BLOCKS))
        return coding.qp + statistics.median(block.delta_qp for block in blocks)

    def sketch(self, plane: int) -> Image:
        if self._planes is None:  # PyAV builds all of them anew each time that one is asked for.
            is_planar = self._frame.format.name in _PLANAR
            self._planes = [_pixels(each) for each in self._frame.planes] if is_planar else []
        if not self._planes:
            return super().sketch(plane)
        return sketch_plane(self._planes[plane], SKETCH_CELLS // (3 if plane else 1))

    def turned(self, size: Size) -> Size:
        return (size[1], size[0]) if self.turns % 2 else size

    def _convert(self, size: Size) -> Image:
        frame = self._frame
        size = self.turned(size)
        if frame.format.name in _PLANAR and size[0] * size[1] < frame.width * frame.height:
            frame = _shrink(frame, size)
        if frame.format.name.startswith(_RAW_COUNTS):
            pixels = resize(_stretched(frame), size)
        else:
            pixels = self._scalers.to_rgb(frame, size)
        return np.ascontiguousarray(np.rot90(pixels, self.turns))


def pixel_aspect_of(stream: VideoStream) -> float:
    """The container's flag, as players take it, or else the one in the video itself."""
    flag = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio
    return float(flag) if flag and 1 / _MOST_STRETCH <= flag <= _MOST_STRETCH else 1.0


def _stretched(frame: VideoFrame) -> Image:
    return to_8_bits(VideoReformatter().reformat(frame, format="rgb48le", threads=1).to_ndarray())


def _shrink(frame: VideoFrame, size: Size) -> VideoFrame:
    """OpenCV shrinks planes in a fraction of swscale's time; swscale knows every colour space."""
    small = VideoFrame(*size, frame.format.name)
    small.colorspace = frame.colorspace
    small.color_range = frame.color_range
    for index in range(3):
        plane = _plane(small, index)
        plane[:] = resize(_plane(frame, index), (plane.shape[1], plane.shape[0]))
    return small


def _plane(frame: VideoFrame, index: int) -> Image:
    return _pixels(frame.planes[index])


def _pixels(plane: VideoPlane) -> Image:
    shape = plane.height, plane.width
    return np.ndarray(shape, np.uint8, memoryview(plane), 0, (plane.line_size, 1))
