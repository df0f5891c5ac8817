"""A camera's reader, which stays connected while the camera is rebuilt with other settings."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from driftline.domain.cameras import CameraSpec
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult, Status
from driftline.engine.options import Options
from driftline.media.reader import CameraReader, ReaderState


def reads_the_same(a: CameraSpec, b: CameraSpec) -> bool:
    """Whether one reader will do for both."""
    return all(
        (each.source, each.fps, each.layout.privacy, each.paused)
        == (a.source, a.fps, a.layout.privacy, False)
        for each in (a, b)
    )


class ReaderLink:
    """`on_frame` is called on the reader's thread, and `on_state` on the event loop."""

    def __init__(
        self,
        spec: CameraSpec,
        options: Options,
        on_frame: Callable[[Frame], None],
        on_state: Callable[[ReaderState, str | None], None],
    ) -> None:
        self.on_frame = on_frame
        self.on_state = on_state
        self._camera = spec.name
        self._loop = asyncio.get_running_loop()
        self.reader = CameraReader(
            spec.source,
            spec.fps,
            options.realtime,
            lambda frame: self.on_frame(frame),
            self.report,
            loop=options.serving,
            privacy=spec.layout.privacy,
        )

    def report(self, state: ReaderState, message: str | None) -> None:
        self._soon(lambda: self.on_state(state, message))

    def bypass(self, publish: Callable[[Frame, FrameResult, None], None]) -> None:
        """Until `on_frame` is set again, frames are published unanalysed, so the video goes on."""

        def pass_on(frame: Frame) -> None:
            status = Status.DROPPED if frame.due else Status.SKIPPED
            size = frame.picture.width, frame.picture.height
            result = FrameResult(self._camera, frame.index, frame.time_s, status, None, *size)
            self._soon(lambda: publish(frame, result, None))

        self.on_frame = pass_on

    def _soon(self, call: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The event loop has closed.
            self._loop.call_soon_threadsafe(call)
