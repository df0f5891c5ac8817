"""Cameras that run until their sources end, as `driftline run` has them."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from driftline.concurrency.tasks import Tasks, in_thread, uninterrupted
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import UserError
from driftline.domain.frames import Frame
from driftline.domain.listeners import Listener
from driftline.domain.results import FrameResult
from driftline.domain.samples import Answer, Sample
from driftline.domain.status import CameraStatus
from driftline.engine.camera_status import camera_status
from driftline.engine.engine import Engine
from driftline.engine.running_camera import RunningCamera
from driftline.media.annotated import AnnotatedVideo

_OVERTIME_S = 2.0
"""`--duration` ends a camera that gives no frames this long after the others."""


@dataclass(frozen=True, slots=True)
class CameraProgress:
    """How far a camera has come."""

    status: CameraStatus
    total_frames: int | None
    learning_s: float
    ended: bool
    failure: UserError | None
    unfilmed: int
    """Frames that its annotated video lacks."""


class Job(Protocol):
    """On one machine or on several. Called on the event loop only."""

    async def prepare(self, specs: Sequence[CameraSpec]) -> None:
        """Load all that these cameras need, or raise `UserError`."""

    async def begin(self, videos: Mapping[str, Path]) -> None:
        """Start the prepared cameras. `videos` are complete once the job has been closed."""

    async def finished(self) -> None:
        """Wait until every source has ended. Raises what ended one that failed."""

    def progress_reports(self) -> Sequence[CameraProgress]: ...

    def cameras(self) -> Sequence[CameraStatus]: ...

    def listen(self, listener: Listener) -> Callable[[], None]: ...

    async def answer(self, sample_id: int, answer: Answer | None) -> Sample: ...


class EngineJob:
    """Implements `Job` on a running engine. Close it before the engine."""

    def __init__(self, engine: Engine) -> None:
        self.finished = engine.finished
        self.cameras = engine.cameras
        self.listen = engine.listen
        self.answer = engine.answer
        self._engine = engine
        self._options = engine.options
        self._prepared: list[RunningCamera] = []
        self._videos: dict[str, AnnotatedVideo] = {}
        self._stop_filming = engine.listen(self._film)
        self._tasks = Tasks()

    async def prepare(self, specs: Sequence[CameraSpec]) -> None:
        try:
            await self._engine.prepare(specs)
        except* UserError as failures:
            raise failures.exceptions[0] from None
        self._prepared += [self._engine.running[spec.name] for spec in specs]

    async def begin(self, videos: Mapping[str, Path]) -> None:
        for name, path in videos.items():
            self._videos[name] = AnnotatedVideo(path, wait=not self._options.realtime)
        cameras, self._prepared = self._prepared, []
        for camera in cameras:
            camera.begin()
        if duration_s := self._options.duration_s:
            self._tasks.start(_end_silent_ones(cameras, duration_s + _OVERTIME_S))

    def progress_reports(self) -> list[CameraProgress]:
        return [self.progress(camera) for camera in self._engine.running.values()]

    def progress(self, camera: RunningCamera) -> CameraProgress:
        reader = camera.reader
        video = self._videos.get(camera.spec.name)
        return CameraProgress(
            camera_status(camera),
            reader.total_frames if reader and not self._options.duration_s else None,
            camera.learning.spent_s,
            camera.ended.is_set(),
            camera.failure,
            video.dropped if video else 0,
        )

    async def aclose(self) -> None:
        """A Ctrl-C that comes now must not leave a video without its index."""
        self._stop_filming()
        videos = ExitStack()
        for video in self._videos.values():
            videos.callback(video.close)
        await uninterrupted(asyncio.gather(self._tasks.cancel(), in_thread(videos.close)))

    def _film(self, frame: Frame, result: FrameResult) -> None:
        if video := self._videos.get(result.camera):
            video.write(frame, result)


async def _end_silent_ones(cameras: Sequence[RunningCamera], after_s: float) -> None:
    await asyncio.sleep(after_s)
    while not all(camera.ended.is_set() for camera in cameras):
        for camera in cameras:
            camera.end_if_silent()
        await asyncio.sleep(0.5)
