"""Profiles the real student and trunk, for the scheduler benchmark."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from driftline.benchmarks.scheduler_workloads import MS, Costs
from driftline.config.manifests import load_manifest
from driftline.domain.manifests import ClassifierManifest
from driftline.inference.profiler import cost_curve, time_batches
from driftline.inference.student import StudentNet, input_size
from driftline.inference.student_compiler import StudentCompiler
from driftline.inference.trunks.trunk import load_trunk
from driftline.scheduling.costs import CostCurve

_CROP_COUNTS = (1, 2, 4, 8, 16, 32)
_STEP_NS = 60 * MS
"""Not profiled: a step's length is a choice of the trainer's, through its batch size."""


def profile_costs(cache_dir: Path) -> Costs:
    """In CPU time, so that other work on the machine does not change the workloads."""
    rng = np.random.default_rng(0)
    width, height = input_size(1280, 720)
    student = StudentCompiler().compile(StudentNet(1).state_dict(), (width, height))
    picture, background = rng.integers(256, size=(2, height, width, 3), dtype=np.uint8)

    manifest = load_manifest("resnet18")
    assert isinstance(manifest, ClassifierManifest)
    trunk = load_trunk(manifest, cache_dir)
    crops = rng.integers(256, size=(max(_CROP_COUNTS), trunk.size, trunk.size, 3), dtype=np.uint8)

    def classify(exit: int, count: int) -> object:
        return trunk.features(crops[:count], exit)

    first, second, third = (_curve(partial(classify, exit), _CROP_COUNTS) for exit in range(3))
    detect = _curve(lambda _: student.detect(picture, background), (1,))
    return Costs(detect, (first, second, third), _STEP_NS)


def _curve(run: Callable[[int], object], sizes: Sequence[int]) -> CostCurve:
    return cost_curve(time_batches(run, sizes, repeats=100, clock=time.thread_time))
