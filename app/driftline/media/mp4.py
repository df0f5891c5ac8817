"""Puts coded pictures into an MP4 that a browser can play and seek in, without encoding them."""

import io
import mmap
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

import av
from av.container import OutputContainer
from av.video.stream import VideoStream

from driftline.media.packets import CodedPicture, StreamFormat

_TICKS_A_S = 90_000
_TICK = Fraction(1, _TICKS_A_S)
_TAGS = {"h264": "avc1", "hevc": "hvc1"}
"""Apple's players take H.265 only as `hvc1`, which is not FFmpeg's default."""
_JUMP_S = 5.0
"""A timestamp this far from what the wall clock suggests belongs to a clock that was reset."""
_STEP_S = 0.04
"""The least time across such a jump, and the time for which a lone picture is shown."""
_INDEX_BYTES = 4096
_INDEX_BYTES_A_PICTURE = 48
"""Room for the index, which must come first: at most one entry in each of its seven tables."""


def write_mp4(pictures: Sequence[CodedPicture], hidden_s: float = 0.0) -> memoryview:
    """They are of equal formats, and begin with a keyframe. Raises `av.FFmpegError`.

    A player decodes the first `hidden_s` and does not show them. Time 0 comes after those.
    """
    pictures = [*_decodable(pictures)]
    shown = _distinct_ticks(showing_times(pictures))
    in_order = sorted(shown)
    zero = max(tick for tick in in_order if tick <= in_order[0] + hidden_s * _TICKS_A_S)
    # A picture is decoded no later than it is shown, and B-frames hold the others back.
    delay = max(turn - tick for turn, tick in zip(in_order, shown, strict=True))
    steps = [later - earlier for earlier, later in pairwise(in_order)]
    steps.append(steps[-1] if steps else round(_STEP_S * _TICKS_A_S))
    room = _INDEX_BYTES + len(pictures[0].format.extradata) + _INDEX_BYTES_A_PICTURE * len(shown)
    # Pages of its own go back to the system at once. The heap would keep a clip's worth for each
    # thread that has written one. Those that are not written to cost nothing.
    most_bytes = 2 * (room + sum(len(picture.data) for picture in pictures))
    file = mmap.mmap(-1, most_bytes, mmap.MAP_PRIVATE)
    with av.open(file, "w", format="mp4", container_options={"moov_size": str(room)}) as mp4:
        stream = _add_stream(mp4, pictures[0].format)
        for picture, tick, turn, step in zip(pictures, shown, in_order, steps, strict=True):
            packet = av.Packet(picture.data)
            packet.stream = stream
            packet.time_base = _TICK
            packet.pts = tick - zero
            packet.dts = turn - delay - zero
            packet.duration = step
            packet.is_keyframe = picture.is_keyframe
            mp4.mux(packet)
    return memoryview(file)[: file.tell()]


def showing_times(pictures: Sequence[CodedPicture]) -> list[float]:
    """Seconds from the first picture's. They run on through reconnections and resets of a clock."""
    reorders = _reorders(pictures)
    times = [0.0]
    offset_s = -pictures[0].stamp_s
    latest_s = 0.0
    latest_at_s = pictures[0].at_s
    for earlier, picture in pairwise(pictures):
        waited_s = max(picture.at_s - latest_at_s, _STEP_S)
        step_s = picture.stamp_s - earlier.stamp_s
        least_s = -_JUMP_S if reorders and not picture.is_keyframe else 0.0
        if picture.format is not earlier.format or not least_s < step_s <= waited_s + _JUMP_S:
            offset_s = latest_s + waited_s - picture.stamp_s
        times.append(picture.stamp_s + offset_s)
        latest_s = max(latest_s, times[-1])
        latest_at_s = max(latest_at_s, picture.at_s)
    return times


def _reorders(pictures: Sequence[CodedPicture]) -> bool:
    """A stream that is never decoded does not say that it has B-frames, but they keep coming."""
    steps_back = sum(later.stamp_s < earlier.stamp_s for earlier, later in pairwise(pictures))
    return pictures[0].format.reorders or steps_back > 2


def _decodable(pictures: Sequence[CodedPicture]) -> Iterator[CodedPicture]:
    """B-frames just after a connection's first keyframe may depend on pictures before it.

    Any other step back is the clock's: FFmpeg gives the first packet of RTSP no time of its own.
    """
    reorders = _reorders(pictures)
    first = pictures[0]
    is_leading = reorders
    for picture in pictures:
        if picture.format is not first.format:
            first = picture
            is_leading = reorders
        is_leading = is_leading and 0 <= first.stamp_s - picture.stamp_s < _JUMP_S
        if not (is_leading and picture.stamp_s < first.stamp_s):
            yield picture


def _distinct_ticks(times_s: Sequence[float]) -> list[int]:
    ticks = [round(time_s * _TICKS_A_S) for time_s in times_s]
    in_order = sorted(range(len(ticks)), key=ticks.__getitem__)
    for earlier, later in pairwise(in_order):
        ticks[later] = max(ticks[later], ticks[earlier] + 1)
    return ticks


def _add_stream(mp4: OutputContainer, known: StreamFormat) -> VideoStream:
    # PyAV lets a header be set without opening an encoder only on a copy of a stream that it read.
    with av.open(io.BytesIO(), "r", format=known.codec) as empty:
        stream = mp4.add_stream_from_template(empty.streams.video[0], opaque=True)
    stream.time_base = _TICK
    codec = stream.codec_context
    codec.extradata = known.extradata
    codec.codec_tag = _TAGS[known.codec]
    codec.width, codec.height = known.size
    if known.pixel_aspect != 1:
        codec.sample_aspect_ratio = Fraction(known.pixel_aspect).limit_denominator(1000)
    if known.turns:
        stream.set_display_rotation(90 * known.turns)
    return stream
