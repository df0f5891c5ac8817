"""Puts the site's measured costs to the scheduler's admission test."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from statistics import median

from driftline.camera import streams
from driftline.domain.cameras import CameraSpec
from driftline.domain.pipeline import REGIONS, Pipeline
from driftline.domain.status import Advice
from driftline.engine.gpu_admission import advise_gpus, gpu_utilisation
from driftline.engine.running_camera import RunningCamera
from driftline.engine.usage import UsageGauge
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.model_store import ModelStore, model_id
from driftline.scheduling.admission import CameraLoad, Compute, admit, utilisation
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.foreground import LONGEST_WAIT_S
from driftline.scheduling.specs import ModelSpec, StageSpec, Variant

log = logging.getLogger(__name__)

_OVERHEAD_CORES = 0.02
_FRAME_NS = 1_000_000
"""The event loop's part in each frame, until there are enough frames to measure it."""
_MOST_LOOP_NS = 4_000_000
"""More than this is not the frames' doing, but that of clients' requests."""
_UNKNOWN_DECODE_CORES = 0.03
_UNKNOWN_CROPS = 4
"""In a frame with motion, on average. A road with 15 objects in view takes about two."""
_LEAST_ACTIVITY = 0.25
"""A camera is budgeted for the share of its frames that have moved, and this much more: a still
frame is not free, and several quiet cameras may have visitors at once."""
_UNKNOWN_ACTIVITY = 0.5
"""Before any camera has been watched. Most are quiet, and each is judged again once measured."""


def is_same_work(a: CameraSpec, b: CameraSpec) -> bool:
    """Whether what was measured of one holds for the other."""
    # A lesson's region is drawn by hand, one at a time, and costs too little to be refused.
    first, second = ([region for region in x.regions if not region.lesson] for x in (a, b))
    return (a.source, a.pipeline, first) == (b.source, b.pipeline, second)


def needs_admission(spec: CameraSpec, was: CameraSpec) -> bool:
    """A change that asks for no more is always allowed, even on a machine that is overloaded."""
    asks_more = spec.fps > was.fps or spec.slo_ms < was.slo_ms
    return was.paused or asks_more or not is_same_work(spec, was)


@dataclass(eq=False)
class Admission:
    """A camera that has served no frames yet is taken to cost what its like cost here."""

    _dispatcher: Dispatcher
    _models: ModelStore
    _cameras: Collection[RunningCamera]
    _gauge: UsageGauge

    def advise(
        self,
        spec: CameraSpec,
        pipeline: Pipeline,
        replacing: str | None = None,
        detector: CostCurve | None = None,
    ) -> Advice:
        """`detector` is the cost of serving its general detector, in place of a student."""
        machine, models, loads = self.snapshot()
        name = replacing or spec.name
        others = [load for load in loads if load.stream.id != name]
        itself = next((camera for camera in self._cameras if camera.spec.name == name), None)
        if itself and (itself.spec.source, itself.pipeline) != (spec.source, pipeline):
            itself = None
        candidate = self._load(spec, pipeline, itself, models)
        if detector and not self._models.devices_for(pipeline):
            first = candidate.stream.stages[0].model
            models[first] = ModelSpec(first, (Variant("direct", 1.0, detector),))
        log.debug("Admitting %s beside %.2f cores of overhead", spec.name, machine.overhead)
        advice = admit(machine, models, others, candidate)
        on_gpus = self._advise_gpus(spec, pipeline, itself, detector, name)
        if refusal := next((each for each in (advice, *on_gpus) if not each.fits), None):
            return refusal
        return Advice(True, " ".join(each.message for each in (advice, *on_gpus)))

    def utilisation(self) -> float:
        """The part that is spoken for of the cores or of the GPUs, whichever is more."""
        return max(utilisation(*self.snapshot()), gpu_utilisation(self._dispatcher))

    def snapshot(self) -> tuple[Compute, dict[str, ModelSpec], list[CameraLoad]]:
        """The machine, and the running cameras with a model for each stage at its mean cost."""
        running = [c for c in self._cameras if not c.spec.paused and not c.ended.is_set()]
        overhead = self._gauge.other_cores(self._frame_ns())
        overhead += self._gauge.outside_cores(sum(camera.spec.fps for camera in running))
        machine = Compute(
            self._dispatcher.partitions,
            self._dispatcher.learning_share,
            max(overhead, _OVERHEAD_CORES),
            self._gauge.serial,
        )
        models: dict[str, ModelSpec] = {}
        return machine, models, [self._load(c.spec, c.pipeline, c, models) for c in running]

    def _advise_gpus(
        self,
        spec: CameraSpec,
        pipeline: Pipeline,
        camera: RunningCamera | None,
        detector: CostCurve | None,
        replacing: str,
    ) -> list[Advice]:
        if not self._dispatcher.gpus.current:
            return []
        models = self._dispatcher.models
        first = streams.own_model(spec.name, self._models.student_ms if pipeline.detect else 0.0)
        if detect := pipeline.detect:
            general = model_id(detect.model)
            is_direct = camera.is_direct if camera else detect.model.serve != "student"
            first = models.get(streams.students_id(detect.model), first)
            if general in models and (detector or is_direct):
                first = models[general]
            elif detector:
                first = ModelSpec(general, (Variant("direct", 1.0, detector),))
        models = {**models, first.id: replace(first, devices=self._models.devices_for(pipeline))}
        stream = streams.stream_spec(spec, pipeline, first.id, realtime=True)
        stream = self._dispatcher.gpus.placed(stream, pipeline.name, models)
        return advise_gpus(self._dispatcher, stream, models, replacing)

    def _load(
        self,
        spec: CameraSpec,
        pipeline: Pipeline,
        camera: RunningCamera | None,
        models: dict[str, ModelSpec],
    ) -> CameraLoad:
        """Adds a model of the camera's own to `models` for each stage, at that stage's cost."""
        own = streams.own_model(spec.name, self._models.student_ms if pipeline.detect else 0.0)
        model = (camera.first_stage.model if camera else "") or own.id
        stream = streams.stream_spec(spec, pipeline, model, realtime=True)
        is_direct = camera is not None and camera.is_direct
        alike = [
            each
            for each in self._cameras
            if each.pipeline == pipeline and each.is_direct == is_direct
        ]
        activity = camera.meter.activity if camera else None
        if activity is None:
            activity = _typical(each.meter.activity for each in self._cameras)
        busy = _UNKNOWN_ACTIVITY if activity is None else min(_LEAST_ACTIVITY + activity, 1.0)
        of_objects = {each.name for each in pipeline.classifiers if each.upstream != REGIONS}
        stages = []
        for stage in stream.stages:
            cost_ns = camera.meter.cost_ns(stage.name) if camera else None
            if cost_ns is None:
                cost_ns = _typical(each.meter.cost_ns(stage.name) for each in alike)
            if cost_ns is None:
                profiled = self._dispatcher.models.get(stage.model, own)
                if profiled.devices:  # That time is the card's, and is counted there.
                    profiled = streams.own_model(spec.name, 0.0)
                items = _UNKNOWN_CROPS if stage.name in of_objects else stage.items
                cost_ns = profiled.variants[0].cost.typical_ns(items)
            name = f"{spec.name}/{stage.name}"
            models[name] = ModelSpec(name, (Variant("measured", 1.0, CostCurve(cost_ns * busy)),))
            stages.append(StageSpec(stage.name, name, stage.upstream))
        decode = camera.meter.decode_cores if camera else None
        if decode is None:
            decode = _typical(each.meter.decode_cores for each in self._cameras)
        decode = _UNKNOWN_DECODE_CORES if decode is None else decode
        return CameraLoad(
            replace(stream, stages=tuple(stages)),
            decode,
            self._frame_ns(),
            teacher=self._teacher_cores(camera, alike),
        )

    def _frame_ns(self) -> int:
        return round(min(self._gauge.loop_ns() or _FRAME_NS, _MOST_LOOP_NS))

    def _teacher_cores(self, camera: RunningCamera | None, alike: list[RunningCamera]) -> float:
        """Nothing for a camera whose student is trusted with every class, or that is on a GPU."""
        if alike and self._models.devices_for(alike[0].pipeline):
            return 0.0
        if camera and (detector := camera.learning.detector):
            is_proven = len(detector.trust.labels) == len(detector.stage.labels)
            if is_proven or camera.is_direct:
                return 0.0
        cost_s = _typical(each.foreground.least_cost_s or None for each in alike)
        return (cost_s or 0.0) / LONGEST_WAIT_S


def _typical(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None
