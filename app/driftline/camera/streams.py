"""How a camera's graph is described to the scheduler, and how its first stage is run."""

from collections.abc import Sequence
from functools import partial

from driftline.adaptation.labels import check_classes, read_proposals
from driftline.camera.classify_stage import exit_name
from driftline.camera.stage_results import FrameWork, detail
from driftline.camera.graph import first_stage, parent_stage
from driftline.domain.cameras import CameraSpec
from driftline.domain.pipeline import REGIONS, DetectStage, Pipeline
from driftline.execution.model_store import ModelStore, model_id
from driftline.inference.detectors.interface import Detector
from driftline.inference.student import input_size
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.events import Outcome
from driftline.scheduling.specs import ModelSpec, Quality, StageSpec, StreamSpec, Variant

BUSY_CROPS = 8
"""The crops that a classifier is budgeted for in one frame, until live counts say more."""

_AROUND_MS = 3.0
"""Scaling, the background model and tracking. Like the tail, live timings soon replace it."""
_TAIL = 1.5


def own_model(camera: str, student_ms: float) -> ModelSpec:
    """A camera's own first stage. The slash keeps its id apart from every manifest's."""
    cost = CostCurve(item_ns=(student_ms + _AROUND_MS) * 1e6 * _TAIL, tail=_TAIL)
    return ModelSpec(f"camera/{camera}", (Variant("student", 1.0, cost),))


def run_own(variant: str, frames: Sequence[tuple[FrameWork, str]]) -> list[Outcome]:
    return [work.graph.begin(work) for work, _ in frames]


async def offer_detector(library: ModelStore, stage: DetectStage) -> str:
    """Make a general detector a model that cameras share. Returns its id."""
    detector, cost = await library.detector(stage.model)
    check_classes(stage, detector.classes)
    run = partial(_run_direct, detector, stage.model.size)
    await library.offer(stage.model, detector.target, (Variant("direct", 1.0, cost),), run)
    return model_id(stage.model)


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
    stages = (StageSpec(first_stage(pipeline), model), *classifiers)
    return StreamSpec(spec.name, round(1e9 / spec.fps), slo_ns, stages)


def _run_direct(
    detector: Detector, side: int, variant: str, frames: Sequence[tuple[FrameWork, str]]
) -> list[Outcome]:
    """One pass over every camera's frame that is not still."""
    moving = [work for work, _ in frames if not work.graph.is_still(work.frame)]
    images = [detail(work.frame, side) for work in moving]
    answers = detector.detect(images) if images else []
    for work, image, proposals in zip(moving, images, answers, strict=True):
        stage = work.graph.pipeline.detect
        picture = work.frame.picture
        assert stage is not None
        width, height = input_size(picture.width, picture.height)
        scale = width / image.shape[1], height / image.shape[0]
        work.taught = read_proposals(proposals, stage).placed(scale)
    for work, _ in frames:
        work.stands_in = True
    return run_own(variant, frames)
