"""Nodes as processes of this machine. Each share of its cores is a `Machine`."""

import asyncio
import logging
import sys
from collections.abc import Sequence
from typing import Self

from driftline.cluster.links import UnreachableError
from driftline.cluster.local.engine_main import EngineMain
from driftline.cluster.local.engine_process import EngineProcess
from driftline.cluster.local.fork_server import ForkServer
from driftline.cluster.messages import Machine
from driftline.concurrency.tasks import in_thread, uninterrupted
from driftline.engine.machine_plan import Share
from driftline.storage.store import Store

_SHARED_MODULES = (
    EngineMain.__module__,
    "driftline.inference.backends.open_vino",
    "driftline.inference.backends.onnx_runtime",
)


class LocalFleet:
    """Implements `Fleet`. Use it with `async with`, inside the life of `store`."""

    def __init__(self, store: Store, shares: Sequence[Share], gpus: int = 0) -> None:
        self._store = store
        self._machines = [
            Machine(str(number), str(number), share.cores, gpus, True, share.core_ids)
            for number, share in enumerate(shares, 1)
        ]
        # Some imports ask CUDA what there is, and a process that has done so must not fork.
        # Nor do the system's libraries on macOS survive a fork.
        self._modules = () if gpus or sys.platform != "linux" else _SHARED_MODULES
        self._processes: dict[str, EngineProcess] = {}

    async def __aenter__(self) -> Self:
        self._forks = ForkServer(self._modules)
        return self

    async def __aexit__(self, *_: object) -> None:
        await uninterrupted(self._close())

    async def machines(self) -> Sequence[Machine]:
        return self._machines

    async def start(self, node: str, machine: Machine, *, lasting: bool) -> EngineProcess:
        """None is lasting. Its forerunner has ended first, so no camera ever runs twice."""
        if before := self._processes.get(machine.id):
            await before.kill()
        if not self._forks.is_running:
            self._forks.close()
            self._forks = ForkServer(self._modules)
        store = self._store
        level = logging.getLogger("driftline").getEffectiveLevel()
        main = EngineMain(machine, store.data_dir, store.database_url, level)
        try:
            process = await EngineProcess.start(machine.name, self._forks, main, store)
        except OSError as error:
            raise UnreachableError(
                f"It could not start: {error.strerror or error}. Check the machine's free memory, "
                "or use fewer --engines."
            ) from None
        self._processes[machine.id] = process
        return process

    async def find(self, node: str) -> None:
        """No engine outlives its head."""

    async def _close(self) -> None:
        try:
            await asyncio.gather(*(process.kill() for process in self._processes.values()))
        finally:
            await in_thread(self._forks.close)
