"""Packets in, frames out, with an account of what was lost or damaged on the way."""

from collections import deque

import av
from av import Packet, VideoFrame
from av.video.codeccontext import VideoCodecContext
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from driftline.media.pictures import check_size

# Some streams refresh gradually and mark no keyframe at all.
_MAX_KEYFRAME_WAIT = 300
_MOST_FAILURES = 3
"""In a row, before a hardware decoder makes way for software."""


class _ShowingTimes:
    """When each frame is shown, where a container gives only the order of decoding.

    AVI, ASF and a copy of a raw stream stamp packets 0, 1, 2, though B-frames make the decoder
    put them out in another order. The stamps are then right, but belong to the frames in turn.
    """

    def __init__(self, stream: VideoStream) -> None:
        # These store no showing time at all, and FFmpeg's guess is the next packet's stamp.
        self._is_guessed = stream.container.format.name in ("avi", "asf")
        self._waiting: deque[int] = deque()
        self._last: int | None = None
        self._in_turn = True

    def note(self, packet: "Packet[VideoStream]") -> None:
        ticks = packet.dts if self._is_guessed or packet.pts is None else packet.pts
        if ticks is None or not self._in_turn:
            return
        self._in_turn = self._last is None or ticks >= self._last
        self._last = ticks
        self._waiting.append(ticks)

    def restamp(self, frames: list[VideoFrame], held: int) -> None:
        """`held` is the most frames that the decoder keeps back. Any more gave no picture."""
        while len(self._waiting) > len(frames) + held:
            self._waiting.popleft()
        for frame in frames:
            if self.restamps(held) and self._waiting:
                frame.pts = self._waiting.popleft()

    def restamps(self, held: int) -> bool:
        return self._in_turn and bool(held or self._is_guessed)

    def forget(self) -> None:
        self._waiting.clear()


class Decoder:
    """Starts at a keyframe, and calls every frame damaged from a loss until a clean keyframe."""

    def __init__(self, stream: VideoStream, hardware: VideoCodecContext | None = None) -> None:
        self.stream = stream
        self._software = stream.codec_context
        self._codec = hardware or self._software
        self._failures = 0
        self._planar = VideoReformatter()
        self._tick_s = float(stream.time_base or 0)
        self._times = _ShowingTimes(stream)
        self._keyframe_wait = _MAX_KEYFRAME_WAIT
        self._after_corrupt = False
        self._damaged = False
        self._clean_keyframe = False
        self.lost_frames = 0

    @property
    def held(self) -> int:
        """How many frames it keeps back, to put them in the order in which they are shown."""
        return self._codec.reorder_depth

    @property
    def keeps_stamps(self) -> bool:
        """Whether each frame has the timestamp of its own packet."""
        return not self._times.restamps(self.held)

    def discard(self) -> None:
        """A packet is left out, so those up to the next keyframe cannot be decoded either."""
        self.lost_frames += 1
        if not self._keyframe_wait:
            self._codec.flush_buffers()
            self._times.forget()
        self._keyframe_wait = _MAX_KEYFRAME_WAIT

    def decode(self, packet: "Packet[VideoStream] | None") -> list[tuple[VideoFrame, bool]]:
        """The frames that this packet completes, and whether each is damaged. None flushes."""
        if packet is not None and not self._accept(packet):
            self.lost_frames += 1
            return []
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            self.lost_frames += packet is not None
            self._damaged = True
            self._clean_keyframe = False
            self._failures += 1
            if self._codec is not self._software and self._failures >= _MOST_FAILURES:
                self._codec = self._software
                self._keyframe_wait = _MAX_KEYFRAME_WAIT
            return []
        self._failures = 0
        if packet is not None:
            self._times.note(packet)
        self._times.restamp(frames, self.held)
        return [(self._in_planes(frame), self._is_damaged(frame)) for frame in frames]

    def seconds(self, ticks: int | None) -> float | None:
        """A timestamp of its stream. A flushed frame does not know its own time base."""
        return None if ticks is None else ticks * self._tick_s

    def _in_planes(self, frame: VideoFrame) -> VideoFrame:
        """Devices interleave the colours, and all the quick paths want them apart."""
        if frame.format.name != "nv12":
            return frame
        return self._planar.reformat(frame, format="yuv420p", threads=1)

    def _accept(self, packet: "Packet[VideoStream]") -> bool:
        # FFmpeg's parser runs one packet behind, so its flag may be meant for the next one.
        suspect = packet.is_corrupt or self._after_corrupt
        self._after_corrupt = packet.is_corrupt
        if suspect:
            self._damaged = True
            self._clean_keyframe = False
        elif packet.is_keyframe:
            self._clean_keyframe = True
        self._keyframe_wait = 0 if packet.is_keyframe else max(self._keyframe_wait - 1, 0)
        return not self._keyframe_wait

    def _is_damaged(self, frame: VideoFrame) -> bool:
        check_size(frame.width, frame.height)
        if frame.is_corrupt:
            self._damaged = True
        elif frame.key_frame and self._clean_keyframe:
            self._damaged = False
        return self._damaged
