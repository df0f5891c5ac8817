"""When a teacher gives way to everything, and when it competes with other programs.

Idle priority keeps it out of the frames' way, but also behind every other program. So while those
starve it, it runs at the server's own priority.
"""

import os
import sys
from collections import deque
from contextlib import suppress

import psutil

_STARVED_CORES = 0.2
"""With less, a label takes several seconds, and what it shows has left the picture."""
_STARVED_CHECKS = 3
"""They span 2 s, which another program's start-up seldom fills."""
_CROWDED_SHARE = 0.25
"""Where other programs use less of the cores, it is Driftline's own work that starves a teacher."""
_QUIET_SHARE = 0.15
"""Lower, since a teacher that competes takes some of their time."""
_BUSY_SHARE = 0.5
"""A teacher that competes takes half of a core, so frames that need more would be dropped."""
_QUIET_CHECKS = 10
_MOST_QUIET_CHECKS = 160
"""The wait doubles each time, since leaving idle priority may mean loading the model again."""
_LOWEST_NICENESS = 19


class Priority:
    """Decides from a reading of the machine, about once a second."""

    def __init__(self) -> None:
        self.gives_way = True
        self._waiting_cpu_s: deque[float] = deque(maxlen=_STARVED_CHECKS)
        self._quiet_checks = 0
        self._enough_quiet_checks = _QUIET_CHECKS

    def check(
        self, other_share: float, cpu_s: float, *, wants_to_run: bool, frames_share: float = 0.0
    ) -> None:
        """Takes other programs' and the frames' parts of the cores, and the teacher's total."""
        if frames_share >= _BUSY_SHARE:
            self.gives_way = True
            self._waiting_cpu_s.clear()
        elif self.gives_way:
            self.gives_way = not self._is_starved(other_share, cpu_s, wants_to_run)
        else:
            self._await_quiet(other_share)

    def _await_quiet(self, other_share: float) -> None:
        self._quiet_checks = self._quiet_checks + 1 if other_share < _QUIET_SHARE else 0
        if self._quiet_checks >= self._enough_quiet_checks:
            self.gives_way = True
            self._waiting_cpu_s.clear()
            self._quiet_checks = 0
            self._enough_quiet_checks = min(2 * self._enough_quiet_checks, _MOST_QUIET_CHECKS)

    def _is_starved(self, other_share: float, cpu_s: float, wants_to_run: bool) -> bool:
        seen = self._waiting_cpu_s
        if not wants_to_run or other_share < _CROWDED_SHARE:
            seen.clear()
            return False
        seen.append(cpu_s)
        return len(seen) == _STARVED_CHECKS and cpu_s - seen[0] < _STARVED_CORES * (len(seen) - 1)


def give_way(process: psutil.Process) -> None:
    """Put it at idle priority. What it starts afterwards inherits that."""
    for thread in _threads(process):
        with suppress(ProcessLookupError):
            try:
                os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
            except (AttributeError, OSError):
                os.setpriority(os.PRIO_PROCESS, thread, _LOWEST_NICENESS)


def compete(process: psutil.Process) -> None:
    """Give it this thread's priority. Raises `PermissionError` for most users but root."""
    for thread in _threads(process):
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, thread, os.getpriority(os.PRIO_PROCESS, 0))
            if sys.platform == "linux":
                os.sched_setscheduler(thread, os.sched_getscheduler(0), os.sched_getparam(0))


def _threads(process: psutil.Process) -> list[int]:
    """On Linux a priority belongs to one thread, and elsewhere to the whole process."""
    if sys.platform != "linux":
        return [process.pid]
    with suppress(psutil.NoSuchProcess):
        return [thread.id for thread in process.threads()]
    return []
