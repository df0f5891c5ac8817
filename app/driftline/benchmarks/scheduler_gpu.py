"""The scheduler benchmark's simulated GPU: shares by need and windowed batching, against others."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean
from typing import Any

from driftline.benchmarks.scheduler_workloads import BUSY_CROPS, MEAN_CROPS, MS, S
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import ModelSpec, Partition, StageSpec, StreamSpec, Variant
from driftline.simulation.score import SimScore
from driftline.simulation.simulate import OURS, run_ours
from driftline.simulation.traffic import draw_traffic
from driftline.simulation.tuning import BASELINES, tune
from driftline.simulation.workload import Camera, Drift, Workload

SEEDS = (1, 2, 3, 4, 5)
SIZES = (3, 5, 7)
"""How many times the site has each pipeline's cameras."""
BY_NEED = "by need"
EQUAL = "equal"
UNSPLIT = "unsplit"
LAYOUTS = (BY_NEED, EQUAL, UNSPLIT)

_GROUPS = 16
_SERIAL = 0.2
_STEP_NS = 5 * MS
_RETRAINING = 0.15
_DRIFTING_EVERY = 3


def _model(name: str, fixed_ms: float, item_ms: float, max_batch: int) -> ModelSpec:
    cost = CostCurve(fixed_ms * MS, item_ms * MS, serial=_SERIAL, tail=1.2)
    return ModelSpec(name, (Variant(name, 1.0, cost),), max_batch)


_MODELS = (_model("large", 8, 4, 16), _model("small", 4, 1, 16), _model("trunk", 2, 0.1, 96))


@dataclass(frozen=True, slots=True)
class _Pipeline:
    name: str
    cameras: int
    slo_ms: int
    stages: tuple[StageSpec, ...]


_TRUNK = StageSpec("type", "trunk", "detect", BUSY_CROPS, divisible=True)
_PIPELINES = (
    _Pipeline("traffic", 5, 500, (StageSpec("detect", "large"), _TRUNK)),
    _Pipeline("people", 2, 500, (StageSpec("detect", "large"),)),
    _Pipeline("doors", 1, 200, (StageSpec("detect", "small"),)),
)

METHOD = (
    f"No GPU was measured: every cost is assumed. The card has {_GROUPS} groups of "
    "multiprocessors. On all of it, a batch's p99 is "
    + ", ".join(
        f"{model.variants[0].cost.fixed_ns / MS:g} ms + {model.variants[0].cost.item_ns / MS:g} "
        f"ms an item for the {model.id} model"
        for model in _MODELS
    )
    + f", and {_STEP_NS / MS:g} ms for a training step. {_SERIAL:.0%} of each does not grow on a "
    "smaller share, and partitions do not slow each other. Three pipelines of unequal load run at "
    f"5 fps, and every third camera drifts and wants retraining: {_RETRAINING:.0%} of the card in "
    "all. Each model has one variant, and admission is off. Every baseline is tuned on each "
    "seed's own frames in each layout, and the best of them is taken. Goodput is a part of all "
    "frames, as the mean over the seeds. The gains are the least and the most goodput, on any "
    "seed, by which Driftline with shares by need is ahead of that row."
)


def gpu_site(size: int, layout: str, seconds: float, seed: int) -> Workload:
    """The same cameras and frames in every layout."""
    cameras = []
    for pipeline in _PIPELINES:
        pool = "card" if layout == UNSPLIT else pipeline.name
        stages = tuple(replace(stage, pool=pool) for stage in pipeline.stages)
        for index in range(size * pipeline.cameras):
            stream = StreamSpec(f"{pipeline.name}-{index}", S // 5, pipeline.slo_ms * MS, stages)
            cameras.append(Camera(stream, {"type": MEAN_CROPS}, jitter_ns=20 * MS))
    rng = random.Random(seed)
    drifting = range(0, len(cameras), _DRIFTING_EVERY)
    steps = max(round(_RETRAINING * seconds * S / _STEP_NS / len(drifting)), 1)
    for index in drifting:
        at_ns = round(rng.uniform(0.1, 0.5) * seconds * S)
        drift = Drift(at_ns, rng.uniform(0.2, 0.5), steps, _STEP_NS, _SERIAL)
        cameras[index] = replace(cameras[index], drift=drift)
    pools = dict.fromkeys(camera.stream.stages[0].pool for camera in cameras)
    return Workload(
        round(seconds * S),
        tuple(Partition(pool, "cuda:0", 1 / len(pools), pool=pool) for pool in pools),
        _MODELS,
        tuple(cameras),
        seed=seed,
        gpu_groups=_GROUPS if layout == BY_NEED else 0,
    )


def compare_on_gpu(
    seconds: float = 5,
    seeds: Sequence[int] = SEEDS,
    sizes: Sequence[int] = SIZES,
    each: Callable[..., Iterable[dict[str, SimScore]]] = map,
) -> dict[str, Any]:
    cases = list(product(sizes, LAYOUTS, seeds))
    sites = [gpu_site(size, layout, seconds, seed) for size, layout, seed in cases]
    scores = dict(zip(cases, each(_contest, sites), strict=True))
    rows = []
    for size, layout in product(sizes, LAYOUTS):
        runs = [scores[size, layout, seed] for seed in seeds]
        leaders = [max(BASELINES, key=lambda name: run[name].goodput) for run in runs]
        ours = [scores[size, BY_NEED, seed][OURS] for seed in seeds]
        for policy, names in ((OURS, [OURS] * len(runs)), ("best baseline", leaders)):
            theirs = [run[name] for run, name in zip(runs, names, strict=True)]
            rows.append(
                {
                    "cameras": size * sum(pipeline.cameras for pipeline in _PIPELINES),
                    "shares": layout,
                    "policy": policy,
                    "chosen": ", ".join(sorted(set(names))),
                    **_figures(theirs, ours),
                }
            )
    return {"method": METHOD, "seconds": seconds, "seeds": list(seeds), "sites": rows}


def _contest(workload: Workload) -> dict[str, SimScore]:
    traffic = draw_traffic(workload)
    tuned = {name: tune(name, workload, traffic)[1] for name in BASELINES}
    return {OURS: run_ours(workload, traffic), **tuned}


def _figures(runs: Sequence[SimScore], ours: Sequence[SimScore]) -> dict[str, Any]:
    """`ours` is Driftline with shares by need, on the same seeds."""
    gains = [(a.goodput - b.goodput) / b.frames for a, b in zip(ours, runs, strict=True)]
    return {
        "goodput": round(fmean(run.goodput / run.frames for run in runs), 4),
        "missed": round(fmean(run.misses / run.frames for run in runs), 4),
        "training_steps": round(fmean(run.steps for run in runs)),
        "least_gain": round(min(gains), 4),
        "most_gain": round(max(gains), 4),
    }
