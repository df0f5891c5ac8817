"""The threads that carry out the scheduler's batches and steps."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

_Key: TypeAlias = tuple[str, bool]
"""A thread cannot take its priority back, so a partition has one that gives way and one not."""

HUNG_CHECKS = 60
"""Checks are counted, not timed, so that a pause of the whole process is blamed on no worker."""
_NICENESS = 10
"""A tenth of a contended core. With less, one that held the GIL would hold up the event loop."""


@dataclass(slots=True, eq=False)
class _Assignment:
    work: Callable[[], Any]
    done: Callable[[Any], None]
    hung: Callable[[], None]
    checks_left: int


class Workers:
    """A thread for each partition, started when it is first needed.

    A core's worker reports the end of its work itself, and so goes on to the next without waking
    the event loop. The others may be slow to get a core, so they leave that to the loop.
    """

    def __init__(
        self, partitions: Sequence[str], lock: threading.RLock, after: Callable[[], None]
    ) -> None:
        """`partitions` are the cores'. `after` follows each report, once `lock` is free."""
        self.restarts = 0
        self._allowed = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
        # With fewer workers than cores, as under a container's quota, no core is theirs to claim.
        is_all = len(self._allowed) == len(partitions)
        self._cores = dict(zip(partitions, self._allowed, strict=True)) if is_all else {}
        self._partitions = frozenset(partitions)
        self._lock = lock
        self._after = after
        self._loop = asyncio.get_running_loop()
        self._threads: dict[_Key, tuple[threading.Thread, SimpleQueue[_Assignment | None]]] = {}
        self._assignments: dict[_Key, _Assignment] = {}

    def start(
        self,
        partition: str,
        work: Callable[[], T],
        done: Callable[[T], None],
        hung: Callable[[], None],
        *,
        gives_way: bool = False,
    ) -> None:
        """Call it under the lock. Exactly one of `done` and `hung` is called, under the lock too.

        A partition has one assignment at a time, which bounds its queue.
        """
        key = partition, gives_way
        if key not in self._threads:
            queue: SimpleQueue[_Assignment | None] = SimpleQueue()
            name = f"driftline-{partition}"
            thread = threading.Thread(target=self._serve, args=(key, queue), name=name, daemon=True)
            self._threads[key] = thread, queue
            thread.start()
        checks = HUNG_CHECKS * (_NICENESS if gives_way else 1)
        assignment = self._assignments[key] = _Assignment(work, done, hung, checks)
        self._threads[key][1].put(assignment)

    def revive(self) -> None:
        """Call it about once a second. A thread cannot be ended, so a hung one is left behind."""
        with self._lock:
            for key, assignment in list(self._assignments.items()):
                assignment.checks_left -= 1
                if assignment.checks_left <= 0:
                    log.error("The worker %s has hung. Another takes its place.", key[0])
                    self.restarts += 1
                    self._threads.pop(key)[1].put(None)
                    del self._assignments[key]
                    assignment.hung()
        self._after()

    def close(self) -> None:
        """Once nothing more is started."""
        for thread, queue in self._threads.values():
            queue.put(None)
            thread.join()

    def _serve(self, key: _Key, queue: SimpleQueue[_Assignment | None]) -> None:
        partition, gives_way = key
        # Handing Python's lock back and forth, workers would otherwise wake on each other's core.
        # A thread that has no core of its own may have been started by one that has.
        core = None if gives_way else self._cores.get(partition)
        _keep_to(self._allowed if core is None else [core])
        if gives_way:
            _lower()
        reports_itself = partition in self._partitions and not gives_way
        while assignment := queue.get():
            self._carry_out(key, assignment, reports_itself=reports_itself)
            # Or an idle worker would keep its last frames, or a model that has been unloaded.
            del assignment

    def _carry_out(self, key: _Key, assignment: _Assignment, *, reports_itself: bool) -> None:
        try:
            result = assignment.work()
            if reports_itself:
                self._report(key, assignment, result)
            else:
                self._loop.call_soon_threadsafe(self._report, key, assignment, result)
        except Exception:
            if not self._loop.is_closed():
                log.exception("The worker %s could not report its work", key[0])

    def _report(self, key: _Key, assignment: _Assignment, result: object) -> None:
        with self._lock:
            if self._assignments.get(key) is assignment:
                del self._assignments[key]
                assignment.done(result)
        self._after()


def stop_preempting() -> None:
    """From now on this thread, and those that it starts, wait for a turn on a core when they wake.

    One that took the core at once would find Python's lock with the thread that it had stopped.
    """
    if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _keep_to(cores: Collection[int]) -> None:
    if cores:
        with suppress(OSError):
            os.sched_setaffinity(0, cores)


def _lower() -> None:
    # Elsewhere a priority belongs to the whole process.
    if sys.platform == "linux":
        with suppress(OSError):
            thread = threading.get_native_id()
            niceness = os.getpriority(os.PRIO_PROCESS, thread) + _NICENESS
            os.setpriority(os.PRIO_PROCESS, thread, niceness)
