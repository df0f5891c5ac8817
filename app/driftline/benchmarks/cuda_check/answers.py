"""Sends known frames through the scheduler, and holds their answers to plain torch's on the CPU."""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch

from driftline.benchmarks.cuda_check.cameras import (
    DETECTOR,
    PIPELINES,
    STUDENTS,
    TRUNK,
    Cameras,
    GeneratedFrame,
    run_stage,
)
from driftline.benchmarks.cuda_check.models import SeededModels, SharedModels, plain, random_student
from driftline.benchmarks.cuda_check.verdicts import CheckError
from driftline.benchmarks.cuda_check.views import STUDENT_SIZE, unlike_views
from driftline.domain.arrays import Floats
from driftline.inference.backends.interface import Runner
from driftline.inference.student import decode, net_from

CAMERAS = 6
PATIENT_S = 120.0
"""The SLO and the period in a check: so long that no verdict depends on the machine's speed."""
_TOLERANCE = 0.05  # What the engine's self-test allows FP16.


class KnownFrames:
    """One for each camera of a pipeline, with its own picture and its own student."""

    def __init__(self, cameras: Cameras, seeded: SeededModels) -> None:
        self._cameras = cameras
        self.inputs = [(view, random_student(n)) for n, view in enumerate(unlike_views(CAMERAS))]
        cpu = torch.device("cpu")
        on_cpu = seeded.in_plain_torch(cpu)
        self._expected: dict[str, list[Floats]] = {stage: [] for stage in (*PIPELINES, TRUNK)}
        for view, student in self.inputs:
            for pipeline in PIPELINES:
                frame = GeneratedFrame.of(view, student)
                run_alone(on_cpu, plain(net_from(student.weights), cpu), pipeline, frame)
                self._expected[pipeline].append(_rows(frame, pipeline))
            self._expected[TRUNK].append(_rows(frame, TRUNK))

    async def start(self) -> None:
        """With only these cameras, which ask so little that there is always slack."""
        await self._cameras.clear()
        for pipeline in PIPELINES:
            self._cameras.declare(pipeline, CAMERAS, 1 / PATIENT_S, PATIENT_S)

    async def serve(self) -> dict[str, list[GeneratedFrame]]:
        """A frame from every camera at once, by pipeline. Raises unless all are answered right."""
        served: dict[str, list[GeneratedFrame]] = {pipeline: [] for pipeline in PIPELINES}
        endings = []
        for pipeline, frames in served.items():
            for camera, pair in zip(self._cameras.names[pipeline], self.inputs, strict=True):
                frames.append(GeneratedFrame.of(*pair, time.monotonic_ns()))
                endings.append(asyncio.Queue[bool]())
                self._cameras.submit(camera, frames[-1], endings[-1].put_nowait)
        if missed := [await each.get() for each in endings].count(False):
            raise CheckError(f"{missed} of {len(endings)} frames got no answer")
        self.error(served, *PIPELINES, TRUNK)
        return served

    def error(self, served: Mapping[str, Sequence[GeneratedFrame]], *stages: str) -> float:
        """The largest in these stages' answers."""
        return max(
            error_of(stage, [_rows(frame, stage) for frame in frames], self._expected[stage])
            for pipeline, frames in served.items()
            for stage in stages
            if stage in (pipeline, TRUNK)
        )


def run_alone(models: SharedModels, student: Runner, pipeline: str, frame: GeneratedFrame) -> None:
    """Both stages of one frame, with no scheduler."""
    if pipeline == STUDENTS:
        view = frame.view
        (maps,) = student(view.picture.rgb(STUDENT_SIZE)[None], view.background[None])
        frame.found = decode(maps[0])
    else:
        run_stage(models, DETECTOR, [frame])
    run_stage(models, TRUNK, [frame])


def error_of(stage: str, answers: Sequence[Floats], expected: Sequence[Floats]) -> float:
    """Raises `CheckError` unless each is near its own, and nearer than to any other camera's."""
    errors = []
    for camera, answer in enumerate(answers):
        distances = list(map(partial(_distance, answer), expected))
        error = distances.pop(camera)
        if error > _TOLERANCE:
            raise CheckError(f"camera {camera}'s answer from the {stage} is off by {error:.2g}")
        if error >= min(distances):
            raise CheckError(f"camera {camera}'s answer from the {stage} suits another's frame")
        errors.append(error)
    return max(errors)


def _rows(frame: GeneratedFrame, stage: str) -> Floats:
    """One for each crop or object, of values up to about 1."""
    assert frame.features is not None and frame.found is not None
    if stage == TRUNK:
        return np.asarray(frame.features / np.linalg.norm(frame.features, axis=1, keepdims=True))
    return np.column_stack([frame.found.boxes / frame.view.picture.width, frame.found.scores])


def _distance(ours: Floats, theirs: Floats) -> float:
    """Within which nine in ten of each side's rows have a twin. Rounding can tip a few."""
    if not (len(ours) and len(theirs) and np.isfinite(ours).all()):
        return math.inf
    apart = torch.cdist(torch.tensor(ours), torch.tensor(theirs), math.inf).numpy()
    return float(np.max([np.quantile(apart.min(axis=axis), 0.9) for axis in (0, 1)]))
