"""Moves a model to the GPUs that pass a self-test against the CPU's output, at every start."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from driftline.domain.errors import CapacityError, ModelError
from driftline.inference.backends.interface import Array, Runner, Target, summarise
from driftline.inference.cuda.capture_policy import WARM_RUNS
from driftline.inference.cuda.devices import WITHOUT_GPU, demands_gpu, wanted_devices
from driftline.inference.cuda.driver import Gpu
from driftline.inference.cuda.partitions import current_partition
from driftline.inference.cuda.recovery import GpuRunner, Recovering
from driftline.inference.hub import Manifest
from driftline.inference.network import Network
from driftline.inference.profiler import (
    Placement,
    ProbeBatch,
    Trial,
    fastest,
    load_trials,
    race,
    save_trials,
)

log = logging.getLogger(__name__)

Builder = Callable[[Network, Gpu, Target], GpuRunner]


class Router:
    """Runs on the GPU of the calling thread's partition, and outside any on `default`."""

    def __init__(self, by_gpu: Mapping[Gpu, Runner], default: Runner) -> None:
        self._by_gpu = by_gpu
        self._default = default

    def __call__(self, *inputs: Array) -> list[Array]:
        partition = current_partition()
        runner = self._by_gpu.get(partition.gpu) if partition else None
        return (runner or self._default)(*inputs)


def gpu_targets(manifest: Manifest, network: Network, gpu: Gpu) -> list[Target]:
    targets = []
    if network.onnx is not None and manifest.backend in (None, "onnxruntime"):
        from driftline.inference.cuda.onnx_runner import gpu_precisions

        targets += [Target("onnxruntime", precision, gpu.device) for precision in gpu_precisions()]
    if network.module is not None and manifest.backend in (None, "torch"):
        targets += [Target("torch", "f16", gpu.device), Target("torch", "f32", gpu.device)]
    targets = [t for t in targets if manifest.precision in (None, t.precision)]
    # Before Volta, FP16 saves nothing.
    return [t for t in targets if t.precision == "f32" or gpu.capability >= (7, 0)]


def build_on_gpu(network: Network, gpu: Gpu, target: Target) -> GpuRunner:
    if target.backend == "torch":
        from driftline.inference.cuda.torch_runner import TorchGpuRunner

        assert network.module is not None
        # What cannot be traced branches on its data, and so cannot be captured either.
        capture = network.onnx is not None
        name = f"The network {network.name}"
        return TorchGpuRunner(network.module(), gpu, target.precision, capture=capture, name=name)
    from driftline.inference.cuda.onnx_runner import OnnxGpuRunner

    assert network.onnx is not None
    batch = network.largest_input[0]
    engines = network.entry / f"{network.name}-tensorrt-{batch}-{_model_of(gpu)}"
    return OnnxGpuRunner(network.onnx, gpu, target.precision, network.largest_input, engines)


def place_on_gpus(
    manifest: Manifest,
    networks: Sequence[Network],
    probe: ProbeBatch,
    gpus: Sequence[Gpu],
    on_cpu: Callable[[], Placement],
    build: Builder = build_on_gpu,
) -> Placement:
    """`on_cpu` is called only once it is needed: when no GPU passes, or one runs out of memory."""
    on_cpu = cache(on_cpu)

    def cpu_runner(index: int, *inputs: Array) -> list[Array]:
        return on_cpu().runners[index](*inputs)

    fallbacks = [partial(cpu_runner, index) for index in range(len(networks))]
    passed: dict[Gpu, tuple[Target, list[Runner]]] = {}
    all_trials: list[Trial] = []
    for gpu in gpus:
        trials, winner = _self_test(manifest, networks[-1], probe, gpu, build)
        all_trials += trials
        if winner is None or (target := fastest(trials)) is None:
            _refuse(manifest, gpu, trials)
            continue
        try:
            runners = [*(build(network, gpu, target) for network in networks[:-1]), winner]
        except (RuntimeError, CapacityError) as error:  # Only the tested part had room.
            _refuse(manifest, gpu, [Trial(target, None, summarise(error))])
            continue
        passed[gpu] = target, [Recovering(*pair) for pair in zip(runners, fallbacks, strict=True)]
    if not passed:
        return on_cpu()
    target, defaults = next(iter(passed.values()))
    if "cpu" in wanted_devices(manifest):
        on_cpu()
        defaults = list(fallbacks)
    routers = (
        Router({gpu: runners[index] for gpu, (_, runners) in passed.items()}, default)
        for index, default in enumerate(defaults)
    )
    return Placement(target, tuple(routers), tuple(all_trials))


def _self_test(
    manifest: Manifest, network: Network, probe: ProbeBatch, gpu: Gpu, build: Builder
) -> tuple[list[Trial], GpuRunner | None]:
    """The last winner on this kind of card is tested alone. If it fails, all the targets race."""

    # Since Ampere, f32 convolutions round to TF32, which has no more digits than FP16.
    agrees = probe.agrees
    probe = replace(probe, agrees=lambda actual, expected, _: agrees(actual, expected, "f16"))

    def warmed(target: Target) -> GpuRunner:
        runner = build(network, gpu, target)
        # So that the graph, where there will be one, is what gets checked and timed.
        for _ in range(WARM_RUNS):
            runner(*probe.inputs)
        return runner

    targets = gpu_targets(manifest, network, gpu)
    record = network.entry / f"trials-{manifest.backend or 'auto'}-{_model_of(gpu)}.json"
    last = fastest(load_trials(record))
    if last is not None and (last := replace(last, device=gpu.device)) in targets:
        trials, winner = race({last: partial(warmed, last)}, probe)
        if winner is not None:
            return trials, winner
    builders = {target: partial(warmed, target) for target in targets}
    trials, winner = race(builders, probe, patience_s=float("inf"))
    save_trials(record, trials)
    return trials, winner


def _refuse(manifest: Manifest, gpu: Gpu, trials: Sequence[Trial]) -> None:
    reasons = "; ".join(f"{trial.target}: {trial.refusal}" for trial in trials)
    message = (
        f"Model {manifest.name} failed its self-test on {gpu.device} "
        f"({reasons or 'no installed backend that its manifest allows can use a GPU'})"
    )
    if demands_gpu(manifest):
        raise ModelError(f"{message}. Check the driver and `backend`, or {WITHOUT_GPU}.")
    log.warning("%s, and will not run there.", message)


def _model_of(gpu: Gpu) -> str:
    return re.sub(r"\W+", "-", f"{gpu.name} {gpu.driver_version}")
