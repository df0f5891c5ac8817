"""Compiles one version of a served model for the backend and devices that its config names."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from driftline.domain.errors import ModelError
from driftline.domain.manifests import ClassifierManifest
from driftline.domain.serving import BYTES, ServedConfig, TensorSpec
from driftline.inference.backends.interface import Array, Runner, Target, summarise
from driftline.inference.backends.registry import available_backends
from driftline.inference.cache import entry_for
from driftline.inference.cuda.devices import (
    WITHOUT_GPU,
    choose_gpus,
    demands_gpu,
    find_gpus,
    may_use_gpu,
)
from driftline.inference.cuda.driver import Gpu
from driftline.inference.cuda.selection import Router, build_on_gpu, gpu_targets
from driftline.inference.network import Network
from driftline.inference.trunks.logits import load_classifier
from driftline.serving import warm_up
from driftline.serving.gpu_self_test import SelfTest
from driftline.serving.signature import Signature, complete, read_signature

log = logging.getLogger(__name__)

_LARGEST_FREE_LENGTH = 1024
"""TensorRT builds an engine for a range of shapes."""


@dataclass(frozen=True, slots=True)
class Compiled:
    config: ServedConfig
    """With all that the model file filled in."""
    signature: Signature
    runner: Runner
    target: Target
    gpus: tuple[Gpu, ...] = ()


def compile_model(config: ServedConfig, version: int, cache_dir: Path, callers: int) -> Compiled:
    """`callers` is how many threads must be able to run it at once. Raises `ModelError`."""
    source = config.versions[version]
    if isinstance(source, ClassifierManifest):
        network, classes = load_classifier(source, config.max_batch or 0, cache_dir)
        signature = Signature(
            (TensorSpec("input", "FP32", (-1, 3, source.size, source.size)),),
            (TensorSpec("logits", "FP32", (-1, classes)),),
        )
        config = complete(config, signature)
        backend = config.backend or available_backends()[0]
    else:
        assert isinstance(source, Path)
        signature = read_signature(source)
        config = complete(config, signature)
        network = _network(config, signature, source, cache_dir)
        backend = config.backend or "onnxruntime"
    tensors = (*signature.inputs, *signature.outputs)
    if backend != "onnxruntime" and any(each.datatype == BYTES for each in tensors):
        raise ModelError(f"Model {config.name} has strings. Run it on onnxruntime alone.")
    if on_gpus := _on_gpus(config, signature, network):
        return on_gpus
    if config.precision == "f16":
        note = f"Model {config.name} runs on the CPU, so tensorrt and its FP16 have no effect."
        config = _noted(replace(config, precision=None), note)
    target = Target(backend, config.precision or "f32")
    return Compiled(config, signature, network.compile(target, callers), target)


def _network(config: ServedConfig, signature: Signature, path: Path, cache_dir: Path) -> Network:
    first = signature.inputs[0]
    largest = [_LARGEST_FREE_LENGTH if n < 0 else n for n in first.dims]
    if config.max_batch and largest:
        largest[0] = config.max_batch
    files = [each.data for w in config.warm_ups for each in w.inputs.values()]
    stamps = [file.stat().st_mtime_ns for file in files if isinstance(file, Path) and file.exists()]
    entry = entry_for(cache_dir, config.name, path, config.warm_ups, stamps)
    calibration = partial(_calibration, config)
    return Network("model", entry, path, None, tuple(largest), calibration)


def _calibration(config: ServedConfig) -> list[Array]:
    batches = [next(iter(inputs.values())) for _, inputs in warm_up.samples(config)]
    is_plain = len(config.inputs) == 1 and config.inputs[0].reshape is None
    if not is_plain or not any(batch.any() for batch in batches):
        raise ModelError(
            f"Model {config.name} cannot run in INT8. That needs a model of one input, and a "
            "model_warmup with typical data in an input_data_file, to set its ranges by."
        )
    return batches


def _on_gpus(config: ServedConfig, signature: Signature, network: Network) -> Compiled | None:
    """On each that passes a self-test. Unverified on a GPU."""
    precision = config.precision or "f32"
    wish = ClassifierManifest(
        config.name, "", backend=config.backend, instances=config.instances, precision=precision
    )
    placed: dict[Gpu, tuple[Target, Runner]] = {}
    test = None
    for gpu in choose_gpus(wish, find_gpus()) if may_use_gpu(wish) else ():
        for target in gpu_targets(wish, network, gpu)[:1]:
            test = test or SelfTest(signature.inputs, network.compile(Target(target.backend)))
            try:
                runner = build_on_gpu(network, gpu, target)
                agrees = test.agrees(runner)
            except Exception as error:  # Each library fails in its own way.
                failure = f"Model {config.name} fails on {gpu.device} ({summarise(error)})."
                if demands_gpu(wish):
                    raise ModelError(f"{failure} Check the driver, or {WITHOUT_GPU}.") from error
                log.warning("%s It will not run there.", failure)
                continue
            placed[gpu] = target, runner
            if not agrees:
                # No reason to refuse it: a model that ranks or samples may differ on noise.
                note = f"Model {config.name} answers otherwise on {gpu.device} than on the CPU."
                config = _noted(config, f"{note} Check it on your own data.")
    if placed:
        target, default = next(iter(placed.values()))
        router = Router({gpu: runner for gpu, (_, runner) in placed.items()}, default)
        return Compiled(config, signature, router, target, tuple(placed))
    if demands_gpu(wish):
        raise ModelError(
            f"Model {config.name} asks for a GPU, which its backend cannot use here. "
            "Run `make install-gpu`, or set its instances' kind to KIND_CPU."
        )
    return None


def _noted(config: ServedConfig, note: str) -> ServedConfig:
    return replace(config, notes=(*config.notes, note))
