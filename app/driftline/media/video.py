"""Pictures from whatever FFmpeg has opened: a recording, a live stream or a local camera."""

import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from itertools import zip_longest
from typing import NamedTuple

import av
from av import Packet, VideoFrame
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream

from driftline.domain.errors import SourceError
from driftline.media import opening
from driftline.media.decoding import Decoder
from driftline.media.failures import explain, label
from driftline.media.feed import Capture, Feed
from driftline.media.hardware import accelerated
from driftline.media.lazy_decoding import LazyDecoder
from driftline.media.packets import KEPT_CODECS
from driftline.media.sources import Source, SourceKind
from driftline.media.timing import GAP_S, Backlog
from driftline.media.video_picture import Scalers, VideoPicture, pixel_aspect_of

# These carry no time, and FFmpeg numbers their frames as if they came at 25 a second.
_UNTIMED_FORMATS = frozenset({"mpjpeg", "mjpeg", "h264", "hevc", "image2"})
_SILENT = "ended the stream before it sent a picture. Check the camera."
_UNREADABLE = "holds no picture that can be decoded. Check that it plays in a video player."
_BLIND = "sends video that cannot be decoded. Check its codec, and the network."
_MOST_BLIND = 600
"""Packets in a row that give no picture. Twice the longest wait for a keyframe."""


class Arrival(NamedTuple):
    packet: "Packet[VideoStream]"
    waited_s: float
    read_s: float
    is_followed: bool = False
    """The next was gathered with it, and is at hand."""


class VideoFeed(Feed):
    def __init__(self, source: Source, fps: float, stopping: threading.Event) -> None:
        self._source = source
        self._fps = fps
        self._stopping = stopping
        self._scalers = Scalers()
        self._stamped = True
        self._timeout_s = opening.READ_TIMEOUT_S
        self._unshown: deque[Packet[VideoStream]] = deque(maxlen=_MOST_BLIND)
        """The packets that go with the next capture."""
        self._last: Capture | None = None
        """The latest that was decoded."""
        self._pixel_aspect = 1.0
        self.ends = source.kind is SourceKind.FILE

    def captures(self) -> Generator[Capture, None, None]:
        with opening.open_container(self._source) as container:
            yield from self._play(container)

    def packets(self) -> Generator["Packet[VideoStream]", None, None]:
        """Like `captures`, for a live stream that is not to be decoded."""
        with self._open_live() as container:
            stream = opening.video_stream(container, self._source)
            for packet, *_ in self._packets(container, stream):
                yield packet

    def _open_live(self) -> AbstractContextManager[InputContainer]:
        return opening.open_container(self._source)

    def _expect_packet(self) -> None:
        """The wait for the next packet begins. For a feed that fetches FFmpeg's input itself."""

    def _may_have_waited(self) -> bool:
        """False if the packet was at hand, so that only a busy machine can have delayed it."""
        return True

    def _input_failure(self) -> SourceError | None:
        """Why such a feed could fetch no more, which to FFmpeg looks like the end."""
        return None

    def _play(self, container: InputContainer) -> Iterator[Capture]:
        stream = opening.video_stream(container, self._source)
        self._describe(container, stream)
        if self.ends or self.segmented:
            yield from self._recording(container, stream)
        else:
            yield from self._live(stream, self._packets(container, stream))
        if self._last is None and not self._stopping.is_set():
            is_camera = self._source.kind in (SourceKind.RTSP, SourceKind.RTMP)
            raise SourceError(f"{label(self._source)} {_SILENT if is_camera else _UNREADABLE}")

    def _describe(self, container: InputContainer, stream: VideoStream) -> None:
        """Fill in what the header says."""
        name = container.format.name
        self.codec = stream.codec_context.name
        self._stamped = name not in _UNTIMED_FORMATS and not name.endswith("_pipe")
        self.has_true_gaps = self.ends and Flags.ts_discont not in Flags(container.format.flags)
        # A raw stream's only true rate is the one in its codec's header.
        rate = stream.guessed_rate if self._stamped else stream.codec_context.framerate
        if rate and 0.01 <= rate <= 240:
            self.step_s = float(1 / rate)
        if self.ends:
            seconds = (container.duration or 0) / av.time_base
            self.total_frames = stream.frames or round(seconds / self.step_s) or None

    def _recording(self, container: InputContainer, stream: VideoStream) -> Iterator[Capture]:
        decoder = Decoder(stream)
        count = 0
        end_s = 0.0
        cut = False
        try:
            for packet, waited_s, *_ in self._packets(container, stream):
                if waited_s > self.step_s:
                    self.fetched_ns = time.monotonic_ns()
                count = count + 1
                cut = packet.is_corrupt
                stamp_s = _seconds(packet.pts, stream) or 0.0
                if count > 1 and stamp_s - end_s > GAP_S and not self.has_true_gaps:
                    self.warning = (
                        f"The timestamps of {label(self._source)} jump by {stamp_s - end_s:.0f} s "
                        f"after {count - 1} frames, and `time` leaves that out. In this format, "
                        "a gap cannot be told from a clock that was reset."
                    )
                end_s = max(end_s, stamp_s)
                self._keep(packet)
                yield from self._captures(decoder, decoder.decode(packet))
        except SourceError:
            if self._source.kind is not SourceKind.FILE or count == 0:
                raise
            cut = True
        yield from self._captures(decoder, decoder.decode(None))
        if self.ends and (cut or self._ends_early(container, stream, count, end_s)):
            self.warning = (
                f"{label(self._source)} is truncated: it breaks off after {count} frames. "
                "Copy it again to get the rest."
            )

    def _ends_early(
        self, container: InputContainer, stream: VideoStream, count: int, end_s: float
    ) -> bool:
        if stream.frames and count >= stream.frames:
            return False
        declared_s = _seconds(stream.duration, stream)
        if declared_s is None and len(container.streams) == 1:  # Sound may outlast the picture.
            declared_s = (container.duration or 0) / av.time_base
        return self._stamped and end_s + max(3 * self.step_s, 0.5) < (declared_s or 0)

    def _live(self, stream: VideoStream, arrivals: Iterator[Arrival]) -> Iterator[Capture]:
        decoder = Decoder(stream, accelerated(stream.codec_context))
        lazy = LazyDecoder(decoder)
        backlog = Backlog(time.monotonic())
        blind = 0
        self._unshown.clear()
        ready: list[Capture] = []
        for packet, waited_s, read_s, is_followed in arrivals:
            ticks = packet.pts if packet.dts is None else packet.dts
            stamp_s = decoder.seconds(ticks) if self._stamped else None
            arrived_ns = int(backlog.arrival(stamp_s, waited_s, read_s) * 1e9)
            self._keep(packet)
            if backlog.overrun:
                lazy.discard()
                self._count_losses(decoder)
            elif not lazy.put(packet, self.defer_s):
                captures = self._captures(decoder, lazy.decode(), arrived_ns, backlog.starting)
                if (blind := 0 if captures else blind + 1) > _MOST_BLIND:
                    raise SourceError(f"{label(self._source)} {_BLIND}")
                ready += captures
            elif (ticks := lazy.pass_over()) is not None:
                ready.append(self._undecoded(decoder, lazy, ticks, arrived_ns, backlog.starting))
            # Each step is cheaper for the second picture if it directly follows the first.
            if ready and (not is_followed or ready[-1].decoded):
                for capture, following in zip_longest(ready, ready[1:]):
                    self.has_more = following is not None
                    yield capture
                ready.clear()
        yield from self._captures(decoder, lazy.flush(), time.monotonic_ns())

    def _undecoded(
        self, decoder: Decoder, lazy: LazyDecoder, ticks: int, arrived_ns: int, backlog: bool
    ) -> Capture:
        def decode() -> Iterator[Capture]:
            self._unshown.extend(packets or ())
            yield from self._captures(decoder, lazy.decode_passed(), arrived_ns, backlog)

        last = self._last
        assert last is not None
        stamp_s = decoder.seconds(ticks) if self._stamped else None
        packets = self._take_packets()
        return Capture(
            last.picture, stamp_s, arrived_ns, last.damaged, backlog, None, packets, decode()
        )

    def _silent(self) -> SourceError:
        return SourceError(
            f"{label(self._source)} sent no video for {self._timeout_s:.0f} s. "
            "Check the camera and the network."
        )

    def _packets(self, container: InputContainer, stream: VideoStream) -> Iterator[Arrival]:
        silent = self._silent()
        failure = None
        self._expect_packet()
        began_s = time.monotonic()
        cpu_s = time.thread_time()
        try:
            # Every stream is read, or sound that goes on would hide a picture that has stopped.
            for packet in container.demux():
                if self._stopping.is_set():
                    return
                read_s = time.monotonic()
                took_s = read_s - began_s
                if took_s >= self._timeout_s and self._source.address:
                    raise silent
                if packet.stream is stream and packet.size:
                    idle_s = took_s - (time.thread_time() - cpu_s)
                    waited_s = idle_s if self._may_have_waited() else 0.0
                    yield Arrival(packet, waited_s, read_s)  # type: ignore[arg-type]
                    self._expect_packet()
                    began_s = time.monotonic()
                    cpu_s = time.thread_time()
        except av.error.ExitError:
            failure = silent
        except av.FFmpegError as error:
            failure = explain(self._source, error)
        if failure := self._input_failure() or failure:
            raise silent if time.monotonic() - began_s >= self._timeout_s else failure

    def _captures(
        self,
        decoder: Decoder,
        frames: list[tuple[VideoFrame, bool]],
        arrived_ns: int | None = None,
        backlog: bool = False,
    ) -> list[Capture]:
        self._count_losses(decoder)
        captures = []
        for frame, damaged in frames:
            if frame.key_frame or self._last is None:
                self._pixel_aspect = pixel_aspect_of(decoder.stream)
            stamp_s = decoder.seconds(frame.pts) if self._stamped else None
            picture = VideoPicture(frame, self._scalers, self._pixel_aspect)
            packets = self._take_packets()
            self._last = Capture(picture, stamp_s, arrived_ns, damaged, backlog, packets=packets)
            captures.append(self._last)
        return captures

    def _count_losses(self, decoder: Decoder) -> None:
        self.lost_frames += decoder.lost_frames
        decoder.lost_frames = 0

    def _take_packets(self) -> "Sequence[Packet[VideoStream]] | None":
        packets = tuple(self._unshown) if self.codec in KEPT_CODECS else None
        self._unshown.clear()
        return packets

    def _keep(self, packet: "Packet[VideoStream]") -> None:
        if self.codec in KEPT_CODECS:
            self._unshown.append(packet)


def check_video(source: Source) -> None:
    """Raise `SourceError` unless the file gives at least one picture."""
    with closing(VideoFeed(source, 1.0, threading.Event()).captures()) as captures:
        next(captures)


def _seconds(ticks: int | None, stream: VideoStream) -> float | None:
    return None if ticks is None or not stream.time_base else ticks * float(stream.time_base)
