"""Tells a process that has hung from one that is only slow.

At idle priority on a busy machine a pass can take any time at all, so the clock says nothing. But
a starved process is always ready to run, and a hung one either sleeps or burns CPU without end.
"""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

_CHECKS = 30
_AT_WORK = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


@dataclass(frozen=True, slots=True)
class HangLimits:
    stopped_s: float = 30.0
    """For a process that a signal or a debugger has stopped."""
    asleep_s: float = 30.0
    """For one in which no thread wants to run."""
    cpu_s: float = 600.0
    """The CPU time that one answer may take."""


async def until_hung(pid: int, limits: HangLimits) -> str:
    """Watch a process that owes an answer. Returns only if it hangs, and says how."""
    step_s = min(limits.stopped_s, limits.asleep_s) / _CHECKS
    # Steps are counted, not timed, so that a pause of this process is not blamed on that one.
    idle_s = 0.0
    began_cpu_s = None
    while True:
        await asyncio.sleep(step_s)
        with suppress(psutil.Error):  # One that has ended is seen by whoever reads its pipe.
            family = family_of(pid)
            process = family[0]
            cpu_s = used_cpu_s(family)
            began_cpu_s = cpu_s if began_cpu_s is None else began_cpu_s
            if cpu_s - began_cpu_s > limits.cpu_s:
                return f"used {limits.cpu_s:.0f} s of CPU time without answering"
            idle_s = 0.0 if any(map(is_at_work, family)) else idle_s + step_s
            is_stopped = process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
            if idle_s >= (limits.stopped_s if is_stopped else limits.asleep_s):
                return f"did nothing for {idle_s:.0f} s"


def family_of(pid: int) -> list[psutil.Process]:
    """The process, and then its descendants."""
    process = psutil.Process(pid)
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
