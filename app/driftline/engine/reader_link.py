"""A camera's reader, which stays connected while the camera is rebuilt with other settings."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from driftline.domain.cameras import CameraSpec
from driftline.domain.frames import Frame
from driftline.domain.layout import Polygon
from driftline.domain.results import FrameResult, Status
from driftline.engine.options import Options
from driftline.media.feed import Capture
from driftline.media.reader import CameraReader, ReaderState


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
            status = Status.DROPPED if frame.due else Status.SKIPPED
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
