"""Ways to keep blocking work off the event loop."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from driftline.domain.errors import UserError

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")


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

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=run, name="driftline-chore", daemon=True).start()
    return await asyncio.wrap_future(future)


class Disk:
    """Runs the engine's storage calls one at a time, in the order that they were made."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "driftline-disk")

    async def __call__(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        future = self._thread.submit(partial(function, *args, **kwargs))
        return await asyncio.shield(asyncio.wrap_future(future))

    def later(self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """For a write that nothing waits on. A failure is logged."""
        self._thread.submit(partial(function, *args, **kwargs)).add_done_callback(_report)

    async def close(self) -> None:
        await in_thread(self._thread.shutdown)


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
    if isinstance(error, UserError):
        log.error("%s", error)
    else:
        log.error("Background work failed", exc_info=error)


def _retrieve(done: "asyncio.Task[Any]") -> None:
    if not done.cancelled():
        done.exception()


def _report(done: "Future[Any] | asyncio.Task[Any]") -> None:
    if not done.cancelled() and (error := done.exception()):
        log_failure(error)
