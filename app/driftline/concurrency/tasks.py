"""Ways to keep blocking work off the event loop."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from functools import partial
from typing import Any, ParamSpec, TypeVar

from driftline.domain.errors import OutageError, UserError

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_CHORE = "driftline-chore"


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Like `asyncio.to_thread`, but a long download or compilation never delays an exit."""
    future: Future[T] = Future()
    work = future, partial(function, *args, **kwargs)
    try:
        threading.Thread(target=fulfil, args=work, name=_CHORE, daemon=True).start()
    except RuntimeError:  # Early releases of Python 3.12 start none at exit, when an engine saves.
        fulfil(*work)
    return await asyncio.wrap_future(future)


async def uninterrupted(work: Awaitable[object]) -> None:
    """If the caller is cancelled meanwhile, as by Ctrl-C, it still waits for the work to end."""
    running = asyncio.ensure_future(work)
    try:
        await asyncio.shield(running)
    finally:
        await running


def wait_for_chores(limit_s: float) -> None:
    """Work that `in_thread` has begun goes on after its caller is cancelled."""
    end_s = time.monotonic() + limit_s
    for thread in threading.enumerate():
        if thread.name == _CHORE and thread.is_alive():
            thread.join(max(end_s - time.monotonic(), 0))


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


def fulfil(future: "Future[T]", function: Callable[[], T]) -> None:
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
