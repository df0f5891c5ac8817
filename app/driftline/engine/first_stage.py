"""Chooses the model that takes a camera's frames first, and tells the scheduler."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from driftline.adaptation.labels import check_classes
from driftline.camera import batches, streams
from driftline.camera.foreground import Foreground, pass_variants
from driftline.domain.cameras import CameraSpec
from driftline.domain.pipeline import DetectStage, Pipeline
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.loaded_detector import LoadedDetector
from driftline.execution.model_store import ModelStore
from driftline.learning.coordinator import CameraLearning
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import Variant

_DIRECT_SHARE_OF_SLO = 1 / 3
"""The most that a general detector may take, which leaves room for a queue and later stages."""


@dataclass(eq=False)
class FirstStage:
    _spec: CameraSpec
    _pipeline: Pipeline
    _foreground: Foreground
    _learning: CameraLearning
    _dispatcher: Dispatcher
    _models: ModelStore
    _realtime: bool
    _affords: Callable[[CostCurve], bool]
    """Whether the site has room for this camera on a detector of that cost."""
    model: str = ""
    """The scheduler's id for it, once it has one."""

    def begin(self) -> None:
        """With the camera's own student, unless the teacher has been opened already."""
        if not self.model:
            self._serve_own()

    def set_rate(self, fps: float) -> None:
        self._spec = replace(self._spec, fps=fps)
        self._serve_with(self.model)

    async def open_teacher(self) -> None:
        """Make it the top rung: for every frame if the machine can afford that, else as needed."""
        stage = self._pipeline.detect
        assert stage is not None
        loaded = await self._models.detector(stage.model)
        self._learning.report_damage()
        check_classes(stage, loaded.detector.classes)
        await batches.prepare_models(self._models, self._pipeline)
        is_direct = self._is_affordable(stage, loaded)
        model = await batches.offer_detector(self._models, stage) if is_direct else None
        # Asked again, since cameras that start together may each have been the one that fits.
        if model and self._is_affordable(stage, loaded):
            self._serve_with(model)
            self._foreground.open_directly(loaded, self._spec.slo_ms / 1000)
            self._learning.serve_directly()
        else:
            self._foreground.open(loaded, self._spec.slo_ms / 1000)
            self._serve_students(stage, loaded)
        named = stage.model.teacher
        labeller = await self._models.detector_on_gpu(named) if named else loaded
        if labeller and labeller.devices:
            await self._learning.label_on_gpu(labeller)

    def _is_affordable(self, stage: DetectStage, loaded: LoadedDetector) -> bool:
        if stage.model.serve != "auto":
            return stage.model.serve == "direct"
        cost_s = loaded.cost_s(stage.model.size)
        is_quick = cost_s < self._spec.slo_ms / 1000 * _DIRECT_SHARE_OF_SLO
        return is_quick and self._affords(CostCurve(item_ns=cost_s * 1e9))

    def _serve_students(self, stage: DetectStage, loaded: LoadedDetector) -> None:
        if not loaded.devices:
            self._serve_own(pass_variants(loaded))
            return
        shared = streams.shared_students(stage.model, pass_variants(loaded))
        if shared.id not in self._dispatcher.models:
            self._dispatcher.set_model(replace(shared, devices=loaded.devices), batches.run_own)
        self._serve_with(shared.id)

    def _serve_own(self, extras: tuple[Variant, ...] = ()) -> None:
        student_ms = self._models.student_ms if self._pipeline.detect else 0.0
        own = streams.own_model(self._spec.name, student_ms, extras)
        own = replace(own, devices=self._models.devices_for(self._pipeline))
        self._dispatcher.set_model(own, batches.run_own)
        self._serve_with(own.id)

    def _serve_with(self, model: str) -> None:
        self.model = model
        stream = streams.stream_spec(self._spec, self._pipeline, model, realtime=self._realtime)
        self._dispatcher.set_stream(stream, self._pipeline.name)
        self._foreground.pool = self._dispatcher.pool_of(self._spec.name)
