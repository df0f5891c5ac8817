"""The process that makes an engine's labels, and its priority."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import psutil

from driftline.concurrency.tasks import in_thread
from driftline.domain.arrays import Image
from driftline.domain.detections import Proposals
from driftline.execution.detector_processes.connection import Connection, LostError
from driftline.execution.detector_processes.hangs import (
    HangLimits,
    family_of,
    is_at_work,
    used_cpu_s,
)
from driftline.execution.detector_processes.launcher import Launcher, can_fork
from driftline.execution.detector_processes.messages import Greeting, Setup
from driftline.inference.patterns import dead_leaves
from driftline.learning.teacher.priority import Priority, compete, give_way

T = TypeVar("T")

_QUICK_S = 0.3
"""The first call allocates, which matters only to a model that is quicker than this."""


@dataclass(frozen=True, slots=True)
class TeacherInfo:
    classes: tuple[str, ...]
    cost_s: float
    repairs: tuple[str, ...] = ()
    """What was wrong with the model's files."""
    takes_any_size: bool = True


@dataclass(frozen=True, slots=True)
class TeacherReply:
    proposals: Proposals
    cost_s: float


class ReplacedError(Exception):
    """The process was ended for one of a higher priority. Nothing is wrong."""


class LabellingProcess:
    """A fork of the machine's one teacher, where that can be. For the event loop.

    A fork cannot compile, so a model that has yet to be tried in int8 is loaded anew.
    """

    def __init__(self, launcher: Launcher, setup: Setup, priority: Priority) -> None:
        self._connect = partial(Connection, launcher, setup)
        self._connection = self._connect()
        self._manifest = setup.manifest
        self._priority = priority
        self._gives_way = False
        self._is_loaded = False
        self._is_replaced = False
        self._cpu_s = 0.0

    @property
    def pid(self) -> int | None:
        return process.pid if (process := self._connection.process) else None

    @property
    def cpu_s(self) -> float:
        with suppress(psutil.Error):  # One that has ended is seen by whoever reads its link.
            self._cpu_s = max(used_cpu_s(self._family()), self._cpu_s)
        return self._cpu_s

    @property
    def wants_to_run(self) -> bool:
        with suppress(psutil.Error):
            return any(map(is_at_work, self._family()))
        return False

    async def start(self, limits: HangLimits) -> TeacherInfo:
        """Like `ask`, raises `ReplacedError`, `LostError` or the model's own error."""
        shared = None
        if await in_thread(can_fork, self._manifest):
            shared = await self._call(partial(self._connection.open_shared, limits))
        greeting = shared if shared and not shared.tunable else await self._start_unshared(limits)
        self._is_loaded = True
        self.follow_priority()
        repairs = shared.repairs if shared else greeting.repairs
        cost_s = await self._call(partial(self._time_a_frame, limits))
        return TeacherInfo(greeting.classes, cost_s, repairs, greeting.takes_any_size)

    async def ask(self, image: Image, side: int | None, limits: HangLimits) -> TeacherReply:
        reply = await self._call(partial(self._connection.ask, [image], side, limits))
        return TeacherReply(reply.proposals[0], reply.cpu_ns / 1e9)

    def follow_priority(self) -> None:
        gives_way = self._priority.gives_way
        if gives_way == self._gives_way:
            return
        try:
            with suppress(psutil.NoSuchProcess):
                for process in self._family():
                    (give_way if gives_way else compete)(process)
                    self._gives_way = gives_way
        except OSError:  # Only a new process can have a higher priority.
            self._is_replaced = True
            self.close()

    def close(self) -> None:
        self._connection.close()

    async def _start_unshared(self, limits: HangLimits) -> Greeting:
        self.close()
        self._connection = self._connect()
        self._gives_way = gives_way = self._priority.gives_way

        def on_start(process: psutil.Process) -> None:
            if gives_way:
                give_way(process)

        return await self._call(partial(self._connection.open_unshared, limits, on_start))

    def _time_a_frame(self, limits: HangLimits) -> float:
        size = self._manifest.size
        pattern = list(dead_leaves(1, size * 9 // 16, size))
        for _ in range(2):
            if (cost_s := self._connection.ask(pattern, size, limits).cpu_ns / 1e9) > _QUICK_S:
                break
        return cost_s

    async def _call(self, call: Callable[[], T]) -> T:
        try:
            return await in_thread(call)
        except LostError:
            if self._is_replaced:
                raise ReplacedError from None
            raise

    def _family(self) -> list[psutil.Process]:
        """Only while it loads has it children, and looking for them reads every process's state."""
        if (process := self._connection.process) is None:
            return []
        return [process] if self._is_loaded else family_of(process)
