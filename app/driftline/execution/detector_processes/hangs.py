"""Tells a process that has hung from one that is only slow.

At idle priority on a busy machine a pass can take any time at all, so the clock says nothing. But
a starved process is always ready to run, and a hung one either sleeps or burns CPU without end.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

_AT_WORK = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
_STOPPED = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)


@dataclass(frozen=True, slots=True)
class HangLimits:
    stopped_s: float = 30.0
    """For a process that a signal or a debugger has stopped."""
    asleep_s: float = 30.0
    """For one in which no thread wants to run."""
    cpu_s: float = 600.0
    """The CPU time that one answer may take."""
    checks: int = 30
    """How many times in a row it must be seen to do nothing."""
    has_children: bool = False
    """Only while it loads, and looking for them reads every process's state."""


class HangWatch:
    """Over a process that owes an answer. Whoever waits for that calls `check` every `step_s`."""

    def __init__(self, process: psutil.Process, limits: HangLimits) -> None:
        self.process = process
        self.step_s = min(limits.stopped_s, limits.asleep_s) / limits.checks
        self._limits = limits
        self._idle_s = 0.0
        self._began_cpu_s: float | None = None

    def check(self, waited_s: float) -> str | None:
        """How it has hung, if it has. No clock is read, so a pause here is not blamed on it."""
        limits = self._limits
        with suppress(psutil.Error):  # One that has ended is seen by whoever reads its link.
            family = family_of(self.process) if limits.has_children else [self.process]
            cpu_s = used_cpu_s(family)
            if self._began_cpu_s is None:
                self._began_cpu_s = cpu_s
            if cpu_s - self._began_cpu_s > limits.cpu_s:
                return f"used {limits.cpu_s:.0f} s of CPU time without answering"
            is_stopped = self.process.status() in _STOPPED
            is_working = not is_stopped and any(map(is_at_work, family))
            self._idle_s = 0.0 if is_working else self._idle_s + waited_s
            if self._idle_s >= (limits.stopped_s if is_stopped else limits.asleep_s):
                return f"did nothing for {self._idle_s:.0f} s"
        return None


def family_of(process: psutil.Process) -> list[psutil.Process]:
    """The process, and then its descendants."""
    return [process, *process.children(recursive=True)]


def used_cpu_s(family: Sequence[psutil.Process]) -> float:
    """Children that have ended count too."""
    return sum(sum(each.cpu_times()[:4]) for each in family)


def is_at_work(process: psutil.Process) -> bool:
    if process.status() in _AT_WORK:
        return True
    # On Linux a process's status is only its first thread's, and each other has its own.
    threads = process.threads() if sys.platform == "linux" else []
    return any(psutil.Process(thread.id).status() in _AT_WORK for thread in threads)
