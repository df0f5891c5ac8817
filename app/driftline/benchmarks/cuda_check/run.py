"""The order of the checks and measurements, and all that is said around them."""

import gc
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

import torch
import transformers

from driftline.benchmarks.cuda_check import memory_checks, serving_checks
from driftline.benchmarks.cuda_check.answers import KnownFrames
from driftline.benchmarks.cuda_check.cameras import (
    DETECTOR,
    PIPELINES,
    STUDENTS,
    TRUNK,
    Cameras,
    GeneratedFrame,
)
from driftline.benchmarks.cuda_check.models import SeededModels, SharedModels
from driftline.benchmarks.cuda_check.retraining import Retraining, check_training
from driftline.benchmarks.cuda_check.sizes import FULL, SMALL, Sizes
from driftline.benchmarks.cuda_check.throughput import FPS, SLO_S, LiveLoad, Throughput, most_held
from driftline.benchmarks.cuda_check.verdicts import Verdicts, say
from driftline.benchmarks.cuda_check.views import CROPPED, labelled_road
from driftline.concurrency.cpu import usable_cores
from driftline.domain.errors import ModelError
from driftline.execution.dispatcher import Dispatcher
from driftline.inference.cuda.driver import Driver, Gpu
from driftline.scheduling.specs import Limits

_STOOD_IN = "The CPU stood in for a GPU, so CUDA is NOT verified, and no figure here is a GPU's."


async def verify(driver: Driver) -> bool:
    """Whether every check passed on the driver's first GPU."""
    gpu = driver.gpus()[0]
    sizes = SMALL if gpu.is_stand_in else FULL
    _introduce(gpu, sizes)
    with tempfile.TemporaryDirectory() as folder:
        seeded = SeededModels(sizes, Path(folder))
        try:
            models = seeded.on_card(gpu)
        except ModelError as error:
            say(f"FAIL    self-test: {error}")
            return False
        verdicts = Verdicts()
        await verdicts.check("self-test", partial(_trials, models))
        with closing(Dispatcher(1, Limits().learning_share)) as dispatcher:
            await dispatcher.gpus.open([gpu], driver)
            cameras = Cameras(dispatcher, gpu, models)
            await _check_all(verdicts, cameras, seeded, sizes)
    say()
    if verdicts.failed:
        say(f"FAILED: {', '.join(verdicts.failed)}.")
    else:
        say(f"All {len(verdicts.passed)} checks passed.")
    if gpu.is_stand_in:
        say(_STOOD_IN)
    return not verdicts.failed


def _introduce(gpu: Gpu, sizes: Sizes) -> None:
    if gpu.is_stand_in:
        say(f"Device:   CUDA sees no GPU. The CPU plays {gpu.device}, without CUDA graphs or FP16")
    else:
        say(
            f"Device:   {gpu.name}, {gpu.sm_count} multiprocessors, "
            f"{gpu.memory_bytes / 2**30:.0f} GiB, driver for CUDA {gpu.driver_version}"
        )
    libraries = f"torch {torch.__version__}, transformers {transformers.__version__}"
    say(f"Host:     {usable_cores()} cores, {libraries}")
    say(f"Models:   {sizes.description} on {len(CROPPED)} crops a frame, all seeded and random")
    say("Left out: decoding, motion, tracking, labelling, promotion, storage and ONNX Runtime\n")


async def _trials(models: SharedModels) -> str:
    trials = {DETECTOR: models.detector.trials, TRUNK: models.trunk.trials}
    return "; ".join(
        f"{name} in {trial.target.precision}: {trial.refusal or 'agrees with the CPU'}"
        for name, each in trials.items()
        for trial in each
    )


async def _check_all(
    verdicts: Verdicts, cameras: Cameras, seeded: SeededModels, sizes: Sizes
) -> None:
    known = KnownFrames(cameras, seeded)
    road, examples = labelled_road()
    new_trainer = partial(Retraining, examples, sizes.patches_a_step)
    trainer = new_trainer()
    cameras.offer_models(GeneratedFrame.of(*known.inputs[0]), sizes)

    async def check(name: str, function: Callable[..., Awaitable[str]], *more: object) -> None:
        await verdicts.check(name, partial(function, cameras, known, *more))

    await check("partitions", serving_checks.check_partitions)
    await check("re-split", serving_checks.check_resplit)
    await check("batched detector", serving_checks.check_batches, DETECTOR)
    await check("batched students", serving_checks.check_batches, STUDENTS)
    await check("batched trunk", serving_checks.check_batches, TRUNK)
    if not cameras.card.gpu.is_stand_in:
        await check("CUDA graphs", serving_checks.check_graphs)
    await check("inline training", check_training, trainer, sizes.training_steps)
    load = LiveLoad(cameras, road, trainer.snapshot(), sizes)
    trainers = {pipeline: new_trainer() for pipeline in PIPELINES}
    # As the engine does once its models are loaded: a full collection would make frames late.
    gc.freeze()
    await verdicts.check("load", partial(_measure, load, trainers, seeded, sizes))
    await check("prefetch", memory_checks.check_prefetch)
    await check("eviction", memory_checks.check_eviction)
    await check("out of memory", memory_checks.check_recovery, new_trainer())


async def _measure(
    load: LiveLoad, trainers: Mapping[str, Retraining], seeded: SeededModels, sizes: Sizes
) -> str:
    say(f"\nAt {FPS} fps and {SLO_S * 1000:.0f} ms, half of the cameras in each pipeline:")
    counts = dict.fromkeys(PIPELINES, sizes.cameras)
    await load.start(counts)
    say(f"  without training: {await load.measure(counts, {})}")
    say(f"  with training:    {await load.measure(counts, trainers)}")
    for pipeline in PIPELINES:
        say(f"The {pipeline} and the trunk, with the device to themselves:")
        await load.start({pipeline: 1})
        fps = load.unbatched_fps(seeded, pipeline)
        say(f"  unbatched torch loop: {fps // FPS:.0f} cameras, {fps:.0f} frames/s, no training")
        if sizes.search_s:
            trial = partial(_try_cameras, load, pipeline, trainers[pipeline])
            say(f"  MOST HELD while retraining: {await most_held(trial, sizes.search_s) or 'none'}")
    say()
    return "every frame was answered or counted as missed, and no batch or step failed"


async def _try_cameras(
    load: LiveLoad, pipeline: str, trainer: Retraining, cameras: int
) -> Throughput:
    figures = await load.measure({pipeline: cameras}, {pipeline: trainer})
    say(f"  {'held' if figures.is_held else 'not held'}: {figures}")
    return figures
