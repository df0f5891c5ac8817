"""Runs a teacher in a process that gives way, and shares it between an engine's cameras."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol, TypeVar

from driftline.adaptation.teacher_queue import Bid, TeacherQueue
from driftline.concurrency.tasks import Tasks, log_failure
from driftline.domain.arrays import Image
from driftline.domain.errors import UserError
from driftline.domain.manifests import DetectorManifest
from driftline.execution.detector_processes.connection import LostError
from driftline.execution.detector_processes.hangs import HangLimits
from driftline.execution.detector_processes.launcher import Launcher
from driftline.execution.detector_processes.messages import Setup
from driftline.learning.teacher.priority import Priority
from driftline.learning.teacher.process import (
    LabellingProcess,
    ReplacedError,
    TeacherInfo,
    TeacherReply,
)

log = logging.getLogger(__name__)

T = TypeVar("T")

RETRY_S = 5.0
"""After a failure, so that a teacher which cannot load does not take all the time trying."""


class Bidder(Protocol):
    def bid(self) -> Bid | None:
        """Whether the camera wants a label now, and why."""

    async def take_turn(self) -> None:
        """Ask for one frame's labels with `Teacher.ask`."""


class Teacher(Protocol):
    """As a camera's learning meets it."""

    cost_s: float
    error: str | None

    def register(self, name: str, bidder: Bidder) -> None: ...

    def unregister(self, name: str) -> None: ...

    def poke(self) -> None: ...

    async def ready(self) -> TeacherInfo: ...

    async def ask(self, image: Image, side: int | None = None) -> TeacherReply: ...


class TeacherClient:
    """`on_demand` is told when cameras start and stop waiting for it."""

    def __init__(
        self, manifest: DetectorManifest, launcher: Launcher, on_demand: Callable[[], None]
    ) -> None:
        self.manifest = manifest
        self.info: TeacherInfo | None = None
        self.error: str | None = None
        self.repairs: list[str] = []
        """What was wrong with its model's files, until a camera takes it to tell the user."""
        self.in_demand = False
        self.cost_s = 1.0
        """Of a recent whole frame."""
        self.limits = HangLimits()
        self.tunes_between = False
        """Tune between two replies, not beside them, so that the same labels come each time."""
        self.priority = Priority()
        self.restarts = 0
        """How often its process has crashed or hung."""
        self._launcher = launcher
        self._on_demand = on_demand
        self._process: LabellingProcess | None = None
        self._ended_cpu_s = 0.0
        self._bidders: dict[str, Bidder] = {}
        self._lock = asyncio.Lock()
        self._poked = asyncio.Event()
        self._tasks = Tasks()
        self._tasks.start(self._teach())

    @property
    def cpu_s(self) -> float:
        """All that the processes which label for it have used."""
        return self._ended_cpu_s + (self._process.cpu_s if self._process else 0.0)

    @property
    def wants_core(self) -> bool:
        """Whether training should keep off a core for it."""
        return self.in_demand

    def register(self, name: str, bidder: Bidder) -> None:
        self._bidders[name] = bidder

    def unregister(self, name: str) -> None:
        self._bidders.pop(name, None)

    async def rest(self) -> None:
        """Give its memory back if no camera needs it. It starts again when one does."""
        async with self._lock:
            if not self._bidders:
                self._end_process()

    def poke(self) -> None:
        """A camera may want a label."""
        self._poked.set()

    def share_cores(self, other_share: float, frames_share: float = 0.0) -> None:
        """Call it about once a second, with other programs' and the frames' parts of the cores."""
        process = self._process
        wants_to_run = process is not None and process.wants_to_run
        self.priority.check(
            other_share, self.cpu_s, wants_to_run=wants_to_run, frames_share=frames_share
        )
        if process:
            process.follow_priority()

    async def ready(self) -> TeacherInfo:
        """Start the process if need be. Raises `ModelError` if the model cannot be loaded."""
        if self.info:  # On a full machine, the request in hand may take very long.
            return self.info
        async with self._lock:
            return await self._started()

    async def ask(self, image: Image, side: int | None = None) -> TeacherReply:
        # Shielded: a reply left unread would be taken for the next request's.
        return await asyncio.shield(self._tasks.start(self._ask(image, side), quiet=True))

    async def close(self) -> None:
        await self._tasks.cancel()
        self._end_process()

    async def _teach(self) -> None:
        queue = TeacherQueue()
        resting: dict[str, float] = {}
        while True:
            self._poked.clear()
            resting = {name: end_s for name, end_s in resting.items() if end_s > time.monotonic()}
            bidders = (
                (name, bidder) for name, bidder in self._bidders.items() if name not in resting
            )
            bids = {name: bid for name, bidder in bidders if (bid := bidder.bid())}
            chosen = queue.choose(bids)
            if self.in_demand != (chosen is not None):
                self.in_demand = chosen is not None
                self._on_demand()
            if chosen is None:
                await self._poked.wait()
                continue
            try:
                if self._process is None or self.info is None:
                    await self.ready()  # And choose again: the frames on offer will be newer.
                else:
                    await self._bidders[chosen].take_turn()
            except Exception as error:
                log_failure(error)
                resting[chosen] = time.monotonic() + RETRY_S
                if self.error:  # The fault is the teacher's, and not that one camera's.
                    await asyncio.sleep(RETRY_S)

    async def _ask(self, image: Image, side: int | None) -> TeacherReply:
        async with self._lock:
            await self._started()
            try:
                reply = await self._reply(image, side)
            except LostError as error:  # Only once more: this very picture may be the cause.
                log.warning("%s", error)
                reply = await self._reply(image, side)
        if side is None:
            self.cost_s += 0.3 * (reply.cost_s - self.cost_s)
        return reply

    async def _reply(self, image: Image, side: int | None) -> TeacherReply:
        while True:
            await self._started()
            assert self._process is not None
            with suppress(ReplacedError):
                return await self._outcome(self._process.ask(image, side, self.limits))

    async def _started(self) -> TeacherInfo:
        while self._process is None or self.info is None:
            self._end_process()
            with suppress(ReplacedError):
                await self._start()
        return self.info

    async def _start(self) -> None:
        cache_dir = self._launcher.cache_dir
        setup = Setup(self.manifest, cache_dir, is_urgent=False, tunes_between=self.tunes_between)
        self._process = LabellingProcess(self._launcher, setup, self.priority)
        self.info = info = await self._outcome(self._process.start(self.limits))
        self.error = None
        self.repairs += info.repairs
        self.cost_s = info.cost_s

    async def _outcome(self, call: Awaitable[T]) -> T:
        """A process that fails in any way is ended."""
        try:
            return await call
        except ReplacedError:
            log.info("Other programs starve %s. It starts again, to compete.", self.manifest.name)
            self._end_process()
            raise
        except UserError as error:
            self.restarts += isinstance(error, LostError)
            self.error = str(error)
            self._end_process()
            raise

    def _end_process(self) -> None:
        self._ended_cpu_s = self.cpu_s
        if self._process:
            self._process.close()
        self._process = None
        self.info = None
