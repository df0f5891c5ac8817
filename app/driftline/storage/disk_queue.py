"""The one thread through which an engine uses storage."""

import asyncio
import itertools
import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, ParamSpec, TypeVar

from driftline.concurrency.tasks import fulfil, in_thread, log_failure
from driftline.domain.errors import OutageError
from driftline.storage.health import TOO_SLOW, Health

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

MOST_WAITING = 1000
"""A write may hold a labelled frame, so this is up to about 80 MB."""
_RETRY_S = 1.0


class DiskQueue:
    """Runs the engine's storage calls one at a time, in the order that they were made.

    Through an outage, writes that nothing waits on are kept and tried again, and calls that are
    awaited go past them. Either kind is bounded, and what is dropped is counted in `health`.
    """

    def __init__(self, health: Health, most_waiting: int = MOST_WAITING) -> None:
        self._health = health
        self._most_waiting = most_waiting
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
                raise self._health.failed("queue", TOO_SLOW)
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
                fulfil(call[2], call[1])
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
            self._health.failed("queue", TOO_SLOW)
        self._health.waiting_writes = len(self._writes)
