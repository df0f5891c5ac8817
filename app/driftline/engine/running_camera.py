"""One camera: its models, its reader, and its life from start to stop."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import InitVar, dataclass

from driftline.camera import batches, streams
from driftline.camera.foreground import Foreground
from driftline.camera.graph import CameraGraph, FrameWork
from driftline.camera.meter import Meter
from driftline.camera.sequencer import Sequencer
from driftline.clips.service import SiteClips
from driftline.concurrency.tasks import Tasks, in_thread, log_failure
from driftline.domain.cameras import CameraSpec, CameraState
from driftline.domain.errors import ModelError, SourceError, UserError
from driftline.domain.frames import Frame, PictureFault
from driftline.domain.history import MarkKind
from driftline.domain.listeners import Listener
from driftline.domain.results import FrameResult
from driftline.engine.first_stage import FirstStage
from driftline.engine.options import Options
from driftline.engine.reader_link import ReaderLink
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.memory_budget import MemoryBudget
from driftline.execution.model_store import ModelStore
from driftline.inference.student_compiler import LOADED_BYTES
from driftline.learning.coordinator import CameraLearning
from driftline.media.reader import CameraReader, ReaderState
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.events import RemoveStream
from driftline.storage.recorder import Recorder

log = logging.getLogger(__name__)

_RETRY_S = 30.0
_IDLE_S = 60.0
"""A scene that has been still this long is likely to stay so."""
_SLOWED = 1 / 3
"""The part of its rate that a camera with `slow_to_learn` keeps while it is degraded."""


@dataclass(eq=False)
class RunningCamera:
    spec: CameraSpec
    first_graph: InitVar[CameraGraph]
    learning: CameraLearning
    foreground: Foreground
    clips: SiteClips
    _options: Options
    _dispatcher: Dispatcher
    _models: ModelStore
    _memory: MemoryBudget
    _recorder: Recorder
    _on_result: Listener
    _affords: Callable[["RunningCamera", CostCurve], bool]
    """Whether the site has room for this camera on a detector of that cost."""

    def __post_init__(self, first_graph: CameraGraph) -> None:
        self.pipeline = first_graph.pipeline
        self.meter = Meter()
        self.error: str | None = None
        self.warning: str | None = None
        """Why the machine cannot keep it on time, now that its real costs are known."""
        self.failure: UserError | None = None
        """What ended it early."""
        self.ended = asyncio.Event()
        self.reader: CameraReader | None = None
        self.teacher_error: str | None = None
        self._tasks = Tasks()
        self.first_stage = FirstStage(
            self.spec,
            self.pipeline,
            self.foreground,
            self.learning,
            self._dispatcher,
            self._models,
            self._options.realtime,
            lambda cost: self._affords(self, cost),
        )
        self._sequencer = Sequencer(
            self.spec,
            first_graph,
            self._dispatcher,
            self.foreground,
            self.learning,
            self._publish,
            self._options.realtime,
        )
        self._reader_state = ReaderState.CONNECTING
        self._fault: PictureFault | None = None
        self._student_block: str | None = None
        self._moved_s = 0.0
        self._link: ReaderLink | None = None

    @property
    def state(self) -> CameraState:
        if self.spec.paused:
            return CameraState.PAUSED
        if self._reader_state is ReaderState.CONNECTING:
            return CameraState.CONNECTING
        if self._reader_state is not ReaderState.STREAMING:
            return CameraState.OFFLINE
        if self.reader is None:  # It has taken over a reader, and is about to begin.
            return CameraState.LIVE
        if self.pipeline.detect and not self.has_detector:
            return CameraState.WARMING
        detected = self.meter.detected
        is_unproven = detected is not None and detected.is_behind and not detected.trusted
        return (
            CameraState.DEGRADED if self.learning.is_degraded or is_unproven else CameraState.LIVE
        )

    @property
    def has_detector(self) -> bool:
        """Whether any rung fits its deadline."""
        return self.is_direct or self.foreground.teacher is not None or self.learning.has_student

    @property
    def is_streaming(self) -> bool:
        """Whether it has a reader that could go on under other settings."""
        is_connected = self._link is not None and self._reader_state is ReaderState.STREAMING
        return is_connected and self._options.realtime

    @property
    def is_direct(self) -> bool:
        return self.foreground.is_direct

    @property
    def graph(self) -> CameraGraph:
        return self._sequencer.graph

    def best_variant(self, stage: str) -> str:
        return self.learning.classifiers[stage].best_variant

    async def prepare(self, *, wait_for_teacher: bool) -> None:
        """Load its models, or raise `UserError`. Only a trusted student may start without the
        teacher, which then loads beside it."""
        detect = self.pipeline.detect
        await self._models.download(self.pipeline)
        opening = None
        if detect and detect.has_teacher:
            opening = self._tasks.start(self._open_teacher(), quiet=True)
        await batches.prepare_models(self._models, self.pipeline)
        self.first_stage.begin()
        await self.learning.start()
        self._sequencer.has_model |= self.has_detector
        if opening and (wait_for_teacher or not self.learning.has_student):
            await opening
        elif opening:
            opening.add_done_callback(self._note_failure)
            if not self.learning.guidance.trusted:
                await asyncio.wait([opening])  # If it fails, an unproven student beats nothing.

    def begin(self) -> None:
        """Start reading."""
        if self._link:
            self._link.follow(self.spec)
            self._link.on_frame = self._on_frame
            self.reader = self._link.reader
            return
        self._reader_state = ReaderState.CONNECTING
        self.error = None
        tap = self.clips.tap(self.spec.name)
        self._link = ReaderLink(
            self.spec, self._options, self._on_frame, self._set_reader_state, tap
        )
        self.reader = self._link.reader
        self.reader.start()
        if not self._options.realtime:
            self._tasks.start(self._run_offline())

    def adjust(self, spec: CameraSpec) -> None:
        """Take on settings for which `analyses_the_same` holds, between two frames."""
        self.spec = spec
        self.graph.ignore(spec.layout.ignore)
        self._sequencer.look_again()
        self.learning.set_approve_first(spec.approve_first)
        self._keep_rate()

    async def stand_by(self, successor: CameraSpec) -> None:
        """Stop all but its reader, for a successor to `take_over`. It must be streaming."""
        assert self._link is not None
        self.reader = None
        if successor.layout.privacy != self.spec.layout.privacy:
            self._link.set_privacy(successor.layout.privacy)
        self._link.bypass(self._publish)
        await self._stop_analysing()

    def take_over(self, old: "RunningCamera") -> None:
        self._link, old._link = old._link, None
        if self._link:
            self._link.on_state = self._set_reader_state
            self._link.bypass(self._publish)
            self._reader_state = old._reader_state
            self.error = old.error
            self._fault = old._fault
            if self.graph.detect_runner and old.graph.detect_runner:
                self.graph.detect_runner.number_after(old.graph.detect_runner)

    def start_soon(self) -> None:
        """Prepare and begin in the background, trying again for as long as that fails."""
        if not self.spec.paused and not self.failure:
            self._tasks.start(self._keep_starting())

    def give_up(self, error: UserError) -> None:
        self._reader_state = ReaderState.OFFLINE
        self.error = str(error)
        self.failure = error
        self.ended.set()

    def end_if_silent(self) -> None:
        """A camera that sends nothing has no clock by which its duration could run out."""
        if self.reader and self._reader_state in (ReaderState.CONNECTING, ReaderState.OFFLINE):
            self.reader.stop(wait_s=0)
            silence = f"{self.spec.name} sent no video in that time. Check its address."
            self._set_reader_state(ReaderState.ENDED, self.error or silence)

    async def stop(self) -> None:
        await self._tasks.cancel()
        await self.disconnect()
        await self._stop_analysing()

    async def disconnect(self) -> None:
        self._sequencer.close()
        if self._link:
            await in_thread(self._link.reader.stop)
            self._link = None

    async def _stop_analysing(self) -> None:
        self._sequencer.close()
        await self._tasks.cancel()
        await self.learning.stop()
        if self._student_block:
            self._memory.forget(self._student_block)
        self._dispatcher.send(RemoveStream(self.spec.name))
        self._dispatcher.remove_model(streams.own_model(self.spec.name, 0).id)
        self.ended.set()

    async def _keep_starting(self) -> None:
        while self.reader is None:
            try:
                await self.prepare(wait_for_teacher=False)
                self.begin()
            except Exception as error:
                if self._link:
                    await in_thread(self._link.reader.stop)
                    self._link = None
                self._reader_state = ReaderState.OFFLINE
                self.error = str(_explained(error))
                self._log(logging.ERROR, self.error)
                await self.learning.stop()
                await asyncio.sleep(_RETRY_S)

    async def _open_teacher(self) -> None:
        await self.first_stage.open_teacher()
        self._sequencer.has_model |= self.has_detector

    def _note_failure(self, task: asyncio.Task[None]) -> None:
        """Its student serves on meanwhile, with late answers if the teacher's process loads."""
        if task.cancelled() or (error := task.exception()) is None:
            return
        self.teacher_error = str(_explained(error))
        self._log(logging.ERROR, self.teacher_error)
        self._tasks.start(self._reopen_teacher())

    async def _reopen_teacher(self) -> None:
        await asyncio.sleep(_RETRY_S)
        self.teacher_error = None
        self._tasks.start(self._open_teacher(), quiet=True).add_done_callback(self._note_failure)

    async def _run_offline(self) -> None:
        try:
            await self._sequencer.run_offline()
        except Exception as error:
            self.give_up(_explained(error))

    def _on_frame(self, frame: Frame) -> None:
        duration_s = self._options.duration_s
        if duration_s is not None and frame.time_s >= duration_s and (link := self._link):
            link.reader.stop()
            link.report(ReaderState.ENDED, None)
        else:
            self._sequencer.receive(frame)

    def _set_reader_state(self, state: ReaderState, message: str | None) -> None:
        if self.failure:
            return
        self._reader_state = state
        self.error = message
        if state is ReaderState.ENDED:
            self._tasks.start(self._end(message))
        elif message:
            self._log(logging.WARNING, message)

    async def _end(self, message: str | None) -> None:
        await self._sequencer.drain()
        if message and self.meter.frames:
            self._log(logging.WARNING, message)
        elif message:
            self.failure = SourceError(message)
        self.ended.set()

    def _log(self, level: int, message: str) -> None:
        log.log(level, "%s: %s", self.spec.name, message, extra={"camera": self.spec.name})

    def _publish(self, frame: Frame, result: FrameResult, work: FrameWork | None) -> None:
        self.meter.count(frame, result, work)
        self._recorder.frame(result)
        self._on_result(frame, result)
        if frame.fault != self._fault:
            self._fault = frame.fault
            text = f"The picture is {frame.fault}." if frame.fault else "The picture is back."
            self._recorder.mark(self.spec.name, MarkKind.HEALTH, frame.time_s, text)
        if work:
            self._house_student(work)
        if frame.due and self._link:
            self._link.note(result, work)
        self._keep_rate()

    def _keep_rate(self) -> None:
        is_slowed = self.spec.slow_to_learn and self.learning.is_degraded
        fps = self.spec.fps * (_SLOWED if is_slowed else 1)
        if self.reader and fps != self.reader.fps:
            self.reader.fps = fps
            self.first_stage.set_rate(fps)

    def _house_student(self, work: FrameWork) -> None:
        """Once its scene has long been still, a student may give up its memory to others."""
        if not self.learning.has_student:
            return
        block = self._student_block = self._student_block or self._memory.declare(
            f"student/{self.spec.name}",
            LOADED_BYTES,
            round(self.spec.slo_ms * 1e6),
            self._unload_student,
        )
        # Without room it serves all the same, since a deadline comes before the budget.
        has_room = self._memory.pin(block)
        if work.detected is None or not work.detected.still:
            self._moved_s = work.frame.time_s
        if work.frame.time_s - self._moved_s > _IDLE_S:
            self._memory.unpin(block)
            if not has_room:
                self._unload_student()

    def _unload_student(self) -> None:
        if runner := self.graph.detect_runner:
            runner.unload()


def _explained(error: BaseException) -> UserError:
    if isinstance(error, UserError):
        return error
    log_failure(error)
    return ModelError(f"Analysis failed with {type(error).__name__}. The log has the details.")
