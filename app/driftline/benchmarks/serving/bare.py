"""A served model's backend with no server around it, at its own best."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from driftline.concurrency.cpu import usable_cores
from driftline.config.repository import read_model
from driftline.domain.manifests import ClassifierManifest
from driftline.inference.backends.interface import Array
from driftline.inference.trunks.logits import load_classifier
from driftline.serving.compiling import compile_model

BATCH_SIZES = (1, 2, 4, 8, 16)


@dataclass(frozen=True, slots=True)
class Bare:
    threads: str
    callers: Sequence[Callable[[Array], object]]
    """Each runs on a thread of its own."""
    batch: Array

    def inferences_per_s(self, seconds: float) -> float:
        with ThreadPoolExecutor(len(self.callers)) as pool:
            return sum(pool.map(partial(self._rate, seconds), self.callers))

    def _rate(self, seconds: float, call: Callable[[Array], object]) -> float:
        call(self.batch)  # A new shape is compiled on its first call.
        calls = 0
        start_s = time.monotonic()
        while (elapsed_s := time.monotonic() - start_s) < seconds:
            call(self.batch)
            calls += 1
        return calls * len(self.batch) / elapsed_s


def best_bare(folder: Path, cache_dir: Path, seconds: float) -> Bare:
    """Tries each use of threads at rising batch sizes, until two in a row have gained nothing."""
    config = read_model(folder)
    cores = usable_cores()
    manifest = config.versions[1]
    compiled = compile_model(config, 1, cache_dir, cores)
    assert isinstance(manifest, ClassifierManifest)
    ways: list[tuple[str, Sequence[Callable[[Array], object]]]] = [
        ("one caller a core", [compiled.runner] * cores)
    ]
    if compiled.target.backend == "openvino":
        ways += _own_threads(manifest, compiled.target.precision, cache_dir, cores)
    shape = max(BATCH_SIZES), 3, manifest.size, manifest.size
    pictures = np.random.default_rng(0).random(shape, np.float32)
    tried: list[tuple[float, Bare]] = []
    for threads, callers in ways:
        rates: list[float] = []
        for size in BATCH_SIZES:
            bare = Bare(threads, callers, pictures[:size])
            rates.append(bare.inferences_per_s(seconds))
            tried.append((rates[-1], bare))
            if max(rates) not in rates[-2:]:
                break
    return max(tried, key=lambda each: each[0])[1]


def _own_threads(
    manifest: ClassifierManifest, precision: str, cache_dir: Path, cores: int
) -> Iterator[tuple[str, Sequence[Callable[[Array], object]]]]:
    """OpenVINO left to arrange the cores itself, with none of Driftline's code in the call."""
    import openvino as ov

    network = load_classifier(manifest, 1, cache_dir)[0]
    core = ov.Core()
    assert network.calibration is not None
    is_int8 = precision == "int8"
    graph = network.quantise(network.calibration())[0] if is_int8 else core.read_model(network.onnx)
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": cores}
    for hint in ("LATENCY", "THROUGHPUT"):
        model = core.compile_model(graph, "CPU", {**settings, "PERFORMANCE_HINT": hint})
        count = model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        requests = [model.create_infer_request() for _ in range(count)]
        yield f"OpenVINO's {hint} hint", [partial(r.infer, share_inputs=True) for r in requests]
