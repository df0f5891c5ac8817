"""A camera's reader, which stays connected while the camera is rebuilt with other settings."""

import asyncio
import math
from collections.abc import Callable, Sequence
from contextlib import suppress

from driftline.camera.graph import FrameWork
from driftline.domain.cameras import CameraSpec
from driftline.domain.frames import Frame
from driftline.domain.layout import Polygon
from driftline.domain.results import FrameResult, Status
from driftline.engine.options import Options
from driftline.media.feed import Capture
from driftline.media.reader import CameraReader, ReaderState

_ON_TIME_S = 60.0
"""After a missed deadline, no frame is kept waiting for this long."""


class ReaderLink:
    """`on_frame` is called on the reader's thread, and `on_state` on the event loop."""

    def __init__(
        self,
        spec: CameraSpec,
        options: Options,
        on_frame: Callable[[Frame], None],
        on_state: Callable[[ReaderState, str | None], None],
        on_capture: Callable[[Capture, Frame], None] | None,
    ) -> None:
        self.on_frame = on_frame
        self.on_state = on_state
        self._camera = spec.name
        self._unmasked_index = -1
        """Frames up to this one may show what the present privacy masks hide."""
        self._is_serving = options.serving
        self._missed_s = -math.inf
        self._loop = asyncio.get_running_loop()
        self.reader = CameraReader(
            spec.source,
            spec.fps,
            options.realtime,
            self._receive,
            self.report,
            loop=options.serving,
            privacy=spec.layout.privacy,
            on_capture=on_capture,
        )
        self.follow(spec)

    def follow(self, spec: CameraSpec) -> None:
        """Call before its frames are analysed under these settings."""
        self.reader.fps = spec.fps
        # A run may write every frame's picture to a video.
        self.reader.patience.deadline_s = spec.slo_ms / 1000 if self._is_serving else 0.0
        self.reader.patience.is_quick = False

    def note(self, result: FrameResult, work: FrameWork | None) -> None:
        """For each frame that was due. Only a camera that its student serves alone, and in time,
        has time to spare."""
        if has_missed := result.status in (Status.LATE, Status.DROPPED):
            self._missed_s = result.time_s
            self.reader.patience.is_quick = False
        if work is None:  # The last result stood.
            self.reader.shedding.note_result(has_missed=False, has_queued=False)
            return
        is_on_time = result.time_s - self._missed_s > _ON_TIME_S
        is_students = work.is_trusted and not work.guidance.is_direct
        self.reader.patience.is_quick = is_students and is_on_time
        # A camera that depends on the teacher misses frames for its passes, and can spare none.
        self.reader.shedding.note_result(
            has_missed=has_missed and work.is_trusted,
            has_queued=(result.latency_ms or 0) / 1000 > self.reader.patience.deadline_s / 2,
        )

    def set_privacy(self, polygons: Sequence[Polygon]) -> None:
        """Follow it with `bypass`. No frame is then handed on that these masks do not cover."""
        self._unmasked_index = self.reader.set_privacy(polygons)

    def report(self, state: ReaderState, message: str | None) -> None:
        self._soon(lambda: self.on_state(state, message))

    def bypass(self, publish: Callable[[Frame, FrameResult, None], None]) -> None:
        """Until `on_frame` is set again, frames are published unanalysed, so the video goes on."""

        def pass_on(frame: Frame) -> None:
            if frame.index <= self._unmasked_index:
                return
            status = Status.DROPPED if frame.due or frame.is_shed else Status.SKIPPED
            size = frame.picture.width, frame.picture.height
            result = FrameResult(self._camera, frame.index, frame.time_s, status, None, *size)
            publish(frame, result, None)

        self.on_frame = lambda frame: self._soon(lambda: pass_on(frame))

    def _receive(self, frame: Frame) -> None:
        on_frame = self.on_frame  # Read first, since the masks change before it does.
        if frame.index > self._unmasked_index:
            on_frame(frame)

    def _soon(self, call: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The event loop has closed.
            self._loop.call_soon_threadsafe(call)
