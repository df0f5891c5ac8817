"""Without deadlines, learning keeps step with a recording, so that a run can be repeated.

A frame waits for all of learning's tasks, apart from those that are excused: one that has nothing
to do, or one in a long job whose stated time has not yet passed in the video.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

LABEL_S = 0.5
PATCH_S = 0.004
"""What a teacher's label and a training patch are taken to cost, about as on a modest core."""
_POLL_S = 0.002  # Short beside a frame's own work.


class Lockstep:
    def __init__(self, is_on: bool) -> None:
        self.is_on = is_on
        self._time_s = 0.0
        self._advanced = asyncio.Event()
        self._is_due: dict[asyncio.Task[Any], Callable[[], bool] | None] = {}

    def add(self, task: asyncio.Task[Any]) -> None:
        self._is_due[task] = None
        task.add_done_callback(self._is_due.pop)

    @contextmanager
    def excused(self, until: Callable[[], bool] = lambda: False) -> Iterator[None]:
        task = asyncio.current_task()
        is_ours = task in self._is_due
        if task and is_ours:
            self._is_due[task] = until
        try:
            yield
        finally:
            if task and is_ours:
                self._is_due[task] = None

    @asynccontextmanager
    async def lasting(self, seconds: float) -> AsyncIterator[None]:
        """The block runs beside the frames, and ends at exactly that much later in the video."""
        end_s = self._time_s + seconds
        with self.excused(lambda: self._time_s >= end_s):
            yield
            while self.is_on and self._time_s < end_s:
                self._advanced.clear()
                await self._advanced.wait()

    async def advance(self, seconds: float = 0.0) -> None:
        """Returns once no task has anything left to do by then."""
        self._time_s += seconds
        self._advanced.set()
        while self.is_on and any(due is None or due() for due in self._is_due.values()):
            await asyncio.sleep(_POLL_S)
