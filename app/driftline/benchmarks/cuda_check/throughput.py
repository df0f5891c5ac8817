"""Runs cameras in real time, and searches for the most that are held."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

from driftline.benchmarks.cuda_check.answers import run_alone
from driftline.benchmarks.cuda_check.cameras import TRUNK, Cameras, GeneratedFrame, run_stage
from driftline.benchmarks.cuda_check.models import SeededModels, plain
from driftline.benchmarks.cuda_check.retraining import Retraining
from driftline.benchmarks.cuda_check.sizes import Sizes
from driftline.benchmarks.cuda_check.verdicts import require
from driftline.benchmarks.cuda_check.views import STUDENT_SIZE, View
from driftline.inference.cuda.capture_policy import bucket
from driftline.inference.student import Weights, net_from
from driftline.inference.student_runner import Student

FPS = 5
SLO_S = 0.5
MOST_MISSED = 0.01
LEAST_TRAINING = 0.1
"""Of the time. With less, cameras are held only because retraining has as good as stopped."""
MOST_CAMERAS = 1024
_FIRST_TRIAL = 32
_PRECISION = 0.05
_ENDLESS_STEPS = 10**9


@dataclass(frozen=True, slots=True)
class Throughput:
    cameras: int
    due: int
    on_time: int
    seconds: float
    steps: int
    training_share: float
    """Of a partition's time, on average."""

    @property
    def is_held(self) -> bool:
        is_prompt = self.due - self.on_time <= MOST_MISSED * self.due
        return is_prompt and self.training_share >= LEAST_TRAINING

    def __str__(self) -> str:
        return (
            f"{self.cameras} cameras, {self.on_time / self.seconds:.0f} frames/s on time, "
            f"{self.due - self.on_time} of {self.due} missed, {self.steps / self.seconds:.0f} "
            f"training steps/s in {self.training_share:.0%} of the time"
        )


class LiveLoad:
    """Each camera shows the road, and has its own copy of a trained student."""

    def __init__(
        self, cameras: Cameras, views: Sequence[View], trained: Weights, sizes: Sizes
    ) -> None:
        self._cameras = cameras
        self._views = views
        self._trained = trained
        self._sizes = sizes
        self._students: list[Student] = []

    async def start(self, counts: Mapping[str, int]) -> None:
        """Split the card between these pipelines, and show their partitions each size of batch."""
        await self._cameras.clear()
        self._declare(counts)
        await self._cameras.dispatcher.gpus.rebalance(at_once=True)
        sample = GeneratedFrame.of(self._views[0], self._students[0])
        batches = sorted({bucket(n + 1) for n in range(self._sizes.frames_batched)})
        for pipeline in counts:
            with self._cameras.partition(pipeline).enter():
                for size in batches * self._sizes.warm_ups:
                    run_stage(self._cameras.models, pipeline, [sample] * size)
                    run_stage(self._cameras.models, TRUNK, [sample] * size)

    async def measure(
        self, counts: Mapping[str, int], trainers: Mapping[str, Retraining]
    ) -> Throughput:
        """Both are by pipeline. Each trainer takes all the slack that it is given."""
        cameras = self._cameras
        self._declare(counts)
        names = [name for pipeline in counts for name in cameras.names[pipeline]]
        cameras.errors.clear()
        jobs = [
            asyncio.create_task(trainer.round(cameras, pipeline, _ENDLESS_STEPS))
            for pipeline, trainer in trainers.items()
        ]

        def progress() -> tuple[int, int, int]:
            now_ns = time.monotonic_ns()
            usage = cameras.dispatcher.usage(now_ns)
            training_ns = sum(usage[cameras.pool(each)].training_ns for each in counts)
            return now_ns, sum(len(each.losses) for each in trainers.values()), training_ns

        try:
            start_ns = time.monotonic_ns()
            settling = round(self._sizes.settling_s * FPS) * len(names)
            due = round(self._sizes.measured_s * FPS) * len(names)
            await self._play(names, start_ns, range(settling))
            before = progress()
            endings = await self._play(names, start_ns, range(settling, settling + due))
            elapsed_ns, steps, training_ns = (
                a - b for a, b in zip(progress(), before, strict=True)
            )
            on_time = sum([await endings.get() for _ in range(due)])
            for job in jobs:
                if job.done():
                    job.result()
        finally:
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)
        require(not cameras.errors, f"{len(cameras.errors)} batches failed")
        share = training_ns / elapsed_ns / len(counts)
        return Throughput(len(names), due, on_time, self._sizes.measured_s, steps, share)

    def unbatched_fps(self, seeded: SeededModels, pipeline: str) -> float:
        """The same stages in plain torch, a frame at a time, with no deadlines and no training."""
        device = self._cameras.card.device.where
        models = seeded.in_plain_torch(device)
        student = plain(net_from(self._trained), device)
        frames = cycle([GeneratedFrame.of(view, self._students[0]) for view in self._views])

        def rate(seconds: float) -> float:
            start_s = time.perf_counter()
            done = 0
            while not done or time.perf_counter() - start_s < seconds:
                run_alone(models, student, pipeline, next(frames))
                done += 1
            return done / (time.perf_counter() - start_s)

        rate(self._sizes.settling_s / 2)
        return rate(self._sizes.measured_s / 4)

    def _declare(self, counts: Mapping[str, int]) -> None:
        for pipeline, cameras in counts.items():
            self._cameras.declare(pipeline, cameras, FPS, SLO_S)
        while len(self._students) < sum(counts.values()):
            self._students.append(Student(self._trained, STUDENT_SIZE))
            self._students[-1].on(self._cameras.card)

    async def _play(self, names: Sequence[str], start_ns: int, turns: range) -> asyncio.Queue[bool]:
        """Cameras take even turns. A frame's time counts from when it was due, not sent."""
        endings = asyncio.Queue[bool]()
        for turn in turns:
            due_ns = start_ns + turn * 10**9 // (FPS * len(names))
            wait_s = (due_ns - time.monotonic_ns()) / 1e9
            if wait_s < -SLO_S:
                endings.put_nowait(False)
                continue
            await asyncio.sleep(wait_s)
            camera = turn % len(names)
            view = self._views[turn % len(self._views)]
            work = GeneratedFrame.of(view, self._students[camera], due_ns)
            work.is_typical = True
            self._cameras.submit(names[camera], work, endings.put_nowait)
        return endings


async def most_held(
    trial: Callable[[int], Awaitable[Throughput]], search_s: float
) -> Throughput | None:
    """Doubles the cameras until they are not held, then halves the gap. None if none was held."""
    end_s = time.monotonic() + search_s
    best = None
    held = 0
    too_many = MOST_CAMERAS + 1
    while too_many - held > max(1, held * _PRECISION) and time.monotonic() < end_s:
        doubled = min(2 * held or _FIRST_TRIAL, MOST_CAMERAS)
        cameras = doubled if too_many > MOST_CAMERAS else (held + too_many) // 2
        if (figures := await trial(cameras)).is_held:
            best = figures
            held = cameras
        else:
            too_many = cameras
    return best
