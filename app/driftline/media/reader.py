"""One supervised thread for each camera: it connects, reads, paces and reconnects."""

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from driftline.domain.errors import SourceError
from driftline.domain.frames import Frame, Picture
from driftline.domain.layout import Polygon
from driftline.media.failures import unexpected
from driftline.media.feed import Capture, Feed
from driftline.media.frame_maker import FrameMaker
from driftline.media.http.feed import HttpFeed
from driftline.media.patience import Patience
from driftline.media.privacy import Privacy
from driftline.media.retries import RETRY_S, Retries
from driftline.media.rtsp.feed import RtspFeed
from driftline.media.sample.feed import SampleFeed
from driftline.media.shedding import Shedding
from driftline.media.sources import Source, SourceKind, parse_source
from driftline.media.stills import FolderFeed, Mailbox, PushedFeed
from driftline.media.supervised_thread import STUCK_S, SupervisedThread
from driftline.media.timing import Timeline
from driftline.media.video import VideoFeed

_STOP_WAIT_S = 0.25


class ReaderState(StrEnum):
    CONNECTING = "connecting"
    STREAMING = "streaming"
    OFFLINE = "offline"
    """Comes with the cause. The reader keeps trying, and stays offline until a frame comes."""
    ENDED = "ended"
    """The last call. Comes with a message if the source was truncated or could not be read."""


def open_feed(source: Source, fps: float, stopping: threading.Event, mailbox: Mailbox) -> Feed:
    if source.sample:
        return SampleFeed(source.sample, fps)
    if source.kind is SourceKind.FOLDER:
        return FolderFeed(Path(source.location), fps)
    if source.kind is SourceKind.BROWSER:
        return PushedFeed(mailbox)
    if source.kind is SourceKind.HTTP:
        return HttpFeed(source, fps, stopping)
    return VideoFeed(source, fps, stopping)


class CameraReader:
    """Reads one source on its own thread, where its callbacks run.

    `on_frame` gets every decoded frame, with `due` set on `fps` of them a second. It may block:
    a recording then waits, and a live source drops what has piled up. `on_state` gets each change
    of state, with a message that holds no secret. `on_capture` follows `on_frame`, with the packets
    that gave the frame, which no privacy mask covers.

    `realtime` paces files, folders and the sample camera by the clock; otherwise they are read as
    fast as `on_frame` returns. `loop` starts a finite source again at its end. Without it, a
    camera that has refused its login from the start ends too. `fps` may be changed while the
    reader runs; a folder or a snapshot address keeps its pace until reopened.
    `patience` says how much work on a live stream may be put off, which at first is none.
    """

    def __init__(
        self,
        source: str,
        fps: float,
        realtime: bool,
        on_frame: Callable[[Frame], None],
        on_state: Callable[[ReaderState, str | None], None],
        loop: bool = False,
        retry_s: tuple[float, float] = RETRY_S,
        privacy: Sequence[Polygon] = (),
        on_capture: Callable[[Capture, Frame], None] | None = None,
    ) -> None:
        self.fps = fps
        self.patience = Patience()
        self.shedding = Shedding()
        self._text = source
        self._source = parse_source(source)
        self._realtime = realtime
        self._on_frame = on_frame
        self._on_state = on_state
        self._on_capture = on_capture
        self._loop = loop
        self._retry_s = retry_s
        self._maker = FrameMaker(privacy)
        self._stopping = threading.Event()
        self._thread = SupervisedThread(self._supervise, "camera-reader")
        self._mailbox = Mailbox()
        self._timeline = Timeline()
        self._feed: Feed | None = None
        self._state: tuple[ReaderState, str | None] | None = None
        self._lost_before = 0
        self._started_ns = 0
        self._zero_ns: int | None = None  # When a paced source's time was 0.

    @property
    def measured_fps(self) -> float | None:
        """The source's own rate, from the times of its last frames and never from its header."""
        return self._maker.meter.fps

    @property
    def total_frames(self) -> int | None:
        """The frames in one pass over a finite source, once it is open and if it says."""
        return self._feed.total_frames if self._feed else None

    @property
    def lost_frames(self) -> int:
        """Frames that gave no picture: before a keyframe, undecodable, or dropped to catch up."""
        current = self._feed.lost_frames if self._feed else 0
        return self._lost_before + current + self._mailbox.overwritten

    @property
    def restarts(self) -> int:
        """How often its thread was stuck, and was replaced."""
        return self._thread.restarts

    def start(self) -> None:
        self._started_ns = time.monotonic_ns()
        self._thread.start()

    def stop(self, wait_s: float = _STOP_WAIT_S) -> None:
        """Make no further callback, and wait at most `wait_s` for the thread to end.

        FFmpeg cannot be woken from a blocked open or read. A thread that is in one closes its
        connection when that times out, and does not keep the process alive.
        """
        self._stopping.set()
        self._mailbox.close()
        self._thread.join(wait_s)

    def revive(self, stuck_s: float = STUCK_S) -> None:
        """Call about once a second, from any other thread. Replaces a thread that is stuck."""
        if self._loop or not self._source.finite:  # A recording would start over.
            self._thread.revive(stuck_s + 1 / self.fps, self.lost_frames, self._give_up)

    def set_privacy(self, polygons: Sequence[Polygon]) -> int:
        """For any thread. Returns the index of the last frame that may have the old masks."""
        self._maker.privacy = Privacy(polygons)
        return self._maker.index

    def push(self, picture: Picture) -> None:
        """Hand a `browser` source its next picture, from any thread. Never blocks."""
        if self._source.kind is not SourceKind.BROWSER:
            raise SourceError("Only a camera whose source is `browser` takes pushed pictures.")
        self._mailbox.put(picture)

    def _give_up(self) -> None:
        self._report(ReaderState.OFFLINE, "Reading is stuck. Check the camera, or the file's disk.")
        self._zero_ns = None
        self._maker.meter.restart()

    def _supervise(self) -> None:
        if self._state is None:
            self._report(ReaderState.CONNECTING, None)
        retries = Retries(self._retry_s)
        while not self._stopping.is_set():
            began_s = time.monotonic()
            index = self._maker.index
            feed = self._next_feed()
            failure = self._attempt(feed)
            if feed.ends and not self._loop and (failure is None or self._source.finite):
                self._report(ReaderState.ENDED, str(failure) if failure else feed.warning)
                return
            if feed.ends and failure is None:
                continue
            streamed_s = time.monotonic() - began_s if self._maker.index > index else None
            wait_s = retries.after(failure, streamed_s)
            message = str(failure or "The camera ended the stream.")
            if retries.is_hopeless and not self._loop:
                self._report(ReaderState.ENDED, message)
                return
            self._report(ReaderState.OFFLINE, message + retries.notice)
            self._zero_ns = None
            self._maker.meter.restart()
            if self._source.kind is not SourceKind.BROWSER:
                self._stopping.wait(wait_s)

    def _next_feed(self) -> Feed:
        if self._source.kind is SourceKind.FILE and Path(self._source.location).is_dir():
            self._source = parse_source(self._text)  # A folder that was missing at first.
        self._lost_before += self._feed.lost_frames if self._feed else 0
        is_suspect = isinstance(self._feed, RtspFeed) and self._feed.suspects_reader
        needs_ffmpeg = is_suspect or os.environ.get("DRIFTLINE_RTSP_FFMPEG") == "1"
        if self._source.location.startswith("rtsp://") and not needs_ffmpeg:
            self._feed = RtspFeed(self._source, self.fps, self._stopping)
        else:
            self._feed = open_feed(self._source, self.fps, self._stopping, self._mailbox)
        self._timeline.restart()
        return self._feed

    def _attempt(self, feed: Feed) -> SourceError | None:
        """Read until the feed ends. Returns why, if it failed."""
        try:
            self._read(feed)
        except SourceError as error:
            return error
        except Exception as error:  # One camera's fault must not end its supervision.
            return unexpected("A camera's reader", error)
        return None

    def _read(self, feed: Feed) -> None:
        maker = self._maker
        step_s = math.inf
        last_s = None
        made: list[tuple[Capture, Frame]] = []
        cpu_ns = None  # The first frame's time goes into opening the source.
        with closing(feed.captures()) as captures:
            for read in self._thread.watching(captures):
                self._report(ReaderState.STREAMING, None)
                time_s, arrived_ns = self._place(read, feed)
                is_stale = read.backlog and cpu_ns is not None
                due = maker.is_due(feed, time_s, self.fps, is_stale=is_stale)
                if read.decoded is None and read.picture.is_keyframe:
                    self.shedding.note_keyframe(time_s)
                is_shed = due and read.decoded is not None and self.shedding.sheds(time_s)
                due &= not is_shed
                capture: Capture | None = read
                if due and read.decoded:
                    capture = next(self._thread.watching(read.decoded), None)
                if capture:
                    frame = maker.make(capture, time_s, arrived_ns, due, cpu_ns)
                    made.append((capture, replace(frame, is_shed=True) if is_shed else frame))
                if not feed.has_more:
                    self._hand_over(made, feed)
                    made.clear()
                if self._zero_ns is not None:
                    # A camera's frame cannot be decoded before it is due, so a paced one is not.
                    step_s = min(step_s, feed.step_s, time_s - last_s if last_s else math.inf)
                    last_s = time_s
                    self._wait_until(arrived_ns + int(step_s * 1e9))
                if self._stopping.is_set():
                    return
                cpu_ns = time.thread_time_ns()

    def _hand_over(self, made: list[tuple[Capture, Frame]], feed: Feed) -> None:
        """All the frames first, so that whoever waits for them is woken only once."""
        for count, (_, frame) in enumerate(made):
            if self._stopping.is_set():
                del made[count:]
                break
            self._on_frame(frame)
        for capture, frame in made:
            if self._on_capture:
                self._on_capture(capture, frame)
            if frame.due:
                self.patience.note(capture.picture, frame.scene)
        feed.defer_s = self.patience.defer_s(self.fps, self.measured_fps)
        feed.gather_s = self.patience.gather_s(self.fps, self.measured_fps)
        if self.shedding.share:
            feed.defer_s = self.patience.deadline_s

    def _place(self, capture: Capture, feed: Feed) -> tuple[float, int]:
        """The capture's time and its arrival. Waits until a paced capture is due."""
        if capture.arrived_ns is not None:
            wall_s = max(capture.arrived_ns - self._started_ns, 0) / 1e9
            return self._timeline.live(capture.stamp_s, wall_s), capture.arrived_ns
        time_s = self._timeline.recorded(capture.stamp_s, feed.step_s, feed.has_true_gaps)
        if self._timeline.gap_s:
            self._maker.meter.restart()
            if self._zero_ns is not None:
                self._zero_ns -= int(self._timeline.gap_s * 1e9)  # It is counted, not sat out.
        now_ns = time.monotonic_ns()
        offset_ns = int(time_s * 1e9)
        if not self._realtime and not feed.segmented:
            return time_s, now_ns
        if self._zero_ns is None:
            self._zero_ns = now_ns - offset_ns
        elif feed.segmented and feed.fetched_ns > self._zero_ns + offset_ns:
            self._zero_ns = feed.fetched_ns - offset_ns  # Its segment came late.
        self._wait_until(self._zero_ns + offset_ns)
        return time_s, self._zero_ns + offset_ns

    def _wait_until(self, due_ns: int) -> None:
        if (wait_ns := due_ns - time.monotonic_ns()) > 0:
            self._stopping.wait(wait_ns / 1e9)

    def _report(self, state: ReaderState, message: str | None) -> None:
        if (state, message) != self._state and not self._stopping.is_set():
            self._state = (state, message)
            self._on_state(state, message)
