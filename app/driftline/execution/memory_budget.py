"""Keeps students and their labelled frames within a RAM budget, with the disk behind it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import count

from driftline.scheduling.memory import Block, MemoryManager


class MemoryBudget:
    """Carries out the memory manager's moves. Everything that it holds is on the disk already."""

    def __init__(self, budget_bytes: int) -> None:
        self.manager = MemoryManager(budget_bytes)
        self._budget_bytes = budget_bytes
        self._pinned: dict[str, int] = {}
        self._sizes: dict[str, int] = {}
        self._evictions: dict[str, Callable[[], None]] = {}
        self._numbers = count()
        self._queue = asyncio.Lock()
        self._released = asyncio.Event()

    def declare(self, name: str, size_bytes: int, slo_ns: int, evict: Callable[[], None]) -> str:
        """Returns the block's id. It starts on the disk."""
        block = Block(f"{name} {next(self._numbers)}", size_bytes, slo_ns)
        self.manager.add(block)
        self._evictions[block.id] = evict
        self._sizes[block.id] = size_bytes
        return block.id

    def forget(self, block: str) -> None:
        for kept in (self._evictions, self._sizes, self._pinned):
            kept.pop(block, None)
        self.manager.remove(block)
        self._released.set()

    def is_resident(self, block: str) -> bool:
        return block in self._evictions and self.manager.tier(block) == "resident"

    def pin(self, block: str) -> bool:
        """Keep a block that deadlines depend on, without waiting. False if there is no room.

        Such blocks get half of the budget at most, or learning could wait for ever.
        """
        if block not in self._pinned:
            size = self._sizes[block]
            if sum(self._pinned.values()) + size > self._budget_bytes / 2 or not self._acquire(
                block
            ):
                return False
            self._pinned[block] = size
        return True

    def unpin(self, block: str) -> None:
        if self._pinned.pop(block, None):
            self.manager.release(block)
            self._released.set()

    @asynccontextmanager
    async def hold(self, block: str, working_bytes: int) -> AsyncIterator[None]:
        """Wait in turn for room for a block, and for what is made from it meanwhile."""
        working = Block(f"working {next(self._numbers)}", working_bytes, intermediate=True)
        self.manager.add(working)
        try:
            async with self._queue:
                while not self._acquire_both(block, working.id):
                    self._released.clear()
                    await self._released.wait()
            try:
                yield
            finally:
                self.manager.release(block)
        finally:
            self.forget(working.id)

    def _acquire_both(self, block: str, working: str) -> bool:
        if not self._acquire(block):
            return False
        if not self._acquire(working):
            self.manager.release(block)
            return False
        return True

    def _acquire(self, block: str) -> bool:
        moves = self.manager.acquire(block, time.monotonic_ns())
        for move in moves or ():
            if move.source == "resident":
                self._evictions[move.block]()
        return moves is not None
