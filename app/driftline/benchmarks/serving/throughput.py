"""Each setting at concurrency 1 to 8, then the best beside the baseline and the bare backend."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from driftline.benchmarks.perf.measurement import Measurement
from driftline.benchmarks.perf.sweep import AGREEING, Method, sweep
from driftline.benchmarks.serve_process import ServeProcess
from driftline.benchmarks.serving.bare import best_bare
from driftline.benchmarks.serving.repository import ACCELERATED, BASELINE, model_name
from driftline.benchmarks.serving.server import load_on

log = logging.getLogger(__name__)

LEVELS = range(1, 9)
ROUNDS = 4


def sweep_model(
    server: ServeProcess,
    model: str,
    window_s: float,
    levels: Sequence[int] = LEVELS,
    retries: int = 1,
) -> list[Measurement]:
    method = Method(window_s, max_windows=AGREEING + retries)
    with load_on(server, model) as (client, load):
        return list(sweep(client, load, levels, method))


def compare(
    server: ServeProcess,
    repository: Path,
    size: int,
    sweeps: Mapping[str, Sequence[Measurement]],
    cache_dir: Path,
    window_s: float,
) -> list[dict[str, Any]]:
    """Measured afresh and in turns: the best of many short figures is partly luck."""
    peaks = {name: max(found, key=_throughput) for name, found in sweeps.items()}
    best = max(peaks, key=lambda name: _throughput(peaks[name]))
    finalists = list(dict.fromkeys((BASELINE, ACCELERATED, best)))
    log.info("Comparing the best at %d px with the baseline and the bare backend", size)

    def served(name: str) -> float:
        levels = [peaks[name].concurrency]
        return _throughput(sweep_model(server, model_name(name, size), window_s, levels, 0)[0])

    bares = {
        name: best_bare(repository / model_name(name, size), cache_dir, window_s)
        for name in finalists[1:]
    }
    turns: dict[tuple[str, str], Callable[[], float]] = {}
    for name in finalists:
        turns[name, "served"] = partial(served, name)
        if name in bares:
            turns[name, "bare"] = partial(bares[name].inferences_per_s, AGREEING * window_s)
    rounds = [{key: measure() for key, measure in turns.items()} for _ in range(ROUNDS)]
    rates = {key: fmean(each[key] for each in rounds) for key in turns}

    def row(name: str) -> dict[str, Any]:
        rate = rates[name, "served"]
        bare = bares.get(name)
        return {
            "setting": name,
            "concurrency": peaks[name].concurrency,
            "infer_per_s": round(rate, 1),
            "times_baseline": round(rate / rates[BASELINE, "served"], 2),
            "bare_per_s": round(rates[name, "bare"], 1) if bare else None,
            "share_of_bare": round(rate / rates[name, "bare"], 3) if bare else None,
            "bare_at": f"batch {len(bare.batch)}, {bare.threads}" if bare else None,
        }

    return [row(name) for name in finalists]


def sweep_rows(sweeps: Mapping[str, Sequence[Measurement]]) -> list[dict[str, Any]]:
    return [
        {
            "setting": name,
            "concurrency": each.concurrency,
            "infer_per_s": round(each.inferences_per_s, 1),
            "mean_ms": round(each.mean_us / 1e3, 1),
            "queue_ms": each.server and round(each.server.queue_us / 1e3, 1),
            "batch": each.server
            and round(each.server.inferences / max(each.server.executions, 1), 1),
            "stable": each.stable,
        }
        for name, found in sweeps.items()
        for each in found
    ]


def _throughput(found: Measurement) -> float:
    return found.inferences_per_s
