"""The models that a site's cameras share: teachers, trunks and the student's compiler."""

import asyncio
import gc
import hashlib
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from driftline.camera.classify_stage import TUNED, exit_name
from driftline.camera.stage_results import FrameWork
from driftline.concurrency.tasks import in_thread
from driftline.domain.arrays import Floats
from driftline.domain.manifests import ClassifierManifest, DetectorManifest, InstanceGroup
from driftline.domain.pipeline import Pipeline
from driftline.execution.dispatcher import BatchRunner, Dispatcher
from driftline.execution.gpu_pool import GpuPool
from driftline.execution.terms import with_batching
from driftline.inference.backends.interface import Target
from driftline.inference.cache import keep_if_whole
from driftline.inference.cuda.devices import choose_gpus, find_gpus
from driftline.inference.detectors.interface import Detector
from driftline.inference.detectors.loading import load_detector
from driftline.inference.hub import Manifest
from driftline.inference.patterns import dead_leaves
from driftline.inference.profiler import Timing, time_batches
from driftline.inference.repairs import collecting_repairs
from driftline.inference.sources import download
from driftline.inference.student import Weights
from driftline.inference.student_compiler import StudentCompiler
from driftline.inference.trunks.trunk import Trunk, load_trunk
from driftline.learning.teacher.client import TeacherClient
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.events import Outcome
from driftline.scheduling.regression import CostPoint, fit_curve
from driftline.scheduling.specs import ModelSpec, Variant

T = TypeVar("T")
M = TypeVar("M", bound=Manifest)

_CROPPING_MS = 1.0
_TORCH = 4
"""A first guess at how much dearer a tuned block is than the whole trunk. Live timings follow."""


def model_id(manifest: Manifest) -> str:
    """The scheduler's name for it. Two manifests may share a name and nothing else."""
    return f"{manifest.name}-{hashlib.sha256(repr(manifest).encode()).hexdigest()[:6]}"


def cost_curve(timings: Sequence[Timing], extra_ms: float = 0.0) -> CostCurve:
    return fit_curve(
        [
            CostPoint(t.batch, (t.p50_ms + extra_ms) * 1e6, (t.p99_ms + extra_ms) * 1e6)
            for t in timings
        ]
    )


class Lender(NamedTuple):
    """A serving student, for new cameras to start from."""

    shape: object
    """What it finds."""
    lightings: Floats
    weights: Weights


class ModelStore:
    """Each model is loaded once, by whoever first asks for it."""

    def __init__(self, cache_dir: Path, dispatcher: Dispatcher, *, realtime: bool) -> None:
        self.compiler = StudentCompiler()
        self.gpus = GpuPool()
        self.teachers: dict[DetectorManifest, TeacherClient] = {}
        self.make_teacher: Callable[[DetectorManifest, Path, Callable[[], None]], TeacherClient] = (
            TeacherClient
        )
        self.students: dict[str, Lender] = {}
        """By camera."""
        self._cache_dir = cache_dir
        self._dispatcher = dispatcher
        self._realtime = realtime
        self._cores = len(dispatcher.partitions)
        self._loads: dict[object, asyncio.Task[Any]] = {}
        self._repairs: dict[Manifest, list[str]] = {}

    @property
    def student_ms(self) -> float:
        """What a student costs on this machine. Known once a detector has been prepared."""
        return self.compiler.cost_ms or 0.0

    async def download(self, pipeline: Pipeline) -> None:
        """Raises `ModelError`."""
        for stage in pipeline.stages:
            await self._once(("fetch", stage.model), partial(self._read, download, stage.model))

    async def prepare(self, pipeline: Pipeline) -> None:
        """Load and profile all that serves its frames. Raises `ModelError`."""
        if pipeline.detect:
            labels = len(pipeline.detect.labels)
            await self._once("student", partial(in_thread, self.compiler.warm_up, labels))
        for stage in pipeline.classifiers:
            await self.trunk(stage.model)

    def take_repairs(self, pipeline: Pipeline) -> list[str]:
        """What was wrong with the files of its models, if no camera has been told yet."""
        waiting = [self._repairs.get(stage.model, []) for stage in pipeline.stages]
        if pipeline.detect:
            waiting.append(self.teacher(pipeline.detect.model).repairs)
        # One at a time, since a load on another thread may be adding to them.
        return [repairs.pop(0) for repairs in waiting for _ in range(len(repairs))]

    def teacher(self, manifest: DetectorManifest) -> TeacherClient:
        if manifest not in self.teachers:
            self.teachers[manifest] = self.make_teacher(manifest, self._cache_dir, self._make_room)
        return self.teachers[manifest]

    async def trunk(self, manifest: ClassifierManifest) -> Trunk:
        return await self._once(manifest, partial(self._load_trunk, manifest))

    async def trunk_to_export(self, manifest: ClassifierManifest) -> Trunk:
        """With its graphs whole in the cache, which the one that serves no longer needs."""
        trunk = await self.trunk(manifest)
        if await in_thread(keep_if_whole, trunk.networks[-1].entry):
            return trunk
        return await self._read(load_trunk, manifest)

    async def detector(self, manifest: DetectorManifest) -> tuple[Detector, CostCurve]:
        """For serving it directly, with its costs."""
        return await self._once(manifest, partial(self._read, self._load_detector, manifest))

    async def offer(
        self, manifest: Manifest, target: Target, variants: tuple[Variant, ...], run: BatchRunner
    ) -> None:
        """Give the scheduler a shared model. On a GPU, each batch borrows one of its partitions."""
        gpus = choose_gpus(manifest, find_gpus()) if target.device != "cpu" else []
        # The scheduler's partitions are the workers, and any of them can drive any device.
        instances = tuple(replace(group, device="auto") for group in manifest.instances)
        if gpus and (count := await in_thread(self.gpus.open, gpus)) and not instances:
            instances = (InstanceGroup(count),)

        name = model_id(manifest)

        def run_on_device(
            variant: str, frames: Sequence[tuple[FrameWork, str]]
        ) -> Sequence[Outcome]:
            with self.gpus.enter(gpus, name):
                return run(variant, frames)

        spec = ModelSpec(name, variants, manifest.max_batch, instances)
        self._dispatcher.set_model(with_batching(spec, manifest.batching), run_on_device)

    async def rest(self) -> None:
        """End the teachers that no camera needs."""
        for teacher in list(self.teachers.values()):
            await teacher.rest()

    async def close(self) -> None:
        for task in self._loads.values():
            task.cancel()
        await asyncio.gather(*self._loads.values(), return_exceptions=True)
        await asyncio.gather(*(teacher.close() for teacher in self.teachers.values()))

    async def _once(self, key: object, load: Callable[[], Coroutine[Any, Any, T]]) -> T:
        task = self._loads.get(key)
        if task is None or (task.done() and task.exception()):
            task = self._loads[key] = asyncio.create_task(load())
            # What a load imports and builds is there for good, and it is so much that a full
            # garbage collection over it would make frames late.
            if self._realtime:
                task.add_done_callback(lambda _: gc.freeze())
        loaded: T = await asyncio.shield(task)
        return loaded

    def _make_room(self) -> None:
        self._dispatcher.leave_cores_free(sum(t.wants_core for t in self.teachers.values()))

    async def _read(self, load: Callable[[M, Path], T], manifest: M) -> T:
        """Call `load` with the cache's folder, off the event loop."""
        repairs = self._repairs.setdefault(manifest, [])

        def run() -> T:
            with collecting_repairs(repairs):
                return load(manifest, self._cache_dir)

        return await in_thread(run)

    async def _load_trunk(self, manifest: ClassifierManifest) -> Trunk:
        trunk = await self._read(partial(load_trunk, callers=self._cores), manifest)
        variants = await in_thread(_profile_exits, trunk)
        await self.offer(manifest, trunk.target, variants, partial(_classify, trunk))
        return trunk

    def _load_detector(
        self, manifest: DetectorManifest, cache_dir: Path
    ) -> tuple[Detector, CostCurve]:
        detector = load_detector(manifest, cache_dir, callers=self._cores)
        images = list(dead_leaves(1, manifest.size * 3 // 4, manifest.size))
        timings = time_batches(lambda n: detector.detect(images * n), (1, 2), budget_s=1)
        return detector, cost_curve(timings)


def _profile_exits(trunk: Trunk) -> tuple[Variant, ...]:
    crops = dead_leaves(8, trunk.size, trunk.size)

    def profile(exit: int) -> Variant:
        timings = time_batches(lambda n: trunk.features(crops[:n], exit), (1, 4, 8), budget_s=0.15)
        # Each camera measures its own heads' accuracy, and offers the exits by that.
        return Variant(exit_name(exit), 1.0, cost_curve(timings, _CROPPING_MS))

    exits = tuple(map(profile, range(len(trunk.dims))))
    whole = exits[-1].cost
    in_torch = replace(whole, fixed_ns=whole.fixed_ns * _TORCH, item_ns=whole.item_ns * _TORCH)
    return (*exits, Variant(TUNED, 1.0, in_torch))


def _classify(trunk: Trunk, variant: str, frames: Sequence[tuple[FrameWork, str]]) -> list[Outcome]:
    """One pass of the trunk over every camera's crops, then each camera's own head."""
    exit = next((index for index in range(len(trunk.dims)) if exit_name(index) == variant), 0)
    crops = [work.graph.crops_for(work, stage) for work, stage in frames]
    features = trunk.features(np.concatenate(crops), exit)
    cuts = list(pairwise(accumulate(map(len, crops), initial=0)))
    by_exit = [[part[start:end] for start, end in cuts] for part in features]
    return [
        work.graph.classify(work, stage, [parts[index] for parts in by_exit], variant == TUNED)
        for index, (work, stage) in enumerate(frames)
    ]
