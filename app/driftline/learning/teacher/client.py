"""Runs a teacher in its own process, and shares it between the site's cameras."""

import asyncio
import logging
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import psutil

from driftline.adaptation.teacher_queue import Bid, TeacherQueue
from driftline.concurrency.tasks import Tasks, log_failure
from driftline.domain.arrays import Image
from driftline.domain.errors import ModelError, UserError
from driftline.domain.manifests import DetectorManifest
from driftline.learning.teacher.hangs import (
    HangLimits,
    family_of,
    is_at_work,
    until_hung,
    used_cpu_s,
)
from driftline.learning.teacher.priority import Priority, compete, give_way
from driftline.learning.teacher.process import HEADER_BYTES, TeacherInfo, TeacherReply, framed

log = logging.getLogger(__name__)

_WORKER = "from driftline.learning.teacher.process import main; main()"
RETRY_S = 5.0
"""After a failure, so that a teacher which cannot load does not take all the time trying."""
_LOADING = 20
"""How many times longer loading may take. It may download, convert, or wait on a lock."""


class _LostError(ModelError):
    """The process crashed or hung. The model itself may be sound."""


class _ReplacedError(Exception):
    """The process was ended for one of a higher priority. Nothing is wrong."""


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
        self, manifest: DetectorManifest, cache_dir: Path, on_demand: Callable[[], None]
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
        self._cache_dir = cache_dir
        self._on_demand = on_demand
        self._process: asyncio.subprocess.Process | None = None
        self._gives_way = True
        """Whether that process is at idle priority."""
        self._wait: asyncio.Timeout | None = None
        """For the reply that it owes."""
        self._dying: list[asyncio.subprocess.Process] = []
        self._ended_cpu_s = self._cpu_s = 0.0
        self._bidders: dict[str, Bidder] = {}
        self._lock = asyncio.Lock()
        self._poked = asyncio.Event()
        self._tasks = Tasks()
        self._tasks.start(self._teach())

    @property
    def cpu_s(self) -> float:
        """All that its processes have used, loading included."""
        with suppress(psutil.Error):
            if self._process:
                self._cpu_s = used_cpu_s(self._family())
        return self._ended_cpu_s + self._cpu_s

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
                await self._kill()

    def poke(self) -> None:
        """A camera may want a label."""
        self._poked.set()

    def share_cores(self, other_share: float) -> None:
        """Call it about once a second, with other programs' part of the cores."""
        with suppress(psutil.Error):  # One that has ended is seen by whoever reads its pipe.
            family = self._family()
            self.priority.check(other_share, self.cpu_s, wants_to_run=any(map(is_at_work, family)))
            if family and self._gives_way != self.priority.gives_way:
                self._change_priority(family)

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
        await self._kill()
        await asyncio.gather(*(process.wait() for process in self._dying))

    def _family(self) -> list[psutil.Process]:
        """Only while it loads has it children, and looking for them reads every process's state."""
        if self._process is None:
            return []
        return [psutil.Process(self._process.pid)] if self.info else family_of(self._process.pid)

    def _change_priority(self, family: list[psutil.Process]) -> None:
        try:
            for process in family:
                (give_way if self.priority.gives_way else compete)(process)
            self._gives_way = self.priority.gives_way
        except OSError:  # Only a new process can have a higher priority.
            if self._wait and not self._wait.expired():
                self._wait.reschedule(0)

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
            except _LostError as error:  # Only once more: this very picture may be the cause.
                log.warning("%s", error)
                reply = await self._reply(image, side)
        if side is None:
            self.cost_s += 0.3 * (reply.cost_s - self.cost_s)
        return reply

    async def _reply(self, image: Image, side: int | None) -> TeacherReply:
        while True:
            await self._started()
            with suppress(_ReplacedError):
                reply: TeacherReply = await self._exchange((image, side), self.limits)
                return reply

    async def _started(self) -> TeacherInfo:
        while self._process is None or self.info is None:
            await self._kill()
            with suppress(_ReplacedError):
                await self._start()
        return self.info

    async def _start(self) -> None:
        # Its own process group keeps a terminal's Ctrl-C from it. Its own session would too,
        # but Linux would then give it a fair share of the cores, whatever its priority.
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", _WORKER),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            process_group=0,
        )
        self._gives_way = self.priority.gives_way
        if self._gives_way:
            with suppress(psutil.NoSuchProcess):
                give_way(psutil.Process(self._process.pid))
        usual = self.limits
        limits = replace(usual, asleep_s=usual.asleep_s * _LOADING, cpu_s=usual.cpu_s * _LOADING)
        setup = self.manifest, self._cache_dir, self.tunes_between
        info: TeacherInfo = await self._exchange(setup, limits)
        self.info = info
        self.error = None
        self.repairs += info.repairs
        self.cost_s = info.cost_s

    async def _exchange(self, message: object, limits: HangLimits) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout
        watch = asyncio.create_task(_kill_if_hung(process, limits))
        try:
            async with asyncio.timeout(None) as self._wait:
                process.stdin.write(framed(message))
                await process.stdin.drain()
                header = await process.stdout.readexactly(HEADER_BYTES)
                answer = pickle.loads(await process.stdout.readexactly(int.from_bytes(header)))
        except TimeoutError:
            log.info("Other programs starve %s. It starts again, to compete.", self.manifest.name)
            self._abandon()  # Starved, it takes seconds even to die.
            raise _ReplacedError from None
        except (asyncio.IncompleteReadError, ConnectionError):
            self.restarts += 1
            answer = _LostError(
                f"The process that runs {self.manifest.name} "
                f"{watch.result() if watch.done() else 'ended unexpectedly'}, and will be "
                "started again. If this repeats, check that the machine has enough free memory."
            )
        finally:
            self._wait = None
            watch.cancel()
        if isinstance(answer, UserError):
            self.error = str(answer)
            await self._kill()
            raise answer
        return answer

    async def _kill(self) -> None:
        if process := self._abandon():
            await process.wait()

    def _abandon(self) -> asyncio.subprocess.Process | None:
        self._ended_cpu_s = self.cpu_s
        self._cpu_s = 0.0
        process = self._process
        self._process = None
        self.info = None
        if process is not None:
            _kill_group(process)
            self._dying = [each for each in (*self._dying, process) if each.returncode is None]
        return process


async def _kill_if_hung(process: asyncio.subprocess.Process, limits: HangLimits) -> str:
    how = await until_hung(process.pid, limits)
    _kill_group(process)
    return how


def _kill_group(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
