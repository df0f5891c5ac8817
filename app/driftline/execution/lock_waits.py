"""Measures how much of one thread's running the others spend waiting for Python's lock."""

import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from driftline.execution.batch_runs import BatchResult

_SCHEDSTAT = Path("/proc/thread-self/schedstat")
_SAMPLED = 13
"""One batch in this many, since reading that file costs a hundredth of a frame. It is a prime, so
that it does not fall into step with a pipeline's stages."""


class Waited(NamedTuple):
    """Totals over the batches that were timed."""

    blocked_ns: int = 0
    """A worker neither ran nor waited for a core."""
    others_ns: int = 0
    """The CPU time of the process's other threads meanwhile."""


class LockWaits:
    """It measures nothing where the system does not say how long a thread waits for a core."""

    def __init__(self) -> None:
        self.total = Waited()
        self._batches = itertools.count(1)

    def time(self, run: Callable[[], BatchResult]) -> BatchResult:
        """On a core's worker, for a batch of frames."""
        if next(self._batches) % _SAMPLED:
            return run()
        # Unbuffered and kept open, so that little happens between a reading and the clocks'.
        try:
            file = _SCHEDSTAT.open("rb", buffering=0)
        except OSError:  # There is none, or the process has no descriptor to spare.
            return run()
        with file:
            queued_ns = int(file.read(256).split()[1])
            process_ns = time.process_time_ns()
            own_ns = time.thread_time_ns()
            ran = run()
            own_ns = time.thread_time_ns() - own_ns
            process_ns = time.process_time_ns() - process_ns
            file.seek(0)
            queued_ns = int(file.read(256).split()[1]) - queued_ns
        if ran.cpu_ns <= own_ns:  # Otherwise it also waited for a pass in another process.
            blocked_ns = max(ran.end_ns - ran.start_ns - ran.cpu_ns - queued_ns, 0)
            before = self.total
            self.total = Waited(
                before.blocked_ns + blocked_ns, before.others_ns + max(process_ns - own_ns, 0)
            )
        return ran
