"""The scheduler on the real clock, where the event loop and the workers can both reach it."""

import asyncio
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from driftline.execution.loop_calls import LoopCalls
from driftline.scheduling.actions import Action, WakeAt
from driftline.scheduling.events import Event, Tick
from driftline.scheduling.scheduler import Scheduler

if TYPE_CHECKING:  # It brings pydantic and the database, which a bare GPU machine may lack.
    from driftline.execution.scheduler_log import SchedulerLog


class ClockedScheduler:
    """`carry_out` gets every action but `WakeAt`, under `lock`, on the thread that caused it."""

    def __init__(
        self, scheduler: Scheduler, carry_out: Callable[[Action], None], log: "SchedulerLog | None"
    ) -> None:
        self.lock = threading.RLock()
        self.on_loop = LoopCalls()
        self.is_closed = False
        self._scheduler = scheduler
        self._carry_out = carry_out
        self._log = log
        self._timer: asyncio.TimerHandle | None = None

    def send(self, event: Event) -> None:
        with self.lock:
            self.handle(event)
        self.on_loop.post()

    def handle(self, event: Event) -> None:
        """For a caller that holds the lock, and posts `on_loop` once it has let go."""
        if self.is_closed:
            return
        now_ns = time.monotonic_ns()
        if self._log:
            self._log.write(event, now_ns)
        for action in self._scheduler.handle(event, now_ns):
            if isinstance(action, WakeAt):
                self.on_loop.add(self._wake_at, action.time_ns)
            else:
                self._carry_out(action)

    def close(self) -> None:
        with self.lock:
            self.is_closed = True
        if self._timer:
            self._timer.cancel()

    def _wake_at(self, time_ns: int) -> None:
        if self._timer:
            self._timer.cancel()
        delay_s = (time_ns - time.monotonic_ns()) / 1e9
        self._timer = asyncio.get_running_loop().call_later(delay_s, self.send, Tick())
