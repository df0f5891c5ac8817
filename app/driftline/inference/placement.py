"""Chooses where and how a converted model runs, and remembers the choice in its cache entry."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from driftline.domain.errors import ModelError
from driftline.inference.backends.interface import Runner, Target
from driftline.inference.backends.registry import available_backends, get_backend
from driftline.inference.conversion import REFERENCE_TRIAL, load_probe
from driftline.inference.hub import Manifest
from driftline.inference.profiler import Agreement, Trial, fastest, load_trials, race, save_trials

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, slots=True)
class Network:
    """One network in the forms that it can be run from."""

    onnx: Path
    """Absent from the disk if the network could not be exported."""
    module: "Callable[[], nn.Module] | None"
    """Loads it into torch. None for a user's ONNX file."""

    def compile(self, target: Target, callers: int = 1) -> Runner:
        if target.backend == "torch" and self.module is not None:
            from driftline.inference.backends.pytorch import TorchRunner

            return TorchRunner(self.module())
        return get_backend(target.backend).compile_onnx(self.onnx, callers=callers)


@dataclass(frozen=True, slots=True)
class Placement:
    target: Target
    runner: Runner
    trials: tuple[Trial, ...]


def place(
    manifest: Manifest, network: Network, entry: Path, agrees: Agreement, callers: int = 1
) -> Placement:
    """Compile `network` for the fastest target that the manifest allows and that `agrees`."""
    record = entry / f"trials-{manifest.backend or 'auto'}.json"
    trials, runner = load_trials(record), None
    if fastest(trials) is None:
        trials, runner = _race_on_cpu(manifest, network, entry, agrees, callers)
    target = fastest(trials)
    if target is None:
        reasons = "; ".join(f"{trial.target.backend}: {trial.refusal}" for trial in trials)
        fix = "Remove `backend` from its manifest" if manifest.backend else "Export it again"
        raise ModelError(f"Model {manifest.name} cannot be run ({reasons}). {fix}.")
    if not record.exists():
        save_trials(record, trials)
    runner = runner or network.compile(target, callers)
    release_memory()
    return Placement(target, runner, tuple(trials))


def _race_on_cpu(
    manifest: Manifest, network: Network, entry: Path, agrees: Agreement, callers: int
) -> tuple[list[Trial], Runner | None]:
    names = (manifest.backend,) if manifest.backend else available_backends()
    # torch was timed while it gave the reference output, which spares loading it again.
    known = load_trials(entry / REFERENCE_TRIAL) if "torch" in names else []
    if known or (network.module is None and not manifest.backend):
        names = tuple(name for name in names if name != "torch")
    if network.onnx.exists() or manifest.backend == "torch":
        candidates = {Target(n): partial(network.compile, Target(n), callers) for n in names}
        return race(candidates, load_probe(entry, agrees), known=known)
    return [*known, *(Trial(Target(n), None, "it cannot be exported") for n in names)], None


def release_memory() -> None:
    """Hand back to the system what loading freed. glibc keeps it otherwise."""
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)
