"""The models that a site's cameras share: trunks, general detectors and the student's compiler."""

import asyncio
import gc
import hashlib
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from driftline.concurrency.siblings import Siblings
from driftline.concurrency.tasks import in_thread
from driftline.domain.manifests import ClassifierManifest, DetectorManifest
from driftline.domain.pipeline import Pipeline
from driftline.execution.batch_runs import BatchRunner
from driftline.execution.detector_processes.forked_detector import ForkedDetector
from driftline.execution.detector_processes.launcher import Launcher, can_fork
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.loaded_detector import MOST_CALLERS, LoadedDetector, profiled
from driftline.execution.terms import with_batching
from driftline.inference.backends.interface import Target
from driftline.inference.cache import keep_if_whole
from driftline.inference.cuda.devices import choose_gpus, find_gpus
from driftline.inference.cuda.driver import Gpu
from driftline.inference.detectors.interface import Detector
from driftline.inference.detectors.loading import load_detector
from driftline.inference.hub import Manifest
from driftline.inference.repairs import collecting_repairs
from driftline.inference.sources import converting_alone, download
from driftline.inference.student_compiler import StudentCompiler
from driftline.inference.trunks.trunk import Trunk, load_trunk
from driftline.scheduling.specs import ModelSpec, Variant

T = TypeVar("T")
M = TypeVar("M", bound=Manifest)


def model_id(manifest: Manifest) -> str:
    """The scheduler's name for it. Two manifests may share a name and nothing else."""
    return f"{manifest.name}-{hashlib.sha256(repr(manifest).encode()).hexdigest()[:6]}"


class ModelStore:
    """Each model is loaded once, by whoever first asks for it. For the event loop only."""

    def __init__(
        self,
        cache_dir: Path,
        dispatcher: Dispatcher,
        *,
        realtime: bool,
        siblings: Siblings | None = None,
    ) -> None:
        self.compiler = StudentCompiler()
        self.cache_dir = cache_dir
        self.launcher = (
            Launcher(cache_dir, siblings.key, siblings.cpus) if siblings else Launcher(cache_dir)
        )
        self._has_siblings = siblings is not None
        self._forked: list[ForkedDetector] = []
        self._dispatcher = dispatcher
        self._realtime = realtime
        self._cores = len(dispatcher.partitions)
        self._loads: dict[object, asyncio.Task[Any]] = {}
        self._repairs: dict[Manifest, list[str]] = {}
        self._detector_devices: dict[DetectorManifest, tuple[str, ...]] = {}

    @property
    def student_ms(self) -> float:
        """What a student costs on this machine. Known once a detector has been prepared."""
        return self.compiler.cost_ms or 0.0

    @property
    def restarts(self) -> int:
        """How often a process that ran a detector for the workers has crashed or hung."""
        return sum(detector.restarts for detector in self._forked)

    def devices_for(self, pipeline: Pipeline) -> tuple[str, ...]:
        """The GPUs that its cameras may live on: its detector's once loaded, or else a trunk's."""
        if pipeline.detect:
            return self._detector_devices.get(pipeline.detect.model, ())
        trunks = (self._dispatcher.models.get(model_id(x.model)) for x in pipeline.classifiers)
        return next((trunk.devices for trunk in trunks if trunk and trunk.devices), ())

    async def download(self, pipeline: Pipeline) -> None:
        """Raises `ModelError`."""
        for model in pipeline.models:
            await self.once(("fetch", model), partial(self._read, download, model))

    def take_repairs(self, pipeline: Pipeline) -> list[str]:
        """What was wrong with the files of its models, if no camera has been told yet."""
        waiting = [self._repairs.get(model, []) for model in pipeline.models]
        # One at a time, since a load on another thread may be adding to them.
        return [repairs.pop(0) for repairs in waiting for _ in range(len(repairs))]

    async def trunk(self, manifest: ClassifierManifest) -> Trunk:
        load = partial(load_trunk, callers=self._cores)
        return await self.once(manifest, partial(self._read, load, manifest))

    async def trunk_to_export(self, manifest: ClassifierManifest) -> Trunk:
        """With its graphs whole in the cache, which the one that serves no longer needs."""
        trunk = await self.trunk(manifest)
        if await in_thread(keep_if_whole, trunk.networks[-1].entry):
            return trunk
        return await self._read(load_trunk, manifest)

    async def detector(self, manifest: DetectorManifest) -> LoadedDetector:
        """For the workers to serve frames with."""
        return await self.once(manifest, partial(self._open_detector, manifest))

    async def detector_on_gpu(self, manifest: DetectorManifest) -> LoadedDetector | None:
        """None where it would run on the CPU."""
        if not await in_thread(self._gpus_for, manifest):
            return None
        loaded = await self.detector(manifest)
        return loaded if loaded.devices else None

    async def offer(
        self, manifest: Manifest, target: Target, variants: tuple[Variant, ...], run: BatchRunner
    ) -> None:
        """Give the scheduler a shared model."""
        devices = await self._open_gpus(manifest, target)
        name = model_id(manifest)
        spec = ModelSpec(name, variants, manifest.max_batch, manifest.instances, devices=devices)
        self._dispatcher.set_model(with_batching(spec, manifest.batching), run)

    async def close(self) -> None:
        for task in self._loads.values():
            task.cancel()
        await asyncio.gather(*self._loads.values(), return_exceptions=True)

    def end_processes(self) -> None:
        """Once the workers have stopped, or a pass that is under way would be logged as lost."""
        for detector in self._forked:
            detector.close()

    async def once(self, key: object, load: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """All who give the same key share one load, which is repeated only if it fails."""
        task = self._loads.get(key)
        if task is None or (task.done() and task.exception()):
            task = self._loads[key] = asyncio.create_task(load())
            # What a load imports and builds is there for good, and it is so much that a full
            # garbage collection over it would make frames late.
            if self._realtime:
                task.add_done_callback(lambda _: gc.freeze())
        loaded: T = await asyncio.shield(task)
        return loaded

    async def _read(self, load: Callable[[M, Path], T], manifest: M) -> T:
        """Call `load` with the cache's folder, off the event loop."""
        repairs = self._repairs.setdefault(manifest, [])

        def run() -> T:
            turn = converting_alone if self._has_siblings else lambda *_: nullcontext()
            with collecting_repairs(repairs), turn(manifest, self.cache_dir):
                return load(manifest, self.cache_dir)

        return await in_thread(run)

    async def _open_detector(self, manifest: DetectorManifest) -> LoadedDetector:
        callers = min(self._cores, MOST_CALLERS) if manifest.serve == "student" else self._cores
        detector: Detector
        # A load that fails is tried again and again, so it must leave no process behind.
        with ExitStack() as unless_loaded:
            if await in_thread(can_fork, manifest):
                forked = ForkedDetector(self.launcher, manifest, realtime=self._realtime)
                self._forked.append(forked)
                unless_loaded.callback(self._forked.remove, forked)
                unless_loaded.callback(forked.close)
                repairs = await in_thread(forked.open, callers)
                self._repairs.setdefault(manifest, []).extend(repairs)
                detector = forked
            else:
                load = partial(load_detector, callers=callers, at_once=True)
                detector = await self._read(load, manifest)
            devices = await self._open_gpus(manifest, detector.target)
            loaded = await in_thread(profiled, detector, manifest.size, devices)
            unless_loaded.pop_all()
        self._detector_devices[manifest] = devices
        return loaded

    async def _open_gpus(self, manifest: Manifest, target: Target) -> tuple[str, ...]:
        gpus = self._gpus_for(manifest) if target.device != "cpu" else []
        return await self._dispatcher.gpus.open(gpus)

    def _gpus_for(self, manifest: Manifest) -> list[Gpu]:
        return choose_gpus(manifest, find_gpus())
