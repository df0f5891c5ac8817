"""A camera's student trains in the slack, on the sample road's true boxes."""

import asyncio
from collections.abc import Sequence
from functools import partial
from statistics import mean

import numpy as np

from driftline.adaptation.examples import FrameExample
from driftline.adaptation.plan import RoundSize
from driftline.benchmarks.cuda_check.answers import KnownFrames
from driftline.benchmarks.cuda_check.cameras import STUDENTS, Cameras
from driftline.benchmarks.cuda_check.verdicts import require
from driftline.concurrency.cpu import CpuAccount
from driftline.inference.cuda.partitions import GpuPartition, current_partition
from driftline.inference.student import Weights
from driftline.inference.training.patches import Batch, PatchSampler
from driftline.inference.training.student_trainer import StudentTrainer
from driftline.learning.student_rounds import train

_LOSS_LEFT = 0.7  # At most, from a round's first quarter to its last.


class Retraining(StudentTrainer):
    """A new student's trainer, which notes each step's loss and where it ran."""

    def __init__(self, examples: Sequence[FrameExample], patches_a_step: int) -> None:
        super().__init__(1, None)
        self.losses: list[float] = []
        self.ran_in: set[tuple[GpuPartition | None, str]] = set()
        self._sampler = partial(PatchSampler, examples, [], 1, np.random.default_rng(0))
        self._patches_a_step = patches_a_step

    def step(self, batch: Batch) -> float:
        self.losses.append(super().step(batch))
        self.ran_in.add((current_partition(), self._net.head.weight.device.type))
        return self.losses[-1]

    async def round(self, cameras: Cameras, pipeline: str, steps: int) -> Weights:
        """The engine's round, for the pipeline's first camera, as the scheduler finds time."""
        steps_a_frame = RoundSize(1, self._patches_a_step, 1.0).steps
        size = RoundSize(steps, self._patches_a_step, 1 / steps_a_frame)
        work = train(self, self._sampler, size)
        camera = cameras.names[pipeline][0]
        return await cameras.dispatcher.in_slack(work, 1.0, CpuAccount(), stream=camera)


async def check_training(
    cameras: Cameras, known: KnownFrames, retraining: Retraining, steps: int
) -> str:
    await known.start()
    training = asyncio.create_task(retraining.round(cameras, STUDENTS, steps))
    while not retraining.losses and not training.done():
        await asyncio.sleep(0)
    try:
        served = await known.serve()
        steps_before = len(retraining.losses)
    finally:
        await training
    partition = cameras.partition(STUDENTS)
    device = cameras.card.device.where.type
    require(retraining.ran_in == {(partition, device)}, f"a step ran outside {partition.name}")
    losses = retraining.losses
    first = mean(losses[: steps // 4])
    last = mean(losses[-steps // 4 :])
    evidence = (
        f"{len(losses)} steps in the slack of {partition.name} took the loss from {first:.2f} to "
        f"{last:.2f}, and {sum(map(len, served.values()))} frames that came after the first step "
        f"were answered by step {steps_before}"
    )
    return require(last < _LOSS_LEFT * first, evidence)
