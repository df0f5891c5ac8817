"""The cores that there are, and the time spent on them."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from driftline.concurrency.limits import ControlGroups

T = TypeVar("T")


def usable_cores() -> int:
    """The cores that this process may run on, within any container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if quota := ControlGroups().cpu_quota():
        return max(min(cores or 1, round(quota)), 1)
    return cores or 1


@dataclass(slots=True)
class CpuAccount:
    """CPU time, summed over whichever threads did the work."""

    cpu_s: float = 0.0
    within: "CpuAccount | None" = None
    """A larger one that is charged as well."""

    def charge(self, function: Callable[[], T]) -> T:
        start = time.thread_time()
        try:
            return function()
        finally:
            spent = time.thread_time() - start
            self.cpu_s += spent
            if self.within:
                self.within.cpu_s += spent
