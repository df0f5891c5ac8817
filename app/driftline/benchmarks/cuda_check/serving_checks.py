"""Checks of partitions and of batches. Each returns its evidence, or raises `CheckError`."""

import asyncio
from collections.abc import Mapping

from driftline.benchmarks.cuda_check.answers import CAMERAS, PATIENT_S, KnownFrames
from driftline.benchmarks.cuda_check.cameras import (
    DETECTOR,
    PIPELINES,
    STUDENTS,
    TRUNK,
    Cameras,
    GeneratedFrame,
    run_stage,
)
from driftline.benchmarks.cuda_check.verdicts import require
from driftline.inference.cuda.capture_policy import WARM_RUNS
from driftline.inference.cuda.partitions import smallest_group

_MOST_REVIEWS = 10


async def check_partitions(cameras: Cameras, known: KnownFrames) -> str:
    await known.start()
    _set_needs(cameras, {DETECTOR: 0.2, STUDENTS: 0.2})
    await cameras.dispatcher.gpus.rebalance()
    return await _shares_follow_needs(cameras, known)


async def check_resplit(cameras: Cameras, known: KnownFrames) -> str:
    """It follows `check_partitions`. Only the cameras' rates change, while frames are in flight."""
    before = [cameras.partition(pipeline) for pipeline in PIPELINES]
    _set_needs(cameras, {DETECTOR: 0.5, STUDENTS: 0.125})
    reviews = 0
    while cameras.partition(DETECTOR) in before and reviews < _MOST_REVIEWS:
        await asyncio.gather(known.serve(), cameras.dispatcher.gpus.rebalance())
        reviews += 1
    is_new = not any(cameras.partition(pipeline) in before for pipeline in PIPELINES)
    require(is_new, f"the partitions are the same after {reviews} reviews")
    return f"at review {reviews}, {await _shares_follow_needs(cameras, known)}"


async def check_batches(cameras: Cameras, known: KnownFrames, stage: str) -> str:
    await known.start()
    served = await known.serve()
    largest = max(frame.batch_sizes.get(stage, 0) for each in served.values() for frame in each)
    error = known.error(served, stage)
    evidence = f"{largest} cameras in one batch, within {error:.1g} of plain torch on the CPU"
    return require(largest > 1, evidence)


async def check_graphs(cameras: Cameras, known: KnownFrames) -> str:
    """A batch of a size that no other check makes must become a graph, inside a partition."""
    await known.start()
    frames = [GeneratedFrame.of(*pair) for pair in known.inputs]
    with cameras.partition(DETECTOR).enter(), cameras.card.working() as stream:
        for stage in (DETECTOR, TRUNK):
            before = len(stream.graphs)
            for _ in range(WARM_RUNS + 1):
                run_stage(cameras.models, stage, frames * 2)
            require(len(stream.graphs) > before, f"the {stage} was not captured")
    error = known.error({DETECTOR: frames}, DETECTOR, TRUNK)
    return f"the detector's and the trunk's replay within {error:.1g} of plain torch on the CPU"


def _set_needs(cameras: Cameras, needs: Mapping[str, float]) -> None:
    """Find the rates at which the pipelines need so much, whatever this machine's speed."""
    for pipeline, wanted in needs.items():
        fps = 1 / PATIENT_S
        while True:
            cameras.declare(pipeline, CAMERAS, fps, PATIENT_S)
            shortfall = wanted / cameras.dispatcher.scheduler.need(cameras.pool(pipeline))
            if shortfall < 1.02:
                break
            fps *= min(shortfall, 2)


async def _shares_follow_needs(cameras: Cameras, known: KnownFrames) -> str:
    gpu = cameras.card.gpu
    needs = {each: cameras.dispatcher.scheduler.need(cameras.pool(each)) for each in PIPELINES}
    # Shares come in whole groups, and the largest also gets what is left over.
    rounding = 1.5 * smallest_group(gpu) / gpu.sm_count
    lines = []
    for pipeline, frames in (await known.serve()).items():
        partition = cameras.partition(pipeline)
        line = (
            f"{partition.name} needs {needs[pipeline]:.0%} and has {partition.share:.0%} "
            f"({partition.kind})"
        )
        is_fair = abs(partition.share - needs[pipeline] / sum(needs.values())) <= rounding
        lines.append(require(is_fair and partition.share < 1, line))
        stayed = all(frame.ran_in == {partition} for frame in frames)
        require(stayed, f"a frame ran outside {partition.name}")
    return "; ".join(lines)
