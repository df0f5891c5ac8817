"""Encodes a clip anew, where a mask must be drawn or a browser could not play the packets."""

import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.codeccontext import VideoCodecContext

from driftline.domain.frames import Picture
from driftline.domain.layout import Polygon
from driftline.media.mp4 import showing_times
from driftline.media.packets import CodedPicture, StreamFormat, format_from
from driftline.media.pictures import Size, shown_size
from driftline.media.privacy import Privacy
from driftline.media.video_picture import Scalers, VideoPicture

MOST_SIDE_PX = 1280
LEAST_STEP_S = 0.06
"""At most 720p and about 15 pictures a second, since this competes with learning for the slack."""

_WORK_S = 0.015
"""A step ends once it has taken this long, so that a frame never waits for much more."""
_TICK = Fraction(1, 1000)
_KEYFRAME_EVERY = 30
_X264 = {
    "preset": "superfast",
    "tune": "zerolatency",  # It holds no picture back, so no step has to flush many.
    "crf": "26",
    "colorspace": "smpte170m",
}


def encode_steps(
    pictures: Sequence[CodedPicture], masks: Sequence[Polygon], hidden_s: float
) -> Generator[None, None, list[CodedPicture]]:
    """For the slack. Gives upright H.264 in square pixels, without the first `hidden_s`."""
    privacy = Privacy(masks)
    encoder: _Encoder | None = None
    next_s = hidden_s
    began_s = time.thread_time()
    for time_s, picture in _decoded(pictures):
        if time_s >= next_s:
            next_s = time_s + LEAST_STEP_S
            encoder = encoder or _Encoder(shown_size(picture, MOST_SIDE_PX))
            encoder.add(privacy.cover(picture), time_s, pictures[0].at_s + time_s)
        if time.thread_time() - began_s >= _WORK_S:
            yield
            began_s = time.thread_time()
    return encoder.pictures if encoder else []


def _decoded(pictures: Sequence[CodedPicture]) -> Iterator[tuple[float, Picture]]:
    """A decoder gives its frames in the order that they are shown, whatever their stamps say."""
    known = pictures[0].format
    decoder = known.decoder()
    scalers = Scalers()
    times = deque(sorted(showing_times(pictures)))
    for coded in (*pictures, None):
        frames = []
        with suppress(av.FFmpegError):  # A damaged packet costs its own picture, not the clip.
            frames = decoder.decode(av.Packet(coded.data) if coded else None)
        for frame in frames[: len(times)]:
            yield times.popleft(), VideoPicture(frame, scalers, known.pixel_aspect, known.turns)


class _Encoder:
    def __init__(self, size: Size) -> None:
        self.pictures: list[CodedPicture] = []
        # 4:2:0, which every player takes, needs even sides.
        self._size = max(size[0] // 2 * 2, 2), max(size[1] // 2 * 2, 2)
        self._format = StreamFormat("h264", b"")
        codec = av.CodecContext.create("libx264", "w")
        assert isinstance(codec, VideoCodecContext)
        codec.width, codec.height = self._size
        codec.pix_fmt = "yuv420p"
        codec.time_base = _TICK
        codec.framerate = Fraction(15)
        codec.gop_size = _KEYFRAME_EVERY
        codec.thread_count = 1
        codec.options = dict(_X264)
        self._codec = codec

    def add(self, picture: Picture, time_s: float, at_s: float) -> None:
        planes = cv2.cvtColor(picture.rgb(self._size), cv2.COLOR_RGB2YUV_I420)
        frame = av.VideoFrame.from_ndarray(np.asarray(planes, np.uint8), format="yuv420p")
        frame.pts = round(time_s / _TICK)
        frame.time_base = _TICK
        for packet in self._codec.encode(frame):
            data = bytes(packet)
            if packet.is_keyframe:
                self._format = format_from(data, self._format)
            self.pictures.append(CodedPicture(data, self._format, packet.is_keyframe, time_s, at_s))
