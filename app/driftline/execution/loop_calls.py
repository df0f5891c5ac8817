"""Calls for the event loop, which any thread may leave for it, and which keep their order."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVarTuple

Args = TypeVarTuple("Args")


class LoopCalls:
    """Waking the loop lets go of Python's lock, so it is done once for all that has been added.

    Each call ends a frame, a request or a step, and those are bounded.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._calls: deque[tuple[Callable[..., object], tuple[object, ...]]] = deque()
        self._is_posted = False

    def add(self, call: Callable[[*Args], object], *args: *Args) -> None:
        self._calls.append((call, args))

    def post(self) -> None:
        """Have the loop make them soon. None is made before this returns."""
        if not self._calls or self._is_posted:
            return
        self._is_posted = True
        is_own = threading.get_ident() == self._thread
        with suppress(RuntimeError):  # The event loop has closed.
            (self._loop.call_soon if is_own else self._loop.call_soon_threadsafe)(self._make)

    def _make(self) -> None:
        self._is_posted = False
        try:
            for _ in range(len(self._calls)):
                call, args = self._calls.popleft()
                call(*args)
        finally:
            self.post()  # One that fails must not keep the rest waiting.
