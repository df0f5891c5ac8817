"""Latency against throughput, and what the latency is made of."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from driftline.benchmarks.perf.measurement import Measurement
from driftline.benchmarks.perf.report import latency_name
from driftline.domain.errors import ConfigError


def check_plot(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ConfigError(f"Cannot draw {path}. End its name in .png, .svg or .pdf.")


def plot_sweep(
    sweep: Sequence[Measurement], title: str, percentile: int | None, path: Path
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    curve, parts = figure.subplots(1, 2)
    draw_curve(curve, sweep, latency_name(percentile))
    if percentile != 99:
        tail_ms = [found.percentiles_us[99] / 1e3 for found in sweep]
        curve.plot([m.inferences_per_s for m in sweep], tail_ms, ".:", color="0.5", label="p99")
    finish_curves(curve)

    layers = {"Client": [m.send_us + m.receive_us for m in sweep]}
    servers = [m.server for m in sweep if m.server]
    if len(servers) == len(sweep):
        layers["Network and server overhead"] = [m.network_us for m in sweep]
        layers["Compute"] = [server.compute_us for server in servers]
        layers["Queue"] = [server.queue_us for server in servers]
    else:
        layers["Network and server"] = [m.wait_us for m in sweep]
    levels = [str(m.concurrency) for m in sweep]
    below = np.zeros(len(sweep))
    for name, times_us in layers.items():
        parts.bar(levels, np.divide(times_us, 1e3), bottom=below, label=name)
        below += np.divide(times_us, 1e3)
    parts.set(xlabel="Concurrency", ylabel="Average latency (ms)", ylim=(0, below.max() * 1.1))
    parts.legend(loc="upper left", reverse=True)
    figure.savefig(path, dpi=100)


def draw_curve(panel: Any, sweep: Sequence[Measurement], label: str) -> None:
    """Each point bears its concurrency, and is hollow if it never settled."""
    points = [(found.inferences_per_s, found.latency_us / 1e3) for found in sweep]
    (line,) = panel.plot(*zip(*points, strict=True), label=label)
    colour = line.get_color()
    for found, point in zip(sweep, points, strict=True):
        panel.plot(*point, "o", color=colour, markerfacecolor=colour if found.stable else "white")
        offset = {"xytext": (6, -3), "textcoords": "offset points"}
        panel.annotate(found.concurrency, point, color=colour, fontsize=8, **offset)


def finish_curves(panel: Any) -> None:
    panel.set(xlabel="Inferences a second", ylabel="Latency (ms)")
    panel.set(xlim=(0, panel.dataLim.x1 * 1.1), ylim=(0, panel.dataLim.y1 * 1.1))
    panel.grid(color="0.9")
    panel.legend(title="Numbers are concurrency.\nHollow points are unstable.", title_fontsize=8)
