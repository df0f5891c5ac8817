"""Chooses where and how a converted model runs, and remembers the choice in its cache entry."""

from functools import partial
from pathlib import Path

from driftline.concurrency.allocator import release_memory
from driftline.domain.errors import ModelError
from driftline.inference.backends.interface import Runner, Target
from driftline.inference.backends.registry import available_backends
from driftline.inference.conversion import REFERENCE_TRIAL, load_probe
from driftline.inference.cuda.devices import choose_gpus, find_gpus, may_use_gpu
from driftline.inference.cuda.selection import place_on_gpus
from driftline.inference.hub import Manifest
from driftline.inference.network import INT8, Network
from driftline.inference.profiler import (
    Agreement,
    Placement,
    ProbeBatch,
    Trial,
    fastest,
    load_trials,
    race,
    save_trials,
)


def place(
    manifest: Manifest, networks: list[Network], agrees: Agreement, callers: int = 1
) -> Placement:
    """Compile `networks` for the fastest target that the manifest allows and that `agrees`.

    They are parts of the last one, which is the one that is checked and timed.
    """
    probe = load_probe(networks[-1].entry, agrees)
    on_cpu = partial(_place_on_cpu, manifest, networks, probe, callers)
    gpus = choose_gpus(manifest, find_gpus()) if may_use_gpu(manifest) else []
    placement = place_on_gpus(manifest, networks, probe, gpus, on_cpu) if gpus else on_cpu()
    release_memory()
    return placement


def trials_path(manifest: Manifest, network: Network) -> Path:
    return network.entry / f"trials-{manifest.backend or 'auto'}{manifest.precision or ''}.json"


def _place_on_cpu(
    manifest: Manifest, networks: list[Network], probe: ProbeBatch, callers: int
) -> Placement:
    *parts, whole = networks
    record = trials_path(manifest, whole)
    trials = load_trials(record)
    runner = None
    if fastest(trials) == INT8 and whole.calibration is None and not whole.has_int8():
        # Only a camera's frames can make that graph again, so it starts in floats once more.
        trials = []
    if (target := fastest(trials)) is None:
        trials, runner = _race(manifest, whole, probe, callers)
        if (target := fastest(trials)) is None:
            reasons = "; ".join(f"{trial.target}: {trial.refusal}" for trial in trials)
            fix = "Remove `backend` from its manifest" if manifest.backend else "Export it again"
            raise ModelError(f"Model {manifest.name} cannot be run ({reasons}). {fix}.")
        save_trials(record, trials)
    runners = [part.compile(target, callers) for part in parts]
    return Placement(target, (*runners, runner or whole.compile(target, callers)), tuple(trials))


def _race(
    manifest: Manifest, network: Network, probe: ProbeBatch, callers: int
) -> tuple[list[Trial], Runner | None]:
    names = (manifest.backend,) if manifest.backend else available_backends()
    targets = [Target(name) for name in names if name != "torch"]
    if network.calibration is not None and INT8.backend in names:
        targets.insert(0, INT8)
    if manifest.precision == "f32" or (manifest.precision == "int8" and INT8 in targets):
        targets = [target for target in targets if target.precision == manifest.precision]
    # torch was timed while it gave the reference output, which spares loading it again.
    known = load_trials(network.entry / REFERENCE_TRIAL) if "torch" in names else []
    if network.onnx is None:
        return [*known, *(Trial(t, None, "only torch can run it") for t in targets)], None
    builders = {target: partial(network.compile, target, callers) for target in targets}
    trials, runner = race(builders, probe, known=known)
    if fastest(trials) is None and "torch" in names:
        # Importing torch is too dear to do merely to see it lose.
        return race(
            {Target("torch"): partial(network.compile, Target("torch"))}, probe, known=trials
        )
    return trials, runner
