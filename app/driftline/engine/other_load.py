"""How much of the engine's cores other programs use."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from driftline.concurrency.cpu import usable_cores

_CONTAINER_USAGE = Path("/sys/fs/cgroup/cpu.stat")


@dataclass(frozen=True, slots=True)
class CorePool:
    """Cores that the engine shares with others, and all the CPU time that they have given."""

    cores: int
    used_s: float


def read_pools() -> dict[str, CorePool]:
    """The cores that this process may run on, and its container's quota where that is less."""
    times = psutil.cpu_times(percpu=True)
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(times))
    if len(allowed) < len(times):
        times = [each for core, each in enumerate(times) if core in allowed]
    pools = {"machine": CorePool(len(times), sum(t.user + t.nice + t.system for t in times))}
    if (quota := usable_cores()) < len(allowed):
        with suppress(OSError):
            usage = dict(line.split() for line in _CONTAINER_USAGE.read_text().splitlines())
            pools["container"] = CorePool(quota, int(usage["usage_usec"]) / 1e6)
    return pools


def taken_cores(
    old: dict[str, CorePool], new: dict[str, CorePool], own_s: float, span_s: float, cores: int
) -> float:
    """How many of its `cores` others took. They first fill those that the engine has no use for."""
    taken = [
        (pool.used_s - old[name].used_s - own_s) / span_s - max(pool.cores - cores, 0)
        for name, pool in new.items()
        if name in old and old[name].cores == pool.cores
    ]
    return min(max([0.0, *taken]), cores)
