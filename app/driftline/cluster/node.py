"""One engine that a head directs. A node that is lost ends, and a new one takes its place."""

import asyncio
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from driftline import __version__
from driftline.camera.batches import prepare_models
from driftline.cluster import configs
from driftline.cluster.backlog import LogTail, ResultBacklog, TraceBacklog
from driftline.cluster.camera_calls import CallOutcome, CameraCalls
from driftline.cluster.lease import Lease
from driftline.cluster.links import Finder, NodeLink, UnreachableError, call
from driftline.cluster.messages import CameraConfig, HostedState, Machine, NodeState, Report, Setup
from driftline.cluster.offloading import Offloader, OffloadingTeacher
from driftline.cluster.pictures import LastJpegs, without_pixels
from driftline.concurrency.tasks import Tasks, in_thread
from driftline.domain.arrays import Image
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError, UserError
from driftline.domain.frames import Frame
from driftline.domain.manifests import DetectorManifest
from driftline.domain.pipeline import Pipeline
from driftline.domain.results import FrameResult
from driftline.domain.status import Advice
from driftline.engine.engine import Engine
from driftline.engine.job import EngineJob
from driftline.engine.running_camera import RunningCamera
from driftline.execution.request_work import Call
from driftline.execution.terms import RequestOptions
from driftline.learning.teacher.process import TeacherReply
from driftline.media.pictures import ArrayPicture, decode_jpeg
from driftline.serving.camera_models import OwnCameraModels
from driftline.storage.folder import default_data_dir
from driftline.storage.store import Store

_STATE_EVERY_S = 0.5
_LEAST_GAP_S = 0.03
"""Between reports, each of which costs about a millisecond. A lone result does not wait."""
_VIDEO_CHUNK_BYTES = 8 << 20


class Node:
    """Its public coroutines are what the head, or another node, may `call`, `open` first.

    One that is given the head's `store` takes no lease.
    """

    def __init__(self, find: Finder, logs: LogTail, store: Store | None = None) -> None:
        self.lease: Lease | None = None
        self.is_closing = False
        self._is_open = False
        self._closing = asyncio.Lock()
        self._heads_store = store
        self._find = find
        self._logs = logs
        self._backlog = ResultBacklog()
        self._traces = TraceBacklog()
        self._jpegs = LastJpegs()
        self._by_pipeline: dict[str, CameraConfig] = {}
        self._epochs: dict[str, int] = {}
        self._videos: dict[str, Path] = {}
        self._offloader = Offloader(self._ask_tutor)
        self._tutor_links: dict[str, NodeLink] = {}
        self._tutored = 0
        self._stated_s = 0.0
        self._reported_s = 0.0
        self._tasks = Tasks()
        self._resources = AsyncExitStack()

    async def open(self, node: str, machine: Machine, setup: Setup) -> None:
        if setup.version != __version__:
            raise ConfigError(
                f"It has Driftline {__version__}, and the head has {setup.version}. "
                "Install the same release on every machine."
            )
        self._setup = setup
        lease = None if self._heads_store else Lease(node, setup.lease_s)
        folder = setup.data_dir if machine.is_local else default_data_dir()
        async with AsyncExitStack() as stack:
            store = self._heads_store
            if lease:
                store = await stack.enter_async_context(
                    lease.joined(folder, setup.database_url, machine.id)
                )
            assert store
            engine = Engine(
                store, setup.options_for(machine, folder), self._read_pipeline, self._traces
            )
            self._engine = await stack.enter_async_context(engine)
            engine.teachers.make = partial(OffloadingTeacher, self._offloader)
            engine.listen(self._on_result)
            own = OwnCameraModels(engine.dispatcher, engine.model_store, engine.running)
            self._calls = CameraCalls(own)
            self._job = await stack.enter_async_context(aclosing(EngineJob(engine)))
            stack.push_async_callback(self._tasks.cancel)
            self.lease = lease
            self._is_open = True
            self._resources = stack.pop_all()

    async def close(self) -> None:
        """Save what the cameras have learned, and give them up."""
        self.is_closing = True
        async with self._closing:
            await self._resources.aclose()

    @property
    def is_healthy(self) -> bool:
        return not self._is_open or self.is_closing or self._engine.dispatcher.is_healthy

    async def setup(self) -> Setup:
        return self._setup

    async def state(self) -> NodeState:
        engine = self._engine
        cameras = {
            name: self._hosted_state(camera)
            for name, camera in engine.running.items()
            if name in self._epochs
        }
        headroom = 1 - engine.admission.utilisation()
        partitions = tuple(engine.partitions())
        counts = self._tutored, self._backlog.dropped, engine.vitals()
        slack = engine.dispatcher.scheduler.slack_share()
        return NodeState(time.monotonic_ns(), cameras, partitions, headroom, *counts, slack)

    async def report(self, cursor: int | None, tutor: str | None) -> Report:
        """Waits for a result that the head wants, or else until its next state is due."""
        self._offloader.appoint(tutor)
        await asyncio.sleep(self._reported_s + _LEAST_GAP_S - time.monotonic())
        due_s = 0.0 if cursor is None else self._stated_s + _STATE_EVERY_S
        with suppress(TimeoutError):
            await asyncio.wait_for(self._backlog.urgent.wait(), due_s - time.monotonic())
        if not self._is_held:
            raise UnreachableError("Its lease ran out.")
        state = None
        if not self._backlog.urgent.is_set() or time.monotonic() >= due_s:
            state = await self.state()
            self._stated_s = time.monotonic()
        self._reported_s = time.monotonic()
        results, cursor = self._backlog.after(cursor)
        rest = self._logs.take(), self._traces.take(), self._backlog.wanted
        return Report(results, cursor, time.monotonic_ns(), state, *rest)

    async def subscribe(self, cameras: frozenset[str | None]) -> None:
        """From now on, report the results of these alone. None stands for all."""
        self._backlog.wanted = cameras

    async def missing_file(self, files: Mapping[str, int | None]) -> str | None:
        return await in_thread(configs.missing_file, files)

    async def advise(self, config: CameraConfig, replacing: str | None) -> Advice:
        self._by_pipeline[config.spec.pipeline] = config
        return await self._engine.advise(config.spec, replacing)

    async def warm(self, pipelines: Sequence[Pipeline]) -> None:
        """Load the models of other nodes' cameras, so that taking one over is quick."""
        for pipeline in pipelines:
            self._tasks.start(self._warm(pipeline), quiet=True)

    async def host(self, config: CameraConfig) -> NodeState:
        """Start a camera, or give it new settings. One that runs as configured is left running."""
        name = config.spec.name
        self._by_pipeline[config.spec.pipeline] = config
        if not await self._engine.adjust(config.spec):
            epoch = await self._claim(config)
            try:
                await self._engine.host(config.spec)
            except Exception:
                await self.drop(name)
                raise
            self._epochs[name] = epoch
        return await self.state()

    async def drop(self, camera: str, is_removed: bool = False) -> NodeState:
        """It is given up behind its last write, so that the next node reads them all."""
        self._epochs.pop(camera, None)
        self._jpegs.forget(camera)
        self._calls.forget(camera)
        if camera in self._engine.running:
            await self._engine.drop(camera)
        if is_removed:
            await self._engine.forget(camera)
        else:
            await self._engine.finish_writes(camera)
        if self.lease:
            await self._engine.disk(self._engine.store.leases.release, camera, self.lease.node)
        return await self.state()

    async def ask_engine(self, method: str, *args: object) -> object:
        """For the parts of `Site` that need no more than to reach the right node."""
        return await getattr(self._engine, method)(*args)

    async def latest_results(self) -> dict[str, tuple[Frame, FrameResult]]:
        latest = await self._engine.latest_results()
        return {name: (without_pixels(frame), result) for name, (frame, result) in latest.items()}

    async def view(self, camera: str, longest_px: int) -> tuple[Frame, FrameResult, bytes] | None:
        """The newest frame with its own result, and its pixels as a JPEG."""
        if not (self._is_held and camera in self._epochs and (seen := self._engine.latest(camera))):
            return None
        frame, result = seen
        return without_pixels(frame), result, await self._jpegs.of(camera, frame, longest_px)

    async def infer(
        self, camera: str, call: Call, options: RequestOptions, sent_ns: int | None
    ) -> CallOutcome:
        return await self._calls.answer(camera, call, options, sent_ns)

    async def push(self, camera: str, jpeg: bytes) -> None:
        self._engine.push(camera, ArrayPicture(await in_thread(decode_jpeg, jpeg)))

    async def teach(
        self, manifest: DetectorManifest, image: Image, side: int | None
    ) -> TeacherReply | None:
        teacher = self._engine.teachers[manifest]
        assert isinstance(teacher, OffloadingTeacher)
        reply = await teacher.ask_for_client(image, side)
        self._tutored += reply is not None
        return reply

    async def prepare(self, batch: Sequence[CameraConfig]) -> NodeState:
        """Like `begin` and `read_video`, for `driftline run`."""
        epochs = {config.spec.name: await self._claim(config) for config in batch}
        await self._job.prepare([config.spec for config in batch])
        self._epochs |= epochs
        return await self.state()

    async def begin(self, filmed: Mapping[str, Path]) -> None:
        """Videos are encoded here, where the frames are. A Ray node keeps them for `read_video`."""
        videos = dict(filmed)
        for camera in () if self._setup.is_local else filmed:
            scratch = tempfile.TemporaryDirectory(dir=self._engine.store.cache_dir)
            videos[camera] = Path(self._resources.enter_context(scratch)) / "video.mp4"
        self._videos |= videos
        await self._job.begin(videos)

    async def read_video(self, camera: str, offset: int) -> bytes:
        """Ends all filming. Empty at the end of the file."""

        def read() -> bytes:
            with self._videos[camera].open("rb") as file:
                file.seek(offset)
                return file.read(_VIDEO_CHUNK_BYTES)

        await self._job.aclose()
        return await in_thread(read) if camera in self._videos and not self._setup.is_local else b""

    @property
    def _is_held(self) -> bool:
        return self._is_open and (self.lease is None or self.lease.is_held)

    def _hosted_state(self, camera: RunningCamera) -> HostedState:
        name = camera.spec.name
        progress = self._job.progress(camera)
        status = replace(progress.status, spec=CameraSpec(name, "", ""))
        progress = replace(progress, status=status)
        return HostedState(self._epochs[name], progress, bool(camera.warning))

    def _on_result(self, frame: Frame, result: FrameResult) -> None:
        if self._is_held and (epoch := self._epochs.get(result.camera)):
            self._backlog.add(epoch, frame, result)

    def _read_pipeline(self, reference: str) -> Pipeline:
        return self._by_pipeline[reference].read_pipeline()

    async def _claim(self, config: CameraConfig) -> int:
        epoch = time.monotonic_ns()  # The engines of one machine share this clock.
        if self.lease:
            leases = self._engine.store.leases
            epoch = await in_thread(leases.claim, config.spec.name, self.lease.node)
        self._by_pipeline[config.spec.pipeline] = config
        return epoch

    async def _warm(self, pipeline: Pipeline) -> None:
        with suppress(UserError):  # A camera that comes to need them will show it.
            await self._engine.model_store.download(pipeline)
            await prepare_models(self._engine.model_store, pipeline)

    async def _ask_tutor(
        self, tutor: str, manifest: DetectorManifest, image: Image, side: int | None
    ) -> TeacherReply | None:
        link = self._tutor_links.get(tutor) or await self._find(tutor)
        if link is None:
            raise UnreachableError("It has ended.")
        self._tutor_links = {tutor: link}
        return await call(link, Node.teach, manifest, image, side)
