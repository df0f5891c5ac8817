"""One condition's labelled frames: always in the blob store, and in memory while there is room."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from driftline.adaptation.examples import FrameExample
from driftline.adaptation.replay import CAPACITY, Replay
from driftline.domain.errors import DamagedError, NotFoundError
from driftline.domain.history import MarkKind
from driftline.execution.memory_budget import MemoryBudget
from driftline.learning.timeline import CameraTimeline
from driftline.storage.blobs import BlobStore, new_key
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.reading import read_blob

_STORED_BYTES = 80_000
"""Two JPEGs of the student's size."""


@dataclass(eq=False)
class ReplayStore:
    _blobs: BlobStore
    _disk: DiskQueue
    _memory: MemoryBudget
    _timeline: CameraTimeline
    _slo_ns: int
    _folder: str
    replay: Replay
    _block: str = ""

    async def open(self) -> None:
        size = CAPACITY * _STORED_BYTES
        self._block = self._memory.declare(self._folder, size, self._slo_ns, self._stow_all)
        keys = await self._disk(self._blobs.list, f"{self._folder}/")
        self.replay.examples = list((await self._read(keys, stow=True)).values())

    def close(self) -> None:
        self._memory.forget(self._block)

    def add(self, example: FrameExample) -> None:
        example.key = new_key(self._folder, ".npz")
        self._disk.later(self._blobs.put, example.key, example.to_bytes())
        if not self._memory.is_resident(self._block):
            example.stow()
        self.keep(example)

    def keep(self, example: FrameExample, *, fresh: bool = True) -> None:
        """Without storing it: people's answers are in the database."""
        for old in self.replay.add(example, fresh=fresh):
            if key := old.key:
                old.key = None
                self._disk.later(self._blobs.delete, key)

    @asynccontextmanager
    async def using(self, examples: Sequence[FrameExample]) -> AsyncIterator[list[FrameExample]]:
        """Those of them that are still to be had, with their pictures."""
        decoded_bytes = sum(6 * example.size[0] * example.size[1] for example in examples)
        async with self._memory.hold(self._block, decoded_bytes):
            stowed = {e.key: e for e in examples if e.key and not e.picture}
            for key, stored in (await self._read(list(stowed))).items():
                stowed[key].picture = stored.picture
                stowed[key].background = stored.background
            self.replay.remove([e for e in stowed.values() if not e.picture])
            try:
                yield [example for example in examples if example.picture]
            finally:
                for example in examples:
                    example.release()

    async def _read(self, keys: Sequence[str], *, stow: bool = False) -> dict[str, FrameExample]:
        """Those that can be read. The damaged are deleted, since the teacher will label others."""
        found: dict[str, FrameExample] = {}
        damaged: list[str] = []

        def read_all() -> None:
            for key in keys:
                try:
                    found[key] = read_blob(
                        self._blobs, key, partial(FrameExample.from_bytes, key=key)
                    )
                except DamagedError:
                    damaged.append(key)
                except NotFoundError:
                    pass  # An outage may have cost it, or may still be holding it back.
                else:
                    if stow:
                        found[key].stow()

        await self._disk(read_all)
        if damaged:
            self._disk.later(self._blobs.delete_all, damaged)
            text = f"Damaged training frames were dropped from {self._folder}: {len(damaged)}."
            self._timeline.mark(MarkKind.DAMAGE, text)
        return found

    def _stow_all(self) -> None:
        for example in self.replay.examples:
            if example.key:
                example.stow()
