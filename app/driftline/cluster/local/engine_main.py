"""What runs in an engine's process."""

import asyncio
import logging
import os
import signal
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from driftline.cluster.backlog import LogTail
from driftline.cluster.links import answer
from driftline.cluster.local.channel import LogSender, answer_calls
from driftline.cluster.messages import Machine
from driftline.cluster.node import Node
from driftline.concurrency.tasks import Tasks, in_thread
from driftline.domain.errors import StorageError
from driftline.storage.remote_store import RemoteStore

log = logging.getLogger(__name__)

_PULSE_S = 0.5
"""The event loop wakes at least so often, which is how the head tells idle from frozen."""


@dataclass(frozen=True, slots=True)
class EngineMain:
    machine: Machine
    data_dir: Path
    database_url: str | None = field(repr=False)
    log_level: int

    def __call__(self, sockets: list[socket.socket]) -> None:
        """`sockets` are for the head's calls, for the log, and then for the store."""
        calls, logs, *for_store = sockets
        if self.machine.core_ids:
            os.sched_setaffinity(0, self.machine.core_ids)
        logging.basicConfig(level=logging.WARNING, handlers=[LogSender(logs)], force=True)
        logging.getLogger("driftline").setLevel(self.log_level)
        logging.captureWarnings(True)
        lines = [Connection(each.detach()) for each in for_store]
        asyncio.run(self._serve(calls, RemoteStore(self.data_dir, self.database_url, lines)))

    async def _serve(self, calls: socket.socket, store: RemoteStore) -> NoReturn:
        node = Node(_find_none, LogTail(), store)
        tasks = Tasks()
        tasks.start(_pulse(node))
        tasks.start(_keep_sharing_health(store, self.machine.name))
        asyncio.get_running_loop().add_signal_handler(
            signal.SIGTERM, lambda: tasks.start(_save_and_end(node))
        )
        await answer_calls(calls, partial(answer, node))
        os._exit(0)  # With the head has gone the store, so nothing more can be saved.


async def _pulse(node: Node) -> NoReturn:
    while node.is_healthy:
        await asyncio.sleep(_PULSE_S)
    log.error("An engine's scheduler has failed, so the engine starts again.")
    os._exit(1)


async def _keep_sharing_health(store: RemoteStore, engine: str) -> None:
    while True:
        await asyncio.sleep(1)
        with suppress(StorageError):
            await in_thread(store.share_health, engine)


async def _save_and_end(node: Node) -> NoReturn:
    try:
        await node.close()
        await asyncio.sleep(_PULSE_S)  # For the reply to a head that has asked for the same.
    finally:
        os._exit(0)


async def _find_none(_node: str) -> None:
    """Engines of one machine do not call each other."""
