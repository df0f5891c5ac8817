"""A node's own side of its lease: renewing it, and knowing when it is out."""

import math
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection

from driftline.concurrency.tasks import in_thread
from driftline.domain.errors import StorageError
from driftline.storage.leases import FencedError, Leases, check_lease
from driftline.storage.site_clock import steady_s
from driftline.storage.store import Store

_RENEWALS_A_TERM = 10
_TRUSTED = 0.95
"""The part of a term that a node counts on, in case its clock runs slower than the database's."""


class Lease:
    """A term is counted from before it was asked for, so it ends here before it does there."""

    def __init__(self, node: str, term_s: float, clock: Callable[[], float] = steady_s) -> None:
        self.node = node
        self._term_s = term_s
        self._clock = clock
        self._until_s = math.inf  # Until it is taken, the database refuses the node's writes.
        self._over = threading.Event()

    @property
    def is_held(self) -> bool:
        """Once false, false for good: a late renewal must not wake cameras that have stopped."""
        if self._clock() >= self._until_s:
            self._over.set()
        return not self._over.is_set()

    def guard(self, connection: Connection) -> None:
        """For the start of each of the node's writes."""
        if not self.is_held:
            raise FencedError
        check_lease(connection, self.node)

    def take(self, leases: Leases, machine: str) -> None:
        """Blocks. Renewals have a thread of their own, which no load on the engine holds up."""
        asked_s = self._clock()
        leases.register(self.node, machine, self._term_s)
        self._until_s = asked_s + self._term_s * _TRUSTED
        threading.Thread(target=self._keep, args=(leases,), name="lease", daemon=True).start()

    @asynccontextmanager
    async def joined(
        self, folder: Path, database_url: str | None, machine: str
    ) -> AsyncIterator[Store]:
        """The site's store, with this lease held."""
        async with AsyncExitStack() as stack:
            store = await in_thread(Store.join, folder, database_url, self.guard)
            stack.push_async_callback(in_thread, store.close)
            await in_thread(self.take, store.leases, machine)
            stack.push_async_callback(in_thread, store.leases.leave, self.node)
            stack.callback(self.end)
            yield store

    def end(self) -> None:
        self._over.set()

    def _keep(self, leases: Leases) -> None:
        while not self._over.wait(self._term_s / _RENEWALS_A_TERM) and self.is_held:
            asked_s = self._clock()
            with suppress(StorageError):  # The store logs an outage, and the next try is soon.
                if not leases.renew(self.node, self._term_s):
                    self.end()
                elif self.is_held:
                    self._until_s = asked_s + self._term_s * _TRUSTED
