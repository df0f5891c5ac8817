"""`driftline bench gpu`: checks the CUDA path on this machine's GPUs, and times it."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from driftline.domain.manifests import ClassifierManifest, DetectorManifest, InstanceGroup
from driftline.inference.backends.interface import Target
from driftline.inference.cuda.capture_policy import WARM_RUNS
from driftline.inference.cuda.devices import find_gpus
from driftline.inference.cuda.driver import Driver, DriverError, Gpu
from driftline.inference.cuda.partitions import GpuPartition, Need, open_partitions
from driftline.inference.detectors.loading import load_detector, load_torch_detector
from driftline.inference.detectors.tuning import MIN_AGREEMENT, compare
from driftline.inference.patterns import dead_leaves
from driftline.inference.profiler import time_batches
from driftline.inference.trunks.trunk import load_trunk
from driftline.media.sample.scene import SampleScene

_NEEDS = (Need("serving", 3), Need("learning", 1, urgent=False))
_FRAMES = 8
_time = partial(time_batches, repeats=100, warm_ups=WARM_RUNS)

METHOD = (
    "Each model is loaded as the server loads it, self-test included. Agreement is the share of "
    f"confident objects in {_FRAMES} frames of the sample camera that the GPU and plain torch on "
    "the CPU both find. Times are wall-clock, from pictures in host memory to results in host "
    "memory. The GPU is then split 3 to 1, and each partition is checked and timed on one frame, "
    "alone and while the other runs the detector without pause."
)


def bench_gpu(
    detector: DetectorManifest, classifier: ClassifierManifest, cache_dir: Path
) -> dict[str, Any]:
    """Figures and method, ready for JSON. `verified` is true if every GPU passed every check."""
    gpus = [_bench_one(gpu, detector, classifier, cache_dir) for gpu in find_gpus()]
    return {
        "method": METHOD if gpus else "CUDA sees no GPU on this machine, so nothing was run.",
        "verified": bool(gpus) and all(gpu["passed"] for gpu in gpus),
        "gpus": gpus,
    }


def _bench_one(
    gpu: Gpu, detector_manifest: DetectorManifest, classifier: ClassifierManifest, cache_dir: Path
) -> dict[str, Any]:
    scene = SampleScene(0, "day")
    frames = [scene.render(7.0 * n).rgb for n in range(_FRAMES)]
    expected = load_torch_detector(detector_manifest).detect(frames)
    here = (InstanceGroup(device=gpu.device),)
    detector = load_detector(replace(detector_manifest, instances=here), cache_dir)
    trunk = load_trunk(replace(classifier, instances=here), cache_dir)
    crop = dead_leaves(1, trunk.size, trunk.size)

    def detect(count: int) -> object:
        return detector.detect(frames[:count])

    def classify(count: int) -> object:
        return trunk.features(crop.repeat(count, axis=0), len(trunk.dims) - 1)

    def agreement() -> float:
        return compare([detector.detect([frame])[0] for frame in frames], expected).share

    report: dict[str, Any] = {
        **asdict(gpu),
        "detector": _timed(detector.target, detect, (1, 2, 4, 8)) | {"agreement": agreement()},
        "classifier": _timed(trunk.target, classify, (1, 8, 32)),
        "partitions": [],
        "reading": None,
    }
    partitions = open_partitions(gpu, _NEEDS)
    for partition, other in zip(partitions, reversed(partitions), strict=True):
        with partition.enter():
            (alone,) = _time(detect, (1,))
            with _busy(other, lambda: detect(_FRAMES)):
                (beside,) = _time(detect, (1,))
                agreed = agreement()
                with suppress(DriverError):
                    report["reading"] = asdict(Driver().read(gpu))
        report["partitions"].append(
            {
                "name": partition.name,
                "kind": partition.kind,
                "share": partition.share,
                "agreement": agreed,
                "alone": asdict(alone),
                "beside_load": asdict(beside),
            }
        )
    checked = [report["detector"], *report["partitions"]]
    return report | {"passed": all(part["agreement"] >= MIN_AGREEMENT for part in checked)}


def _timed(
    target: Target, run: Callable[[int], object], batches: tuple[int, ...]
) -> dict[str, Any]:
    timings = _time(run, batches)
    return {"target": str(target), "timings": [asdict(timing) for timing in timings]}


@contextmanager
def _busy(partition: GpuPartition, work: Callable[[], object]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        with partition.enter():
            while not done.is_set():
                work()

    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        load.result()
