"""How a camera's graph is described to the scheduler."""

from driftline.camera.classify_stage import exit_name
from driftline.camera.graph import first_stage, parent_stage
from driftline.domain.cameras import CameraSpec
from driftline.domain.manifests import DetectorManifest
from driftline.domain.pipeline import REGIONS, Pipeline
from driftline.execution.model_store import model_id
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import ModelSpec, Quality, StageSpec, StreamSpec, Variant

BUSY_CROPS = 8
"""The crops that a classifier is budgeted for in one frame, until live counts say more."""

_STUDENT = "student"
_AROUND_MS = 3.0
"""Scaling, the background model and tracking. Like the tail, live timings soon replace it."""
_GPU_PASS_MS = 2.0  # Assumed, for some 50 kernels and two copies.
_MOST_STUDENTS = 32
_TAIL = 1.5  # A slow frame's cost over a usual one's.


def student_variant(student_ms: float, accuracy: float = 1.0) -> Variant:
    cost = CostCurve(item_ns=(student_ms + _AROUND_MS) * 1e6 * _TAIL, tail=_TAIL)
    return Variant(_STUDENT, accuracy, cost)


def own_model(camera: str, student_ms: float, extras: tuple[Variant, ...] = ()) -> ModelSpec:
    """A camera's own first stage. The slash keeps its id apart from every manifest's."""
    return ModelSpec(f"camera/{camera}", (student_variant(student_ms), *extras))


def students_id(detector: DetectorManifest) -> str:
    return f"students/{model_id(detector)}"


def shared_students(detector: DetectorManifest, extras: tuple[Variant, ...]) -> ModelSpec:
    """On a GPU, the first stage of all the cameras that this detector teaches: one pass for all."""
    cost = CostCurve(_GPU_PASS_MS * 1e6 * _TAIL, _AROUND_MS * 1e6 * _TAIL, tail=_TAIL)
    variants = Variant(_STUDENT, 1.0, cost), *extras
    return ModelSpec(students_id(detector), variants, _MOST_STUDENTS)


def stream_spec(spec: CameraSpec, pipeline: Pipeline, model: str, *, realtime: bool) -> StreamSpec:
    regions = sum(region.image is None for region in spec.regions) or BUSY_CROPS
    classifiers = (
        StageSpec(
            stage.name,
            model_id(stage.model),
            parent_stage(pipeline, stage),
            items=regions if stage.upstream == REGIONS else BUSY_CROPS,
            divisible=all(other.upstream != stage.name for other in pipeline.classifiers),
            quality=Quality({exit_name(0): 1.0}, pipeline.accuracy_floor),
        )
        for stage in pipeline.classifiers
    )
    slo_ns = round(spec.slo_ms * 1e6) if realtime else None
    is_direct = pipeline.detect is not None and model == model_id(pipeline.detect.model)
    quality = Quality(None if is_direct else {_STUDENT: 1.0})
    stages = (StageSpec(first_stage(pipeline), model, quality=quality), *classifiers)
    return StreamSpec(spec.name, round(1e9 / spec.fps), slo_ns, stages)
