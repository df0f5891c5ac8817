"""An engine's process, as the head holds it."""

import asyncio
import signal
import socket
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

import psutil

from driftline.cluster.links import CrashedError, EndedError
from driftline.cluster.local.channel import Caller, pass_on_logs, streams
from driftline.cluster.local.fork_server import Child, ForkServer
from driftline.concurrency.tasks import Tasks, in_thread
from driftline.storage.remote_store import serve_store
from driftline.storage.store import Store

_STORE_LINES = 3
"""So that reading a model need not wait behind both learning's writes and the events'."""
_LOOK_EVERY_S = 0.5
_FROZEN_LOOKS = 6
"""Looks are counted, not timed, so that a pause of the whole machine is blamed on no engine."""
_STUCK_LOOKS = 14
"""At an event loop that sleeps while other threads work. It may be waiting for one's import."""


class EngineProcess:
    """Implements `NodeLink`. It fails only once the process has ended and its writes are over."""

    def __init__(self, name: str, forks: ForkServer, pid: int, caller: Caller) -> None:
        self._name = name
        self._forks = forks
        self._process = psutil.Process(pid)
        self._caller = caller
        self._is_frozen = False
        self._tasks = Tasks()
        self._ending: asyncio.Task[EndedError]

    @classmethod
    async def start(
        cls, name: str, forks: ForkServer, child: Child, store: Store
    ) -> "EngineProcess":
        """Raises `OSError`."""
        kinds = [socket.SOCK_STREAM, socket.SOCK_DGRAM, *[socket.SOCK_STREAM] * _STORE_LINES]
        pairs = [socket.socketpair(type=kind) for kind in kinds]
        with ExitStack() as unless_started, ExitStack() as in_any_case:
            calls, logs, *lines = [unless_started.enter_context(ours) for ours, _ in pairs]
            theirs = [in_any_case.enter_context(end) for _, end in pairs]
            pid = await in_thread(forks.fork, child, theirs)
            self = cls(name, forks, pid, Caller(*await streams(calls)))
            unless_started.pop_all()
        self._ending = asyncio.create_task(self._attend(store, logs, lines))
        return self

    async def send(self, request: bytes) -> bytes:
        try:
            return await self._caller.call(request)
        except ConnectionError:
            error = await asyncio.shield(self._ending)
            raise type(error)(*error.args) from None

    async def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._process.kill()
        await asyncio.shield(self._ending)

    async def _attend(
        self, store: Store, logs: socket.socket, lines: Sequence[socket.socket]
    ) -> EndedError:
        """For as long as it lives. Returns how it ended."""
        loop = asyncio.get_running_loop()
        logs.setblocking(False)
        loop.add_reader(logs, pass_on_logs, logs, self._name)
        self._tasks.start(self._kill_if_frozen())
        serving = [in_thread(serve_store, store, Connection(line.detach())) for line in lines]
        try:
            await asyncio.gather(self._caller.listen(), *serving)
        finally:
            loop.remove_reader(logs)
            pass_on_logs(logs, self._name)
            logs.close()
            await self._tasks.cancel()
        status = 0
        with suppress(OSError):
            status = await in_thread(self._forks.reap, self._process.pid)
        return self._explained(status)

    async def _kill_if_frozen(self) -> None:
        """One that is slow still gets some time, or is waiting for a core or for the disk."""
        process = self._process
        last_used = last_wakes = None
        frozen = stuck = 0
        with suppress(psutil.NoSuchProcess):
            while frozen < _FROZEN_LOOKS and stuck < _STUCK_LOOKS:
                await asyncio.sleep(_LOOK_EVERY_S)
                with process.oneshot():
                    used = process.cpu_times()[:2]
                    # On Linux, these two are of the event loop's thread alone.
                    wakes = process.num_ctx_switches()
                    is_waiting = process.status() in (
                        psutil.STATUS_RUNNING,
                        psutil.STATUS_DISK_SLEEP,
                    )
                stuck = 0 if is_waiting or wakes != last_wakes else stuck + 1
                frozen = frozen + 1 if stuck and used == last_used else 0
                last_used, last_wakes = used, wakes
            self._is_frozen = True
            process.kill()

    def _explained(self, status: int) -> EndedError:
        if self._is_frozen:
            return EndedError("Its process was frozen.")
        if status == -signal.SIGKILL:
            return EndedError("Its process was killed, by someone or for lack of memory.")
        if status == 0:
            return EndedError("Its process was stopped.")
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return CrashedError(f"Its process crashed ({cause}).")
