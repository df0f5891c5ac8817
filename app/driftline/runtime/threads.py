"""Ways to keep blocking work off the event loop."""

import asyncio
import itertools
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from driftline.domain.errors import UserError
from driftline.storage.health import Health, OutageError

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

MOST_WAITING = 1000
"""A write may hold a labelled frame, so this is up to about 80 MB."""
_RETRY_S = 1.0
_TOO_SLOW = "Storage is not keeping up with the writes. Check the disk or the database server."


def usable_cores() -> int:
    """The cores that this process may run on, within any container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return max(min(cores or 1, round(int(quota) / int(period))), 1)
    return cores or 1


@dataclass(slots=True)
class Account:
    """CPU time, summed over whichever threads did the work."""

    cpu_s: float = 0.0
    within: "Account | None" = None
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


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Like `asyncio.to_thread`, but a long download or compilation never delays an exit."""
    future: Future[T] = Future()
    work = future, partial(function, *args, **kwargs)
    threading.Thread(target=_fulfil, args=work, name="driftline-chore", daemon=True).start()
    return await asyncio.wrap_future(future)


class Disk:
    """Runs the engine's storage calls one at a time, in the order that they were made.

    Through an outage, writes that nothing waits on are kept and tried again, and calls that are
    awaited go past them. Either kind is bounded, and what is dropped is counted in `health`.
    """

    def __init__(self, health: Health | None = None, most_waiting: int = MOST_WAITING) -> None:
        self._health, self._most_waiting = health or Health(), most_waiting
        self._numbers = itertools.count()
        self._writes: deque[tuple[int, Callable[[], object]]] = deque()
        self._calls: deque[tuple[int, Callable[[], object], Future[Any]]] = deque()
        self._closing = False
        self._news = threading.Condition()
        self._thread = threading.Thread(target=self._work, name="driftline-disk", daemon=True)
        self._thread.start()

    async def __call__(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        future: Future[T] = Future()
        with self._news:
            if self._closing:
                raise RuntimeError("The disk thread has ended.")
            if len(self._calls) >= self._most_waiting:
                raise self._health.failed("queue", _TOO_SLOW)
            self._calls.append((next(self._numbers), partial(function, *args, **kwargs), future))
            self._news.notify()
        return await asyncio.shield(asyncio.wrap_future(future))

    def later(self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """For a write that nothing waits on, and that may be repeated if it fails."""
        with self._news:
            self._writes.append((next(self._numbers), partial(function, *args, **kwargs)))
            self._bound()
            self._news.notify()

    async def close(self) -> None:
        with self._news:
            self._closing = True
            self._news.notify()
        await in_thread(self._thread.join)

    def _work(self) -> None:
        is_failing = False
        while True:
            with self._news:
                if is_failing:
                    self._news.wait_for(lambda: self._calls or self._closing, _RETRY_S)
                else:
                    # Waking in an outage lets it report that the queue has drained.
                    limit_s = _RETRY_S if self._health.outage else None
                    self._news.wait_for(
                        lambda: self._calls or self._closing or self._writes, limit_s
                    )
                is_last = self._closing and not self._calls
                call = self._calls.popleft() if self._calls else None
                turn = call[0] if call else next(self._numbers)
            is_failing = not self._write_all_before(turn)
            if call:
                _fulfil(call[2], call[1])
                del call  # Its result may be large, and the next call may be long in coming.
            elif is_last:
                break
        if self._writes:
            log.error("%d writes were still waiting for storage, and are lost.", len(self._writes))
            self._health.dropped_writes += len(self._writes)
            self._health.waiting_writes = 0

    def _write_all_before(self, turn: int) -> bool:
        """False if storage is failing."""
        while True:
            with self._news:
                self._bound()
                if not self._writes or self._writes[0][0] > turn:
                    self._health.wrote("queue")
                    return True
                number, write = self._writes.popleft()
            try:
                write()
            except OutageError:
                with self._news:
                    self._writes.appendleft((number, write))
                    self._bound()
                return False
            except Exception as error:
                log_failure(error)

    def _bound(self) -> None:
        # The oldest goes, since a later write often replaces it.
        if len(self._writes) > self._most_waiting:
            self._writes.popleft()
            self._health.dropped_writes += 1
            self._health.failed("queue", _TOO_SLOW)
        self._health.waiting_writes = len(self._writes)


class Tasks:
    """Background tasks that end with their owner, and whose failures are not lost."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._tasks)

    def start(self, work: Coroutine[Any, Any, T], *, quiet: bool = False) -> asyncio.Task[T]:
        """`quiet` is for a task whose failure its caller will see and report."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(_retrieve if quiet else _report)
        return task

    async def cancel(self) -> None:
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def log_failure(error: BaseException) -> None:
    if isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            log_failure(each)
    elif isinstance(error, OutageError):
        log.debug("%s", error)
    elif isinstance(error, UserError):
        log.error("%s", error)
    else:
        log.error("Background work failed", exc_info=error)


def _fulfil(future: "Future[T]", function: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)


def _retrieve(done: "asyncio.Task[Any]") -> None:
    if not done.cancelled():
        done.exception()


def _report(done: "asyncio.Task[Any]") -> None:
    if not done.cancelled() and (error := done.exception()):
        log_failure(error)
