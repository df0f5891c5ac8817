"""Times every model of a pipeline on each backend that can run it, for `driftline profile`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from driftline.domain.errors import ModelError
from driftline.domain.manifests import BackendName, ClassifierManifest, DetectorManifest
from driftline.domain.pipeline import DetectStage, Pipeline
from driftline.inference.backends.interface import Target
from driftline.inference.backends.registry import available_backends
from driftline.inference.cuda.capture_policy import warm_ups_on
from driftline.inference.detectors.interface import Detector
from driftline.inference.detectors.loading import load_detector
from driftline.inference.patterns import dead_leaves
from driftline.inference.profiler import Timing, Trial, cost_curve, time_batches
from driftline.inference.trunks.trunk import Trunk, load_trunk
from driftline.scheduling.costs import CostCurve

M = TypeVar("M", DetectorManifest, ClassifierManifest)
Loaded = TypeVar("Loaded", Detector, Trunk)

_FRAME = (1920, 1080)
_FRAME_BATCHES = (1, 2)
_CROP_BATCHES = (1, 4, 8, 16)
_BUDGET_S = 0.5


@dataclass(frozen=True, slots=True)
class Row:
    variant: str
    target: Target
    chosen: bool
    """Whether this is the target that serves."""
    timings: Sequence[Timing]

    @property
    def curve(self) -> CostCurve:
        return cost_curve(self.timings)


@dataclass(frozen=True, slots=True)
class Survey:
    name: str
    role: Literal["teacher", "student", "trunk"]
    input_size: tuple[int, int]
    race: Sequence[Trial]
    """What chose the target, and any other backend that turned out unable to run the model."""
    rows: Sequence[Row]


def survey_pipeline(
    pipeline: Pipeline, cache_dir: Path, *, compare: bool, announce: Callable[[str], None]
) -> Iterator[Survey]:
    """Without `compare`, only the targets that serve are timed. `announce` is told of progress."""
    others = available_backends() if compare else ()
    if stage := pipeline.detect:
        yield _teacher(stage.model, cache_dir, others, announce)
        if stage.model.teacher:
            yield _teacher(stage.model.teacher, cache_dir, others, announce)
        announce("student")
        yield _student(stage, others)
    for manifest in dict.fromkeys(stage.model for stage in pipeline.classifiers):
        yield _trunk(manifest, cache_dir, others, announce)


def _teacher(
    manifest: DetectorManifest,
    cache_dir: Path,
    others: Sequence[BackendName],
    announce: Callable[[str], None],
) -> Survey:
    size = (manifest.size, manifest.size * _FRAME[1] // _FRAME[0])
    frames = list(dead_leaves(1, size[1], size[0]))

    def rows(detector: Detector, chosen: bool) -> list[Row]:
        batches = [n for n in _FRAME_BATCHES if n <= manifest.max_batch]
        timings = time_batches(
            lambda n: detector.detect(frames * n),
            batches,
            budget_s=_BUDGET_S,
            warm_ups=warm_ups_on(detector.target),
        )
        return [Row("frame", detector.target, chosen, timings)]

    load = partial(load_detector, cache_dir=cache_dir)
    return Survey(manifest.name, "teacher", size, *_each(manifest, load, rows, others, announce))


def _trunk(
    manifest: ClassifierManifest,
    cache_dir: Path,
    others: Sequence[BackendName],
    announce: Callable[[str], None],
) -> Survey:
    batches = [n for n in _CROP_BATCHES if n <= manifest.max_batch]
    crops = dead_leaves(max(batches), manifest.size, manifest.size)

    def rows(trunk: Trunk, chosen: bool) -> list[Row]:
        def timed(exit: int) -> list[Timing]:
            return time_batches(
                lambda n: trunk.features(crops[:n], exit),
                batches,
                budget_s=_BUDGET_S,
                warm_ups=warm_ups_on(trunk.target),
            )

        exits = range(len(trunk.dims))
        return [Row(f"exit {exit + 1}", trunk.target, chosen, timed(exit)) for exit in exits]

    load = partial(load_trunk, cache_dir=cache_dir)
    size = (manifest.size, manifest.size)
    return Survey(manifest.name, "trunk", size, *_each(manifest, load, rows, others, announce))


def _each(
    manifest: M,
    load: Callable[[M], Loaded],
    time_rows: Callable[[Loaded, bool], list[Row]],
    others: Sequence[BackendName],
    announce: Callable[[str], None],
) -> tuple[list[Trial], list[Row]]:
    announce(manifest.name)
    model = load(manifest)
    race = list(model.trials)
    rows = time_rows(model, True)
    del model  # One copy at a time.
    for backend in others:
        if backend != rows[0].target.backend:
            announce(f"{manifest.name} in {backend}")
            try:
                rows += time_rows(load(replace(manifest, backend=backend)), False)
            except ModelError:
                if all(trial.target.backend != backend for trial in race):
                    race.append(Trial(Target(backend), None, "it cannot run this model"))
    return race, rows


def _student(stage: DetectStage, others: Sequence[BackendName]) -> Survey:
    """Each camera has weights of its own, so students never share a batch."""
    from driftline.inference.student import StudentNet, input_size
    from driftline.inference.student_compiler import StudentCompiler

    size = input_size(*_FRAME)
    weights = StudentNet(len(stage.labels)).state_dict()
    picture, background = dead_leaves(2, size[1], size[0])
    compiler = StudentCompiler()
    compiler.compile(weights, size)
    winner = compiler.backend
    assert winner is not None

    def row(backend: BackendName) -> Row:
        compiler.backend = backend
        student = compiler.compile(weights, size)
        timings = time_batches(lambda _: student.detect(picture, background), (1,))
        return Row("frame", Target(backend), backend == winner, timings)

    rows = [row(backend) for backend in dict.fromkeys((winner, *others))]
    return Survey(stage.name, "student", size, [Trial(Target(winner), compiler.cost_ms)], rows)
