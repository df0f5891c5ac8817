"""Runs the parts of `driftline bench serving` against one server."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from driftline.benchmarks.perf.measurement import Measurement
from driftline.benchmarks.perf.plot import draw_curve, finish_curves
from driftline.benchmarks.serving.flood import CLIENTS, MODEL, flood
from driftline.benchmarks.serving.repository import (
    MAX_BATCH,
    SETTINGS,
    model_name,
    write_model,
)
from driftline.benchmarks.serving.server import running_server
from driftline.benchmarks.serving.throughput import ROUNDS, compare, sweep_model, sweep_rows

log = logging.getLogger(__name__)

METHOD = (
    "`driftline serve` with ResNet-18 in each setting, called as `driftline perf` does: one random "
    "image a request, as binary tensors over HTTP, from a client on the same cores. The baseline "
    "is torch with one instance and no batching. The next two settings each change one thing, and "
    f"the OpenVINO ones have two instances and dynamic batches of up to {MAX_BATCH}. A point is "
    "stable if three windows agree within 10%. Then the finalists, at their best concurrency, and "
    f"their bare backends take {ROUNDS} turns each. A bare backend has the same precision, and the "
    "batch size and use of threads that suit it best. Last, sample cameras are admitted with the "
    f"traffic pipeline at 5 fps and a 500 ms SLO. Once they are live, {CLIENTS} clients call the "
    f"bundled {MODEL} at 224 px: first each once a second, and then each again the moment that "
    "it is answered or refused."
)


@dataclass(frozen=True, slots=True)
class ServingSetup:
    sizes: Sequence[int]
    window_s: float
    cameras: int
    """0 leaves the flood out."""
    flood_s: float
    plot: Path | None = None


def bench_serving(setup: ServingSetup, cache_dir: Path) -> dict[str, Any]:
    figures: dict[str, Any] = {"method": METHOD, "window_s": setup.window_s}
    curves = {}
    with TemporaryDirectory(prefix="driftline-bench-") as folder:
        repository = Path(folder, "models")
        repository.mkdir()
        for size in setup.sizes:
            for name, changes in SETTINGS.items():
                write_model(repository / model_name(name, size), size, changes)
        with running_server(Path(folder), repository, cache_dir) as server:
            for size in setup.sizes:
                log.info("Sweeping %d settings at %d px", len(SETTINGS), size)
                sweeps = curves[size] = {
                    name: sweep_model(server, model_name(name, size), setup.window_s)
                    for name in SETTINGS
                }
                finalists = compare(server, repository, size, sweeps, cache_dir, setup.window_s)
                figures[f"{size}_px"] = {"sweep": sweep_rows(sweeps), "finalists": finalists}
            if setup.cameras:
                figures["flood"] = flood(server, setup.cameras, setup.flood_s)
    if setup.plot and curves:
        _plot(curves, setup.plot)
    return figures


def _plot(curves: Mapping[int, Mapping[str, Sequence[Measurement]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6 * len(curves), 5), layout="constrained")
    panels = figure.subplots(1, len(curves), squeeze=False)[0]
    for panel, (size, sweeps) in zip(panels, curves.items(), strict=True):
        for name, found in sweeps.items():
            draw_curve(panel, found, name)
        finish_curves(panel)
        panel.set_title(f"ResNet-18 at {size} px, by mean latency")
    figure.savefig(path, dpi=100)
