"""Offers the shared models to the scheduler, and runs their batches of frames on a worker."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from driftline.adaptation.framing import Framing
from driftline.adaptation.labels import check_classes, merge_tiles
from driftline.camera.classify_stage import exit_name
from driftline.camera.cutouts import full_search
from driftline.camera.foreground import CLOSE_UP
from driftline.camera.graph import FrameWork
from driftline.camera.streams import student_variant
from driftline.camera.student_rung import run_together
from driftline.concurrency.tasks import in_thread
from driftline.domain.manifests import ClassifierManifest
from driftline.domain.pipeline import DetectStage, Pipeline
from driftline.execution.model_store import ModelStore, model_id
from driftline.inference.cuda.capture_policy import warm_ups_on
from driftline.inference.cuda.card import current_card
from driftline.inference.detectors.interface import Detector
from driftline.inference.patterns import dead_leaves
from driftline.inference.profiler import cost_curve, time_batches
from driftline.inference.trunks.colours import sees_colours, with_colours
from driftline.inference.trunks.trunk import Trunk
from driftline.scheduling.events import Outcome
from driftline.scheduling.specs import Variant

_DIRECT = "direct"
_CROPPING_MS = 1.0


async def prepare_models(models: ModelStore, pipeline: Pipeline) -> None:
    """Load and profile all that serves its frames. Raises `ModelError`."""
    if pipeline.detect:
        labels = len(pipeline.detect.labels)
        await models.once("student", partial(in_thread, models.compiler.warm_up, labels))
    for stage in pipeline.classifiers:
        await models.once(("offer", stage.model), partial(_offer_trunk, models, stage.model))


def run_own(variant: str, frames: Sequence[tuple[FrameWork, str]]) -> list[Outcome]:
    for work, _ in frames:
        work.grant = work.offered.get(variant, work.grant)
    if current_card() is not None:
        run_together(work.graph.prepare(work) for work, _ in frames)
    return [work.graph.begin(work) for work, _ in frames]


async def offer_detector(models: ModelStore, stage: DetectStage) -> str:
    """Make a general detector a model that cameras share. Returns its id."""
    loaded = await models.detector(stage.model)
    check_classes(stage, loaded.detector.classes)
    cost = await models.once(("batches", stage.model), partial(in_thread, loaded.time_batches))
    variants = Variant(_DIRECT, 1.0, cost), student_variant(models.student_ms, 0.5)
    run = partial(_run_direct, loaded.detector)
    await models.offer(stage.model, loaded.detector.target, variants, run)
    return model_id(stage.model)


async def _offer_trunk(models: ModelStore, manifest: ClassifierManifest) -> None:
    trunk = await models.trunk(manifest)
    variants = await in_thread(_profile_exits, trunk)
    await models.offer(manifest, trunk.target, variants, partial(_classify, trunk))


def _run_direct(
    detector: Detector, variant: str, frames: Sequence[tuple[FrameWork, str]]
) -> list[Outcome]:
    """One pass over every camera's frame that is not still, unless there is no time for it."""
    searches = {}
    for work, _ in frames if variant == _DIRECT else ():
        stage = work.graph.pipeline.detect
        picture = work.frame.picture
        if stage is None or work.graph.is_still(work.frame):
            continue
        work.grant = work.offered.get(CLOSE_UP)
        if not work.graph.yields_to_close_up(work.frame):
            framing = Framing((picture.width, picture.height), 0)
            searches[work] = stage, full_search(work.frame, framing, stage.model)
    images = [cutout.image for _, cutouts in searches.values() for cutout in cutouts]
    answers = iter(detector.detect(images) if images else [])
    for work, (stage, cutouts) in searches.items():
        work.taught = merge_tiles([each.labels(next(answers), stage) for each in cutouts])
    return [replace(outcome, declined=False) for outcome in run_own(variant, frames)]


def _profile_exits(trunk: Trunk) -> tuple[Variant, ...]:
    crops = dead_leaves(8, trunk.size, trunk.size)

    def profile(exit: int) -> Variant:
        timings = time_batches(
            lambda n: trunk.features(crops[:n], exit),
            (1, 4, 8),
            budget_s=0.15,
            warm_ups=warm_ups_on(trunk.target),
        )
        # Each camera measures its own heads' accuracy, and offers the exits by that.
        return Variant(exit_name(exit), 1.0, cost_curve(timings, _CROPPING_MS))

    return tuple(map(profile, range(len(trunk.dims))))


def _classify(trunk: Trunk, variant: str, frames: Sequence[tuple[FrameWork, str]]) -> list[Outcome]:
    """One pass of the trunk over every camera's crops, then each camera's own head."""
    exit = next((index for index in range(len(trunk.dims)) if exit_name(index) == variant), 0)
    crops = [work.graph.crops_for(work, stage) for work, stage in frames]
    features = trunk.features(np.concatenate(crops), exit)
    cuts = list(pairwise(accumulate(map(len, crops), initial=0)))
    outcomes = []
    for (work, name), own, (start, end) in zip(frames, crops, cuts, strict=True):
        by_exit = [part[start:end] for part in features]
        if any(
            each.name == name and sees_colours(each) for each in work.graph.pipeline.classifiers
        ):
            by_exit = [with_colours(by_exit[0], own)]
        outcomes.append(work.graph.classify(work, name, by_exit))
    return outcomes
