"""Cameras of two pipelines on the engine's dispatcher, with the stages that their frames take."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from driftline.benchmarks.cuda_check.models import SharedModels
from driftline.benchmarks.cuda_check.sizes import Sizes
from driftline.benchmarks.cuda_check.views import CROPPED, STUDENT_SIZE, View
from driftline.domain.arrays import Floats
from driftline.domain.detections import Detections, Proposals
from driftline.domain.frames import Frame
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.gpu_partitions import pool_name
from driftline.inference.cuda.card import card_of
from driftline.inference.cuda.driver import Gpu
from driftline.inference.cuda.partitions import GpuPartition, current_partition
from driftline.inference.profiler import cost_curve, time_batches
from driftline.inference.student_runner import Student, detect_together
from driftline.inference.trunks.crops import crop_boxes
from driftline.scheduling.events import Outcome, RemoveStream
from driftline.scheduling.specs import ModelSpec, StageSpec, StreamSpec, Variant

DETECTOR = "detector"
STUDENTS = "students"
PIPELINES = (DETECTOR, STUDENTS)
"""Each is named for the model of its first stage. Both go on to the trunk."""
TRUNK = "trunk"


@dataclass(slots=True, eq=False)
class GeneratedFrame:
    """A `ScheduledFrame` that keeps its answers, and where they were made."""

    view: View
    student: Student
    frame: Frame
    is_typical: bool = False
    """Whether the scheduler learns its costs from this frame."""
    found: Proposals | Detections | None = None
    features: Floats | None = None
    ran_in: set[GpuPartition | None] = field(default_factory=set)
    batch_sizes: dict[str, int] = field(default_factory=dict)
    stage_ns: dict[str, int] = field(default_factory=dict)
    cpu_ns: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, view: View, student: Student, arrived_ns: int = 0) -> Self:
        return cls(view, student, Frame(0, 0.0, arrived_ns, view.picture))

    def piece(self, stage: str, first: int, items: int) -> Self:
        return self

    def abandon(self) -> None:
        """Nothing else reads it."""


def run_stage(models: SharedModels, stage: str, frames: Sequence[GeneratedFrame]) -> None:
    answers: Sequence[Proposals | Detections]
    if stage == TRUNK:
        crops = [crop_boxes(x.view.picture.rgb(), CROPPED, models.trunk.size) for x in frames]
        (features,) = models.trunk.features(np.concatenate(crops), 0)
        for frame, own in zip(frames, np.split(features, len(frames)), strict=True):
            frame.features = own
        return
    if stage == DETECTOR:
        answers = models.detector.detect([each.view.picture.rgb() for each in frames])
    else:
        answers = detect_together(
            [each.student for each in frames],
            [each.view.picture.rgb(STUDENT_SIZE) for each in frames],
            [each.view.background for each in frames],
        )
    for index, frame in enumerate(frames):
        frame.found = answers[index]


class Cameras:
    """For the event loop. The dispatcher must have opened `gpu`."""

    def __init__(self, dispatcher: Dispatcher, gpu: Gpu, models: SharedModels) -> None:
        self.dispatcher = dispatcher
        self.card = card_of(gpu)
        self.models = models
        self.errors: list[Exception] = []
        """Those of batches, which the scheduler takes only for dropped frames."""
        self.names: dict[str, list[str]] = {pipeline: [] for pipeline in PIPELINES}

    def offer_models(self, sample: GeneratedFrame, sizes: Sizes) -> None:
        """Profile each stage on the whole card, and give it to the scheduler."""
        for stage in (*PIPELINES, TRUNK):
            items = len(CROPPED) if stage == TRUNK else 1

            def run(count: int, stage: str = stage, items: int = items) -> None:
                run_stage(self.models, stage, [sample] * (count // items))

            with self.card.working():
                counts = [items, 2 * items, 4 * items]
                timings = time_batches(run, counts, budget_s=0.1, warm_ups=sizes.warm_ups)
            variants = (Variant(stage, 1.0, cost_curve(timings)),)
            most = sizes.frames_batched * items
            spec = ModelSpec(stage, variants, most, devices=(self.card.gpu.device,))
            self.dispatcher.set_model(spec, self._run_batch)

    def declare(self, pipeline: str, count: int, fps: float, slo_s: float) -> None:
        """The pipeline has so many cameras from now on."""
        for name in self.names[pipeline][count:]:
            self.dispatcher.send(RemoveStream(name))
        self.names[pipeline] = [f"{pipeline}{index}" for index in range(count)]
        stages = StageSpec(pipeline, pipeline), StageSpec(TRUNK, TRUNK, pipeline, len(CROPPED))
        for name in self.names[pipeline]:
            stream = StreamSpec(name, round(1e9 / fps), round(slo_s * 1e9), stages)
            self.dispatcher.set_stream(stream, pipeline)

    async def clear(self) -> None:
        """Remove all cameras, and wait for the end of their work."""
        for pipeline in PIPELINES:
            self.declare(pipeline, 0, 1, 1)
        while not all(self.dispatcher.scheduler.is_unused(self.pool(x)) for x in PIPELINES):
            await asyncio.sleep(0.01)

    def pool(self, pipeline: str) -> str:
        return pool_name(self.card.gpu.device, pipeline)

    def partition(self, pipeline: str) -> GpuPartition:
        return self.dispatcher.gpus.current[self.pool(pipeline)]

    def submit(self, camera: str, work: GeneratedFrame, done: Callable[[bool], None]) -> None:
        """`done` is told whether the frame was answered by its deadline."""
        stream = self.dispatcher.scheduler.stream(camera)
        assert stream is not None and stream.slo_ns is not None
        deadline_ns = work.frame.arrived_ns + stream.slo_ns
        self.dispatcher.submit(camera, work, deadline_ns, partial(_ended, done, deadline_ns))

    def _run_batch(
        self, variant: str, frames: Sequence[tuple[GeneratedFrame, str]]
    ) -> list[Outcome]:
        works = [work for work, _ in frames]
        for work, stage in frames:
            work.ran_in.add(current_partition())
            work.batch_sizes[stage] = len(frames)
        try:
            run_stage(self.models, frames[0][1], works)
        except Exception as error:
            self.errors.append(error)
            raise
        return [Outcome({TRUNK: len(CROPPED)})] * len(frames)


def _ended(done: Callable[[bool], None], deadline_ns: int, is_whole: bool) -> None:
    done(is_whole and time.monotonic_ns() <= deadline_ns)
