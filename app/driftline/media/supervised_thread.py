"""A thread that is replaced when it sticks in a call that no timeout covers.

A local camera's driver, a file on a lost network share and a name lookup can all block for ever.
No thread can be killed, so the stuck one is abandoned, and ends if its call ever returns.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

STUCK_S = 60.0
"""Longer than all of a source's own timeouts together."""
MAX_ABANDONED = 3
"""With this many still stuck, a further thread would only stick as well."""


class _Abandoned(BaseException):
    """Unwinds a replaced thread, past every handler for a source's ordinary failures."""


class SupervisedThread:
    def __init__(self, target: Callable[[], None], name: str) -> None:
        self.restarts = 0
        self._target = target
        self._name = name
        self._lock = threading.Lock()
        self._thread = self._new_thread()
        self._abandoned: list[threading.Thread] = []
        self._waiting_since_s: float | None = None
        self._progress: object = None

    def start(self) -> None:
        self._thread.start()

    def join(self, wait_s: float) -> None:
        thread = self._thread
        if thread.is_alive() and thread is not threading.current_thread():
            thread.join(wait_s)

    def watching(self, items: Iterator[T]) -> Iterator[T]:
        """For the thread itself. Only its waits for the next item count as being stuck."""
        while True:
            self._waiting_since_s = time.monotonic()
            try:
                item = next(items)
            except StopIteration:
                return
            finally:
                with self._lock:
                    if threading.current_thread() is not self._thread:
                        raise _Abandoned
                    self._waiting_since_s = None
            yield item

    def revive(self, limit_s: float, progress: object, on_stuck: Callable[[], None]) -> None:
        """Call now and then. Any change in `progress` shows that the thread is still at work.

        `on_stuck` runs while no thread can touch the target's state, before the next one starts.
        """
        with self._lock:
            if self._waiting_since_s is None:
                return
            if progress != self._progress:
                self._progress = progress
                self._waiting_since_s = time.monotonic()
            if time.monotonic() - self._waiting_since_s < limit_s:
                return
            on_stuck()
            self._abandoned = [thread for thread in self._abandoned if thread.is_alive()]
            if len(self._abandoned) < MAX_ABANDONED:
                self._abandoned.append(self._thread)
                self._thread = self._new_thread()
                self._waiting_since_s = None
                self.restarts += 1
                self._thread.start()

    def _new_thread(self) -> threading.Thread:
        return threading.Thread(target=self._run, name=self._name, daemon=True)

    def _run(self) -> None:
        with suppress(_Abandoned):
            self._target()
