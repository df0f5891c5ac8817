"""Puts one camera together from its settings and from what the site's cameras share."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from driftline.adaptation.policies import make_policy
from driftline.analytics.masks import Masks
from driftline.camera.foreground import Foreground
from driftline.camera.graph import CameraGraph
from driftline.camera.inbox import Inbox
from driftline.clips.service import SiteClips
from driftline.concurrency.cpu import usable_cores
from driftline.concurrency.tasks import in_thread
from driftline.config.camera_pipeline import camera_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError
from driftline.domain.listeners import Listener
from driftline.domain.pipeline import Pipeline
from driftline.engine.admission import Admission
from driftline.engine.answer_router import AnswerRouter
from driftline.engine.options import Options
from driftline.engine.running_camera import RunningCamera
from driftline.events.log import EventLog
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.loaded_detector import MOST_CALLERS
from driftline.execution.memory_budget import MemoryBudget
from driftline.execution.model_store import ModelStore
from driftline.learning.renaming import rename_in_version
from driftline.learning.teacher.pool import TeacherPool
from driftline.learning.timeline import CameraTimeline
from driftline.learning.wiring import build_learning
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.foreground import ForegroundBudget
from driftline.scheduling.specs import CORES
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.recorder import Recorder
from driftline.storage.store import Store
from driftline.storage.version_renames import apply_renames, has_renames


@dataclass(eq=False)
class CameraBuilder:
    _options: Options
    _read_pipeline: Callable[[str], Pipeline]
    _store: Store
    _disk: DiskQueue
    _dispatcher: Dispatcher
    _models: ModelStore
    _teachers: TeacherPool
    _recorder: Recorder
    _admission: Admission
    _events: EventLog
    _clips: SiteClips
    _answers: AnswerRouter
    _on_result: Listener

    def __post_init__(self) -> None:
        cores = self._options.cores or usable_cores()
        self._memory = MemoryBudget(self._options.memory_mb * 10**6)
        # A GPU's partition runs one pass at a time.
        self._budgets: dict[str, ForegroundBudget] = defaultdict(partial(ForegroundBudget, 1))
        self._budgets[CORES] = ForegroundBudget(min(cores, MOST_CALLERS))
        self._lenders: set[str] = set()

    async def pipeline_of(self, spec: CameraSpec) -> Pipeline:
        return await in_thread(lambda: camera_pipeline(spec, self._read_pipeline(spec.pipeline)))

    async def is_current(self, camera: RunningCamera) -> bool:
        """Whether its pipeline file and the names of its classes are still as it was built with."""
        try:
            pipeline = await self.pipeline_of(camera.spec)
        except ConfigError:
            return False
        is_renamed = await in_thread(has_renames, self._store, camera.spec.name)
        return pipeline == camera.pipeline and not is_renamed

    async def open(
        self, spec: CameraSpec, *, tolerant: bool = False, reads_on: bool = False
    ) -> RunningCamera:
        """With `tolerant`, a camera whose pipeline file has broken is listed with that error.

        `reads_on` says that it will take over the reader of its last start.
        """
        failure = None
        try:
            pipeline = await self.pipeline_of(spec)
        except ConfigError as error:
            if not tolerant:
                raise
            pipeline = Pipeline(spec.pipeline, None, ())
            failure = error
        await self._clips.follow(spec)
        await self._events.open(spec, reads_on=reads_on)
        await self._disk(apply_renames, self._store, spec.name, rename_in_version)
        camera = self._build(spec, pipeline)
        await camera.learning.open(pipeline.name)
        if failure:
            camera.give_up(failure)
        return camera

    def _build(self, spec: CameraSpec, pipeline: Pipeline) -> RunningCamera:
        realtime = self._options.realtime
        inbox = Inbox()
        ignored = Masks(spec.layout.ignore)
        graph = CameraGraph(pipeline, spec.regions, self._models.compiler, inbox, ignored)
        detect = pipeline.detect
        teacher = None
        if detect and detect.has_teacher:
            teacher = self._teachers[detect.as_labelled.model]
            teacher.tunes_between = not realtime
        learning = build_learning(
            spec,
            pipeline,
            inbox,
            policy=make_policy(self._options.policy),
            realtime=realtime,
            timeline=CameraTimeline(spec.name, self._recorder),
            store=self._store,
            disk=self._disk,
            dispatcher=self._dispatcher,
            memory=self._memory,
            models=self._models,
            teacher=teacher,
            lenders=self._lenders,
            site_share=self._options.site_share,
            read_answers=lambda: self._answers.read_all(camera),
            on_late_labels=partial(self._events.taught, spec.name, pipeline),
        )
        camera: RunningCamera = RunningCamera(
            spec,
            graph,
            learning,
            Foreground(spec.name, self._budgets if realtime else None),
            self._clips,
            self._options,
            self._dispatcher,
            self._models,
            self._memory,
            self._recorder,
            self._on_result,
            self._affords,
        )
        return camera

    def _affords(self, camera: RunningCamera, cost: CostCurve) -> bool:
        return self._admission.advise(camera.spec, camera.pipeline, detector=cost).fits
