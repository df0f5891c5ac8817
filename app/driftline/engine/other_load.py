"""How much of the site's cores other programs use."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from driftline.concurrency.limits import ControlGroups
from driftline.concurrency.siblings import Siblings

_INTERPRETER = Path(sys.executable).name[:15]
"""As Linux names its processes. A name is cheaper to read than a command line."""


@dataclass(frozen=True, slots=True)
class CorePool:
    """Cores that the site shares with others, and all the CPU time that they have given."""

    cores: int
    used_s: float


@dataclass(frozen=True, slots=True)
class LoadReading:
    pools: dict[str, CorePool]
    site_s: float
    """The CPU time of all the site's own processes."""
    head_s: float = 0.0
    """This engine's part of the head's, by its cores."""


class OtherLoad:
    """Reckoned for all the machine's engines together, since a teacher runs on any of their cores.

    `site_key` is on the command line of the processes that run the site's detectors.
    """

    def __init__(self, cores: int, site_key: str, siblings: Siblings | None) -> None:
        self._site = siblings or Siblings(site_key)
        self._cores = siblings.cores if siblings else cores
        self._share = self._site.share_of(cores)
        self._processes = SiteProcesses(site_key, siblings.head_pid if siblings else None)

    def read(self) -> LoadReading:
        pools = read_pools(self._site.cpus, self._site.cores)
        return LoadReading(pools, self._processes.cpu_s(), self._processes.head_s * self._share)

    def share(self, old: LoadReading, new: LoadReading, span_s: float) -> float:
        """Other programs' part of the cores, between two readings."""
        own_s = new.site_s - old.site_s
        return taken_cores(old.pools, new.pools, own_s, span_s, self._cores) / self._cores


class SiteProcesses:
    """This process and its detectors', and with several engines the head and all below it.

    A detector's server outlives the engine that started it, so it is known by its command line.
    """

    def __init__(self, site_key: str, head_pid: int | None) -> None:
        self._site_key = site_key
        self._head_pid = head_pid
        self._listed: set[int] = set()
        self._settled: set[int] = set()
        self._used_s: dict[psutil.Process, float] = {}
        self._total_s = 0.0

    def cpu_s(self) -> float:
        """It never goes down, even as processes end."""
        self._find_new()
        for process, before_s in list(self._used_s.items()):
            try:
                self._used_s[process] = used_s = sum(process.cpu_times()[:2])
                self._total_s += max(used_s - before_s, 0)
            except psutil.Error:
                del self._used_s[process]
        return self._total_s

    @property
    def head_s(self) -> float:
        """As of the last `cpu_s`."""
        return sum(used_s for each, used_s in self._used_s.items() if each.pid == self._head_pid)

    def _find_new(self) -> None:
        """Each process is looked at only twice: the first time, it may not have its name yet."""
        pids = set(psutil.pids())
        unsettled = pids - self._settled - {process.pid for process in self._used_s}
        self._settled = pids & self._listed
        self._listed = pids
        parents = {}
        for pid in unsettled:
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if pid in (os.getpid(), self._head_pid) or self._is_detector(process):
                    self._used_s[process] = 0.0
                else:
                    parents[process] = process.ppid()
        while children := self._children_among(parents):
            for child in children:
                del parents[child]
                self._used_s[child] = 0.0

    def _is_detector(self, process: psutil.Process) -> bool:
        return process.name().startswith(_INTERPRETER) and self._site_key in process.cmdline()

    def _children_among(self, parents: dict[psutil.Process, int]) -> list[psutil.Process]:
        """A single engine may be inside a user's program, whose children are other programs."""
        ours = {process.pid for process in self._used_s}
        if self._head_pid is None:
            ours.discard(os.getpid())
        return [process for process, parent in parents.items() if parent in ours]


def read_pools(cpus: Collection[int] | None, quota: int) -> dict[str, CorePool]:
    """The site's `cpus`, or else all, and its container's `quota` of cores where that is less."""
    times = psutil.cpu_times(percpu=True)
    allowed = cpus or range(len(times))
    if len(allowed) < len(times):
        times = [each for core, each in enumerate(times) if core in allowed]
    pools = {"machine": CorePool(len(times), sum(t.user + t.nice + t.system for t in times))}
    if quota < len(allowed) and (used_s := ControlGroups().quota_used_s()) is not None:
        pools["container"] = CorePool(quota, used_s)
    return pools


def taken_cores(
    old: dict[str, CorePool], new: dict[str, CorePool], own_s: float, span_s: float, cores: int
) -> float:
    """How many of its `cores` others took. They first fill those that the site has no use for."""
    taken = [
        (pool.used_s - old[name].used_s - own_s) / span_s - max(pool.cores - cores, 0)
        for name, pool in new.items()
        if name in old and old[name].cores == pool.cores
    ]
    return min(max([0.0, *taken]), cores)
