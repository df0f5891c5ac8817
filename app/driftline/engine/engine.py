"""A running site: its cameras, and the scheduler, models and storage that they share."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress

from driftline.adaptation.policies import make_policy
from driftline.camera.batches import prepare_models
from driftline.clips.service import SiteClips
from driftline.concurrency.cpu import usable_cores
from driftline.concurrency.tasks import Tasks, in_thread, uninterrupted
from driftline.config.pipelines import load_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import (
    CapacityError,
    ModelError,
    SourceError,
    UserError,
)
from driftline.domain.frames import Frame, Picture
from driftline.domain.latencies import Latencies
from driftline.domain.listeners import Listener, Listeners
from driftline.domain.pipeline import Pipeline
from driftline.domain.results import FrameResult
from driftline.domain.samples import Answer, Sample
from driftline.domain.status import Advice, CameraStatus, NodeStatus, PartitionStatus
from driftline.domain.stills import Still
from driftline.domain.vitals import SiteVitals
from driftline.engine.admission import Admission
from driftline.engine.answer_router import AnswerRouter
from driftline.engine.camera_builder import CameraBuilder
from driftline.engine.camera_edits import CameraEdits, named
from driftline.engine.camera_status import camera_status
from driftline.engine.detector_status import is_any_strained
from driftline.engine.hosting import Hosting
from driftline.engine.model_edits import ModelEdits
from driftline.engine.options import Options
from driftline.engine.other_load import OtherLoad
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
from driftline.execution.workers import stop_preempting
from driftline.inference.cuda.devices import find_gpus
from driftline.learning.teacher.pool import TeacherPool
from driftline.outputs.traces.records import TraceSink
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.recorder import Recorder
from driftline.storage.store import Store

log = logging.getLogger(__name__)


class Engine(CameraEdits[None], ModelEdits):
    """Implements `Site`. Create it on the event loop, and use it with `async with`.

    `pipelines` reads the pipeline that a camera names, off the event loop.
    `traces` takes its traces in place of the file that `options` names.
    """

    def __init__(
        self,
        store: Store,
        options: Options,
        pipelines: Callable[[str], Pipeline] = load_pipeline,
        traces: TraceSink | None = None,
    ) -> None:
        make_policy(options.policy)
        stop_preempting()
        if options.gpu_memory_mb:
            limit_gpu_memory(find_gpus(), options.gpu_memory_mb)
        self.store = store
        self.options = options
        self.disk = disk = DiskQueue(store.health)
        self._log = SchedulerLog(options.scheduler_log, disk) if options.scheduler_log else None
        cores = options.cores or usable_cores()
        self.dispatcher = dispatcher = Dispatcher(cores, options.learning_share, self._log)
        self.model_store = models = ModelStore(
            store.cache_dir, dispatcher, realtime=options.realtime, siblings=options.siblings
        )
        self.teachers = TeacherPool(models.launcher, dispatcher.leave_cores_free)
        self._clips = SiteClips(store, dispatcher, is_on=options.serving and options.clips)
        self._events = EventLog(store.events, on_raised=self._clips.note)
        self.recorder = Recorder(store.history, disk, self._events.mark)
        self.running: dict[str, RunningCamera] = {}
        cameras = self.running.values()
        other_load = OtherLoad(cores, models.launcher.site_key, options.siblings)
        self._gauge = UsageGauge(dispatcher, self.teachers, cameras, other_load)
        self.admission = Admission(dispatcher, self.model_store, cameras, self._gauge)
        checked = self.admission if options.realtime else None
        self._upkeep = Upkeep(dispatcher, models, self.teachers, cameras, self._gauge, checked)
        self._latencies = Latencies()
        self._listeners = Listeners(self._events.observe, self._count_latency)
        self._tracer = Tracer(options.trace, self.running, traces) if options.trace else None
        if self._tracer:
            dispatcher.observer = self._tracer
            self.listen(self._tracer.frame)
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
        hosting = Hosting(self.running, self._builder, self._events, self._clips, self._let_rest)
        self.adjust = hosting.adjust
        self.host = hosting.host
        self.drop = hosting.drop
        CameraEdits.__init__(self, store.cameras)
        ModelEdits.__init__(self, self.running, hosting.restarting)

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
            await self.dispatcher.drain()  # A pass in progress still needs its detector's process.
            await self.model_store.close()
            await self.teachers.close()
            self.dispatcher.close()
            self.model_store.end_processes()
            if self._tracer:
                await self._tracer.close()
            self.recorder.flush()
            if self._log:
                self._log.close()
            await self.disk.close()
            if not self.options.siblings:  # Whoever has stopped Driftline finds nothing left of it.
                await in_thread(self.model_store.launcher.end_all)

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
        raised = dict(self._events.raised)
        latencies = Latencies.total(self._latencies)
        return SiteVitals(raised, *queued, restarts, self._clips.outcomes, latencies)

    def listen(self, listener: Listener, camera: str | None = None) -> Callable[[], None]:
        return self._listeners.add(listener, camera)

    def latest(self, camera: str) -> tuple[Frame, FrameResult] | None:
        return named(self.running, camera).meter.latest

    async def latest_results(self) -> dict[str, tuple[Frame, FrameResult]]:
        return {name: seen for name, each in self.running.items() if (seen := each.meter.latest)}

    async def view(self, camera: str, longest_px: int) -> tuple[Frame, FrameResult] | None:
        return self.latest(camera)

    async def still(self, camera: str) -> Still | None:
        return await take_still(named(self.running, camera))

    def push(self, camera: str, picture: Picture) -> None:
        if reader := named(self.running, camera).reader:
            reader.push(picture)

    async def advise(self, spec: CameraSpec, replacing: str | None = None) -> Advice:
        pipeline = await self._builder.pipeline_of(spec)
        if spec.paused:
            return Advice(True, "It costs nothing while it is paused.")
        with suppress(ModelError):  # The camera will show it, and keep trying.
            await prepare_models(self.model_store, pipeline)
        return self.admission.advise(spec, pipeline, replacing)

    async def forget(self, camera: str) -> None:
        """For a removed camera that has stopped. Nothing of it is written after this returns,
        so a purge that follows leaves nothing behind."""
        self._latencies.forget(camera)
        self._events.release(camera, forget=True)
        await self.finish_writes(camera)

    async def finish_writes(self, camera: str) -> None:
        """Of a camera that has stopped here."""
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

    def _specs(self) -> dict[str, CameraSpec]:
        return {name: camera.spec for name, camera in self.running.items()}

    async def _admit(self, spec: CameraSpec) -> None:
        advice = await self.advise(spec)
        if not advice.fits:
            raise CapacityError(advice.message)

    async def _apply(self, spec: CameraSpec, place: None) -> None:
        if not await self.adjust(spec):
            await self.host(spec)

    async def _end(self, camera: str) -> None:
        await self.drop(camera)
        await self.forget(camera)

    def _count_latency(self, _frame: Frame, result: FrameResult) -> None:
        self._latencies.observe(result)

    def _let_rest(self) -> None:
        self._tasks.start(self.teachers.rest())

    async def _open(self, spec: CameraSpec, *, tolerant: bool = False) -> RunningCamera:
        camera = self.running[spec.name] = await self._builder.open(spec, tolerant=tolerant)
        return camera
