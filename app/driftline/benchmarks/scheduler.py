"""`driftline bench scheduler`: the scheduler against its baselines, on a virtual clock."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from itertools import product
from multiprocessing import get_context
from statistics import median
from typing import Any

from driftline.benchmarks import scheduler_workloads as workloads
from driftline.benchmarks.scheduler_gpu import compare_on_gpu
from driftline.benchmarks.scheduler_workloads import KINDS, MS, Costs, S
from driftline.scheduling.actions import Action, RunBatch, RunStep
from driftline.scheduling.events import Event
from driftline.scheduling.memory import MemoryManager
from driftline.scheduling.scheduler import Scheduler
from driftline.simulation.driver import Simulator
from driftline.simulation.paging import LruManager, draw_site, page
from driftline.simulation.score import SimScore
from driftline.simulation.simulate import OURS, run_ours
from driftline.simulation.traffic import draw_traffic
from driftline.simulation.tuning import BASELINES, tune
from driftline.simulation.workload import Drift, Episodes, Workload

_LOADS = (0.7, 0.9, 1.2)
_OVERRUNS = Episodes(every_ns=5 * S, length_ns=2 * S, factor=2)

METHOD = (
    "Simulated on two cores with the given costs. Run times are log-normal with their p99 on the "
    "cost curve. Capacity is the frame rate at which typical unbatched frames on the most accurate "
    "variants fill both cores; under `saturated`, on the cheapest ones. "
    "Goodput is on-time frames weighted by the accuracy that served "
    f"them: exits are assumed to score {workloads.EXIT_ACCURACIES}, and a drifted camera loses "
    "its impact until training steps win it back. Admission is off. Each baseline is tuned for "
    "goodput on each workload's own frames; Driftline keeps its defaults. Decision times are real, "
    "in thread CPU time."
)


def bench_scheduler(costs: Costs, *, seconds: float = 20, seed: int = 1) -> dict[str, Any]:
    """Figures and method, ready for JSON. `scheduler_costs.profile_costs` measures `costs`."""
    with _processes() as pool:
        baselines = compare(costs, seconds, seed, each=pool.map)
        saturated = compare(costs, seconds / 2, seed, loads=(1.2,), exit=0, each=pool.map)
    return {
        "method": METHOD,
        "seconds": seconds,
        "seed": seed,
        "costs": asdict(costs),
        "baselines": baselines,
        "saturated": saturated,
        **bench_simulated_gpu(),
        "overruns": overruns(costs, seconds, seed),
        "flood": flood(costs, seconds, seed),
        "memory": memory(seconds, seed),
        "decisions": [decisions(costs, cameras, seed) for cameras in (10, 50, 200, 1000)],
    }


def bench_simulated_gpu() -> dict[str, Any]:
    """The part that needs no costs of this machine's."""
    with _processes() as pool:
        return {"simulated_gpu": compare_on_gpu(each=pool.map)}


def compare(
    costs: Costs,
    seconds: float,
    seed: int,
    *,
    loads: Sequence[float] = _LOADS,
    exit: int = -1,
    each: Callable[..., Iterable[dict[str, Any]]] = map,
) -> dict[str, Any]:
    cases = list(product(KINDS, loads))
    sites = [workloads.loaded(costs, kind, load, seconds, seed, exit=exit) for kind, load in cases]
    rows = [
        {"kind": kind, "load": load, **row}
        for (kind, load), row in zip(cases, each(_contest, sites), strict=True)
    ]
    misses = {
        name: sum(row["policies"][name]["misses"] for row in rows) for name in (OURS, *BASELINES)
    }
    fewest = min(BASELINES, key=misses.__getitem__)
    return {
        "workloads": rows,
        "misses": misses,
        "fewest_misses_baseline": fewest,
        "misses_removed": _removed(misses[OURS], misses[fewest]),
    }


def overruns(costs: Costs, seconds: float, seed: int) -> dict[str, Any]:
    """The same scheduler with its variant fixed and free, while the machine keeps slowing down."""
    misses = {"fixed": 0, "adapting": 0}
    for kind, load in product(KINDS, _LOADS[:2]):
        workload = replace(workloads.loaded(costs, kind, load, seconds, seed), overruns=_OVERRUNS)
        traffic = draw_traffic(workload)
        misses["fixed"] += run_ours(workload, traffic, adapts=False).misses
        misses["adapting"] += run_ours(workload, traffic).misses
    return {
        "method": "Every run takes twice as long for 2 s in each 5, at 70% and 90% of capacity.",
        "misses": misses,
        "misses_removed": _removed(misses["adapting"], misses["fixed"]),
    }


def flood(costs: Costs, seconds: float, seed: int) -> dict[str, Any]:
    """One camera sees ten times the objects that it was admitted with."""
    rows = []
    for kind, load in product(KINDS, _LOADS):
        workload = workloads.loaded(costs, kind, load, seconds, seed)
        first, *others = workload.cameras
        flooded = replace(first, mean_items={"type": 10 * workloads.MEAN_CROPS})
        workload = replace(workload, cameras=(flooded, *others))
        score = run_ours(workload, draw_traffic(workload))
        on_time = {name: each["on_time"] / each.total() for name, each in score.cameras.items()}
        own = round(on_time.pop(first.stream.id), 4)
        worst = round(min(on_time.values()), 4)
        rows.append({"kind": kind, "load": load, "flooded": own, "worst_other": worst})
    return {"method": "The part of each camera's frames that is on time.", "workloads": rows}


def memory(seconds: float, seed: int) -> dict[str, Any]:
    """Models three times the budget: first with the banks counted, then without them."""
    blocks, uses = draw_site(24, seconds, seed)
    rows = []
    for counted in (blocks, [block for block in blocks if block.period_ns]):
        budget = sum(block.size_bytes for block in counted) // 3
        ours = page(MemoryManager(budget), blocks, uses)
        lru = page(LruManager(budget), blocks, uses)
        ahead = page(MemoryManager(budget), blocks, uses, prefetch=True)
        rows.append(
            {
                "banks_counted": counted is blocks,
                "budget_bytes": budget,
                "scored": asdict(ours),
                "scored_with_prefetch": asdict(ahead),
                "lru": asdict(lru),
                "bytes_saved": _removed(ours.moved_bytes, lru.moved_bytes),
            }
        )
    return {"method": "24 cameras, each with a student, a head and a bank of two.", "sites": rows}


def decisions(costs: Costs, cameras: int, seed: int) -> dict[str, Any]:
    """The time of one call, at 90% load: the more cameras, the faster the simulated cores."""
    load = cameras * 5 * workloads.frame_ns(costs) / S / len(workloads.PARTITIONS)
    workload = _retraining(
        workloads.site(workloads.cheapened(costs, load / 0.9), cameras, 5, 1 + 600 / cameras, seed)
    )
    scheduler = Scheduler()
    every_ns: list[int] = []
    starting_ns: list[int] = []

    def timed(event: Event, now_ns: int) -> list[Action]:
        before_ns = time.thread_time_ns()
        actions = scheduler.handle(event, now_ns)
        spent_ns = time.thread_time_ns() - before_ns
        if now_ns:
            every_ns.append(spent_ns)
            if any(isinstance(action, RunBatch | RunStep) for action in actions):
                starting_ns.append(spent_ns)
        return actions

    Simulator(workload, scheduler, handle=timed).run(draw_traffic(workload))
    return {
        "cameras": cameras,
        "median_us": round(median(every_ns) / 1e3, 1),
        "median_starting_work_us": round(median(starting_ns) / 1e3, 1),
        "p99_us": round(sorted(every_ns)[len(every_ns) * 99 // 100] / 1e3, 1),
    }


def _processes() -> ProcessPoolExecutor:
    """Tuning the baselines takes nearly all the time, and each workload is tuned by itself."""
    workers = min(os.cpu_count() or 1, len(KINDS) * len(_LOADS))
    return ProcessPoolExecutor(mp_context=get_context("spawn"), max_workers=workers)


def _contest(workload: Workload) -> dict[str, Any]:
    traffic = draw_traffic(workload)
    policies = {OURS: _figures(run_ours(workload, traffic))}
    for name in BASELINES:
        settings, score = tune(name, workload, traffic)
        policies[name] = {**_figures(score), "settings": settings}
    best = max(BASELINES, key=lambda name: policies[name]["goodput"])
    return {
        "frames": len(traffic),
        "best_baseline": best,
        "goodput_over_best": _ratio(policies[OURS]["goodput"], policies[best]["goodput"]),
        "policies": policies,
    }


def _retraining(workload: Workload) -> Workload:
    drift = Drift(at_ns=0, impact=0.3, steps=1_000_000, step_ns=60 * MS)
    cameras = [replace(camera, drift=drift) for camera in workload.cameras[:4]]
    return replace(workload, cameras=(*cameras, *workload.cameras[4:]))


def _figures(score: SimScore) -> dict[str, Any]:
    return {"goodput": round(score.goodput, 2), "misses": score.misses, "steps": score.steps}


def _ratio(ours: float, theirs: float) -> float | None:
    return round(ours / theirs, 4) if theirs else None


def _removed(ours: int, theirs: int) -> float | None:
    return round(1 - ours / theirs, 4) if theirs else None
