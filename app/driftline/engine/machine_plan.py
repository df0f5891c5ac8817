"""How many engines a machine gets, and which cores each of them has."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from driftline.concurrency.cpu import usable_cores
from driftline.concurrency.limits import memory_bytes

_CORES_AN_ENGINE = 2
"""The interpreter lock lets one engine make little use of more."""
_MOST_BY_DEFAULT = 8
"""Enough for the 50 cameras that one machine is meant for. More would only take memory."""
_SITE_BYTES = 2.5e9
"""For the server, the libraries, the teacher and `--memory-mb` at its default."""
_ENGINE_BYTES = 0.75e9
"""An engine's own models, and its cameras' frames and clip buffers."""
_LEAST_BUDGET_MB = 150
"""A full round of training needs 74 MB, and students that serve may hold half of a budget."""


@dataclass(frozen=True, slots=True)
class Share:
    """One engine's part of the machine."""

    cores: int
    core_ids: tuple[int, ...] = ()
    """Those that it keeps to. Empty where it has none to itself."""


@dataclass(frozen=True, slots=True)
class Resources:
    cores: int
    core_ids: Sequence[int]
    """All that the process may run on, the threads of one physical core side by side."""
    free_bytes: int
    has_gpu: bool

    @classmethod
    def here(cls) -> "Resources":
        from driftline.inference.cuda.devices import find_gpus

        allowed = os.sched_getaffinity(0) if sys.platform == "linux" else set()
        in_order = sorted(allowed, key=lambda core: (_first_sibling(core), core))
        return cls(usable_cores(), in_order, memory_bytes()[0], bool(find_gpus()))

    def default_engines(self) -> tuple[int, str]:
        """With the reason, as the end of a sentence."""
        by_cores = min(self.cores // _CORES_AN_ENGINE, _MOST_BY_DEFAULT)
        by_memory = int((self.free_bytes - _SITE_BYTES) // _ENGINE_BYTES)
        if self.has_gpu:
            return 1, "which has the GPU to itself"
        if not self.core_ids:
            return 1, "since several are tested only on Linux"
        if by_cores < 2:
            return 1, f"as on any machine with under {2 * _CORES_AN_ENGINE} cores"
        if by_memory < by_cores:
            return max(by_memory, 1), f"for {self.free_bytes / 1e9:.1f} GB of available memory"
        return by_cores, f"for {self.cores} cores"

    def shares(self, engines: int) -> list[Share]:
        """A quota is time on any core. Other containers would choose the same ones to keep to."""
        if engines > self.cores:
            return [Share(1)] * engines
        are_ours = len(self.core_ids) == self.cores
        edges = [-(-number * self.cores // engines) for number in range(engines + 1)]
        return [
            Share(end - start, tuple(self.core_ids[start:end]) if are_ours else ())
            for start, end in pairwise(edges)
        ]


def memory_share_mb(memory_mb: int, engines: int) -> int:
    """One engine's part of `--memory-mb`. With too little, it would never have room to train."""
    return max(memory_mb // engines, min(memory_mb, _LEAST_BUDGET_MB))


def _first_sibling(core: int) -> int:
    listed = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
    with suppress(OSError, ValueError):
        return int(listed.read_text().replace("-", ",").partition(",")[0])
    return core
