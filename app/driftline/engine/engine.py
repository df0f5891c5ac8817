"""A running site: its cameras, and the scheduler, models and storage that they share."""

from __future__ import annotations

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from driftline.adaptation.policies import make_policy
from driftline.camera.batches import prepare_models
from driftline.clips.service import SiteClips
from driftline.concurrency.cpu import usable_cores
from driftline.concurrency.tasks import Tasks, in_thread, uninterrupted
from driftline.config.names import quoted
from driftline.config.pipelines import load_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import (
    CapacityError,
    ConfigError,
    ConflictError,
    ModelError,
    NotFoundError,
    SourceError,
    UserError,
)
from driftline.domain.frames import Frame, Picture
from driftline.domain.listeners import Listener, Listeners
from driftline.domain.pipeline import Pipeline
from driftline.domain.results import FrameResult
from driftline.domain.samples import Answer, Sample
from driftline.domain.status import Advice, CameraStatus, ModelStatus, NodeStatus, PartitionStatus
from driftline.domain.stills import Still
from driftline.domain.vitals import SiteVitals
from driftline.engine import roster
from driftline.engine.admission import Admission, is_same_work, needs_admission
from driftline.engine.answer_router import AnswerRouter
from driftline.engine.camera_builder import CameraBuilder
from driftline.engine.camera_status import camera_status, model_statuses
from driftline.engine.changes import analyses_the_same, reads_the_same
from driftline.engine.detector_status import is_any_strained
from driftline.engine.options import Options
from driftline.engine.running_camera import RunningCamera
from driftline.engine.stills import take_still
from driftline.engine.tracing import Tracer
from driftline.engine.upkeep import Upkeep
from driftline.engine.usage import UsageGauge
from driftline.events.log import EventLog
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.gpu_memory import limit_gpu_memory
from driftline.execution.model_store import ModelStore
from driftline.execution.scheduler_log import SchedulerLog
from driftline.inference.cuda.devices import find_gpus
from driftline.learning.learner import Learner
from driftline.learning.teacher.pool import TeacherPool
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.recorder import Recorder
from driftline.storage.store import Store

log = logging.getLogger(__name__)


class Engine:
    """Implements `Site`. Create it on the event loop, and use it with `async with`.

    `pipelines` reads the pipeline that a camera names, off the event loop.
    """

    def __init__(
        self, store: Store, options: Options, pipelines: Callable[[str], Pipeline] = load_pipeline
    ) -> None:
        make_policy(options.policy)
        if options.gpu_memory_mb:
            limit_gpu_memory(find_gpus(), options.gpu_memory_mb)
        self.store = store
        self.options = options
        self.disk = disk = DiskQueue(store.health)
        self._log = SchedulerLog(options.scheduler_log, disk) if options.scheduler_log else None
        cores = options.cores or usable_cores()
        self.dispatcher = dispatcher = Dispatcher(cores, options.learning_share, self._log)
        self.model_store = ModelStore(store.cache_dir, dispatcher, realtime=options.realtime)
        self.teachers = TeacherPool(store.cache_dir, dispatcher.leave_cores_free)
        self._clips = SiteClips(store, dispatcher, is_on=options.serving and options.clips)
        self._events = EventLog(store.events, on_raised=self._clips.note)
        self.recorder = Recorder(store.history, disk, self._events.mark)
        self.running: dict[str, RunningCamera] = {}
        cameras = self.running.values()
        self._gauge = UsageGauge(dispatcher, self.teachers, cameras)
        self.admission = Admission(dispatcher, self.model_store, cameras, self._gauge)
        checked = self.admission if options.realtime else None
        self._upkeep = Upkeep(dispatcher, self.teachers, cameras, self._gauge, checked)
        self._listeners = Listeners(self._events.observe)
        self._tracer = Tracer(options.trace, self.running) if options.trace else None
        if self._tracer:
            dispatcher.observer = self._tracer
            self.listen(self._tracer.frame)
        self._changing = asyncio.Lock()
        self._restarting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._answers = AnswerRouter(self.running, store, disk)
        self._builder = CameraBuilder(
            options,
            pipelines,
            store,
            disk,
            dispatcher,
            self.model_store,
            self.teachers,
            self.recorder,
            self.admission,
            self._events,
            self._clips,
            self._answers,
            self._listeners.publish,
        )
        self._tasks = Tasks()

    async def __aenter__(self) -> Engine:
        # A file that ends in `driftline run` is no camera gone offline.
        self._events.start(self.running.values() if self.options.serving else ())
        self._tasks.start(self.recorder.keep_writing())
        self._tasks.start(self._upkeep.run())
        self._tasks.start(self._clips.keep_cutting(lambda: is_any_strained(self.running.values())))
        return self

    async def __aexit__(self, *_: object) -> None:
        await uninterrupted(self._close())

    async def _close(self) -> None:
        try:
            await self._tasks.cancel()
            await asyncio.gather(*(camera.stop() for camera in self.running.values()))
        finally:
            await self._events.close()
            await self._clips.close()
            await self.model_store.close()
            await self.teachers.close()
            self.dispatcher.close()
            if self._tracer:
                await self._tracer.close()
            self.recorder.flush()
            if self._log:
                self._log.close()
            await self.disk.close()

    async def enlist(self, specs: Sequence[CameraSpec] = ()) -> None:
        """Add these to the stored cameras, and start them all. Admission only warns of them.

        Raises `ModelError` if a model that one of `specs` needs cannot be downloaded.
        """
        for spec in specs:
            await self.model_store.download(await self._builder.pipeline_of(spec))
        for spec in specs:
            await self.disk(self.store.cameras.save, spec)
        for spec in await self.disk(self.store.cameras.list):
            (await self._open(spec, tolerant=True)).start_soon()

    async def prepare(self, specs: Sequence[CameraSpec]) -> None:
        """Make cameras ready to `begin`, with the teacher loaded before a recording starts."""
        cameras = [await self._open(spec) for spec in specs]
        async with asyncio.TaskGroup() as group:
            for camera in cameras:
                group.create_task(camera.prepare(wait_for_teacher=True))

    async def finished(self) -> None:
        """Wait until every camera's source has ended. Raises what ended one that failed.

        A source that fails is raised last, since the others can go on without it.
        """

        async def end_of(camera: RunningCamera) -> UserError | None:
            await camera.ended.wait()
            if camera.failure and not isinstance(camera.failure, SourceError):
                raise camera.failure
            return camera.failure

        for failure in await asyncio.gather(*map(end_of, self.running.values())):
            if failure:
                raise failure

    def cameras(self) -> list[CameraStatus]:
        return [camera_status(camera) for camera in self.running.values()]

    def partitions(self) -> list[PartitionStatus]:
        return self._gauge.partitions()

    def nodes(self) -> list[NodeStatus]:
        return []

    def vitals(self) -> SiteVitals:
        writer = self._events.writer
        queued = writer.waiting, writer.dropped, writer.snapshots_dropped
        restarts = self._upkeep.restarts()
        return SiteVitals(dict(self._events.raised), *queued, restarts, self._clips.outcomes)

    def listen(self, listener: Listener) -> Callable[[], None]:
        return self._listeners.add(listener)

    def latest(self, camera: str) -> tuple[Frame, FrameResult] | None:
        return self._camera(camera).meter.latest

    async def still(self, camera: str) -> Still | None:
        return await take_still(self._camera(camera))

    def push(self, camera: str, picture: Picture) -> None:
        if reader := self._camera(camera).reader:
            reader.push(picture)

    async def advise(self, spec: CameraSpec, replacing: str | None = None) -> Advice:
        pipeline = await self._builder.pipeline_of(spec)
        if spec.paused:
            return Advice(True, "It costs nothing while it is paused.")
        with suppress(ModelError):  # The camera will show it, and keep trying.
            await prepare_models(self.model_store, pipeline)
        return self.admission.advise(spec, pipeline, replacing)

    async def add_camera(self, spec: CameraSpec) -> None:
        async with self._changing:
            if spec.name in self.running:
                raise ConflictError(
                    f"There is already a camera named {quoted(spec.name)}. Choose another name."
                )
            spec = replace(spec, source=roster.seeded(spec.source, self._specs))
            spec = await self.disk(self.store.cameras.with_kept_drawings, spec)
            await self._admit(spec)
            await self.disk(self.store.cameras.save, spec)
            (await self._open(spec)).start_soon()

    async def update_camera(self, spec: CameraSpec, renamed: Mapping[str, str] = {}) -> None:
        async with self._changing:
            was = self._camera(spec.name).spec
            spec = replace(spec, source=roster.seeded(spec.source, self._specs))
            if needs_admission(spec, was):
                await self._admit(spec)
            await self.disk(self.store.cameras.save, spec, renamed)
            if not await self.adjust(spec):
                await self.host(spec)

    async def remove_camera(self, camera: str) -> None:
        async with self._changing:
            self._camera(camera)
            await self.disk(self.store.cameras.remove, camera)
            await self.drop(camera)
            await self.forget(camera)

    async def adjust(self, spec: CameraSpec) -> bool:
        """Give a camera new settings as it runs. False if it would have to start again for them."""
        async with self._restarting[spec.name]:
            camera = self.running.get(spec.name)
            if camera is None or not analyses_the_same(spec, camera.spec):
                return False
            if not await self._builder.is_current(camera):
                return False
            # To start again is also how a person tries a camera that is offline.
            if camera.reader is None or not camera.is_streaming:
                return False
            camera.adjust(spec)
            self._events.adjust(spec)
            await self._clips.follow(spec)
            return True

    async def host(self, spec: CameraSpec) -> None:
        """Start a stored camera, or start it again with new settings, whatever admission says."""
        async with self._restarting[spec.name]:
            old = self.running.get(spec.name)
            reads_on = old is not None and old.is_streaming and reads_the_same(spec, old.spec)
            if old:
                await (old.stand_by(spec) if reads_on else old.stop())
                if spec.layout.privacy != old.spec.layout.privacy:
                    # They may show what is now to be hidden.
                    old.meter.latest = old.meter.detected = None
            try:
                camera = await self._builder.open(spec, tolerant=True, reads_on=reads_on)
                self.running[spec.name] = camera
                if old and is_same_work(spec, old.spec):
                    camera.meter = old.meter
                if old and not camera.failure:
                    camera.take_over(old)
            finally:
                if old:
                    await old.disconnect()
            camera.start_soon()
        if spec.paused:
            self._tasks.start(self.teachers.rest())

    async def drop(self, camera: str) -> None:
        """Stop a camera, and leave it in the store."""
        await self.running.pop(self._camera(camera).spec.name).stop()
        self._events.release(camera)
        await self._clips.release(camera)
        self._tasks.start(self.teachers.rest())

    async def forget(self, camera: str) -> None:
        """For a removed camera that has stopped. Nothing of it is written after this returns,
        so a purge that follows leaves nothing behind."""
        self._events.release(camera, forget=True)
        await self._events.writer.wait_until_stored(camera)
        self.recorder.flush()
        await self.disk(lambda: None)  # A call has its turn after the writes that are waiting.

    async def answer(self, sample_id: int, answer: Answer | None) -> Sample:
        # Not through the engine's own queue of writes, since a person is waiting.
        sample = await in_thread(self.store.samples.answer, sample_id, answer)
        await self.learn_from([sample])
        return sample

    async def learn_from(self, samples: Sequence[Sample]) -> None:
        await self._answers.deliver(samples)

    async def add_class(self, camera: str, stage: str, name: str) -> None:
        async with self._editing(camera, stage) as learner:
            if stage not in self._camera(camera).learning.classifiers:
                raise ConfigError(
                    f"{quoted(stage)} finds the objects that its pipeline lists. "
                    "Add the class to a classify stage."
                )
            await learner.versions.add_class(name)

    async def models(self) -> list[ModelStatus]:
        return [m for camera in list(self.running.values()) for m in await model_statuses(camera)]

    async def serve_version(self, camera: str, stage: str, number: int) -> None:
        async with self._editing(camera, stage) as learner:
            await learner.versions.choose(number)

    async def reject_version(self, camera: str, stage: str, number: int) -> None:
        async with self._editing(camera, stage) as learner:
            await learner.versions.reject(number)

    async def pin(self, camera: str, stage: str, pinned: bool) -> None:
        async with self._editing(camera, stage) as learner:
            await self._camera(camera).learning.pin(learner, pinned)

    async def export_onnx(self, camera: str, stage: str, number: int) -> bytes:
        learner = self._learner(camera, stage)
        return await learner.export_onnx(await learner.versions.get(number))

    async def _admit(self, spec: CameraSpec) -> None:
        advice = await self.advise(spec)
        if not advice.fits:
            raise CapacityError(advice.message)

    async def _open(self, spec: CameraSpec, *, tolerant: bool = False) -> RunningCamera:
        camera = self.running[spec.name] = await self._builder.open(spec, tolerant=tolerant)
        return camera

    @property
    def _specs(self) -> list[CameraSpec]:
        return [camera.spec for camera in self.running.values()]

    def _camera(self, name: str) -> RunningCamera:
        if name not in self.running:
            raise NotFoundError(
                f"There is no camera named {quoted(name)}. See the list of cameras."
            )
        return self.running[name]

    def _learner(self, camera: str, stage: str) -> Learner[Any]:
        for learner in self._camera(camera).learning.learners:
            if learner.name == stage:
                return learner
        raise NotFoundError(f"Camera {quoted(camera)} has no stage named {quoted(stage)}.")

    @asynccontextmanager
    async def _editing(self, camera: str, stage: str) -> AsyncIterator[Learner[Any]]:
        """A restart reads the store once, so it would miss an edit made to the camera it ends."""
        self._camera(camera)
        async with self._restarting[camera]:
            yield self._learner(camera, stage)
