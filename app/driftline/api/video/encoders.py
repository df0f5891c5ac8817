"""Turn pictures into what a viewer's transport carries. Each call blocks."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

import av
import cv2
import numpy as np
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType

from driftline.domain.arrays import Image
from driftline.media.pictures import encode_jpeg

TICK = Fraction(1, 90_000)
"""RTP's clock for video."""
# aiortc does not pass on a viewer's request for a keyframe, so loss heals at this pace.
_KEYFRAME_EVERY_S = 2.0


@dataclass(frozen=True, slots=True)
class Chunk:
    """One encoded picture."""

    data: bytes
    time_s: float
    stands_alone: bool


class Encoder(Protocol):
    def encode(self, pixels: Image, time_s: float, standing_alone: bool) -> Chunk: ...


class JpegEncoder:
    def encode(self, pixels: Image, time_s: float, standing_alone: bool) -> Chunk:
        return Chunk(encode_jpeg(pixels, 80), time_s, True)


class H264Encoder:
    """x264 `ultrafast` on one thread, with no frame held back."""

    def __init__(self) -> None:
        self._codec: VideoCodecContext | None = None
        self._keyframe_at_s = 0.0

    def encode(self, pixels: Image, time_s: float, standing_alone: bool) -> Chunk:
        height, width = pixels.shape[:2]
        if self._codec is None or (self._codec.width, self._codec.height) != (width, height):
            self._codec = _open_x264(width, height)
        planes = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        frame.pts = round(time_s / TICK)
        frame.time_base = TICK
        if standing_alone or time_s - self._keyframe_at_s >= _KEYFRAME_EVERY_S:
            frame.pict_type = PictureType.I
            self._keyframe_at_s = time_s
        packets = self._codec.encode(frame)
        return Chunk(b"".join(map(bytes, packets)), time_s, any(p.is_keyframe for p in packets))


def _open_x264(width: int, height: int) -> VideoCodecContext:
    codec = av.CodecContext.create("libx264", "w")
    assert isinstance(codec, VideoCodecContext)
    codec.width = width
    codec.height = height
    codec.pix_fmt = "yuv420p"
    codec.time_base = TICK
    codec.framerate = Fraction(30)
    codec.thread_count = 1
    codec.options = {
        "preset": "ultrafast",
        "tune": "zerolatency",
        "profile": "baseline",
        "crf": "27",
        "forced-idr": "1",
        "colorspace": "smpte170m",
    }
    return codec
