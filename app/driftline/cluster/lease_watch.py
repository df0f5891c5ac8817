"""The head's side of its nodes' leases."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress

from driftline.cluster.member import Member
from driftline.concurrency.tasks import in_thread
from driftline.domain.errors import StorageError
from driftline.storage.leases import Leases

_SWEEP_EVERY_S = 0.5


class LeaseWatch:
    def __init__(self, leases: Leases) -> None:
        self.leased: set[str] = set()
        """The nodes whose lease has not run out."""
        self.outage: str | None = None
        self._leases = leases

    async def earlier_nodes(self) -> dict[str, str]:
        """Those that a head before this one left running, with their machines."""
        return await in_thread(self._leases.sweep)

    async def run(self, members: Collection[Member], on_lapse: Callable[[Member], None]) -> None:
        """`members` is a live view. Every lease that is not one of theirs is revoked."""
        revoked: set[str] = set()
        while True:
            enrolled = {member.id: member for member in members if member.is_enrolled}
            try:
                self.leased = set(await in_thread(self._leases.sweep))
                self.outage = None
                for node, member in enrolled.items():
                    if node not in self.leased and member.is_enrolled and node == member.id:
                        on_lapse(member)
                strays = self.leased - {member.id for member in members if not member.is_lost}
                for node in strays - revoked:
                    await in_thread(self._leases.revoke, node)
                revoked = strays
            except StorageError as error:
                self.outage = str(error)
            await asyncio.sleep(_SWEEP_EVERY_S)

    async def revoke(self, node: str) -> None:
        """If it has a lease, and the database can be reached."""
        if node in self.leased and not self.outage:
            with suppress(StorageError):
                await in_thread(self._leases.revoke, node)
