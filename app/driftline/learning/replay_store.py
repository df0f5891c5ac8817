"""One condition's labelled frames: always in the blob store, and in memory while there is room."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from driftline.adaptation.examples import FrameExample
from driftline.adaptation.replay import CAPACITY, Replay
from driftline.domain.errors import DamagedError, NotFoundError
from driftline.domain.history import MarkKind
from driftline.domain.pipeline import DetectStage
from driftline.domain.rulings import Ruling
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
    _stage: DetectStage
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
        if example.key is not None:
            return
        example.key = new_key(self._folder, ".npz")
        self._disk.later(self._blobs.put, example.key, example.to_bytes(self._stage))
        # The other sort is among the recent frames too, which are in memory anyway.
        if example.has_teacher and not self._memory.is_resident(self._block):
            example.stow()
        self.keep(example)

    def update(self, example: FrameExample) -> None:
        """Its rulings have changed. One that was stored only for them goes with the last."""
        if not example.has_teacher and not example.rulings:
            self.remove([example])
        elif key := example.key:
            self._disk.later(self._rewrite, key, example.rulings)
            self.replay.refresh(example)

    def remove(self, examples: Sequence[FrameExample]) -> None:
        self.replay.remove(examples)
        for example in examples:
            if key := example.key:
                example.key = None
                self._disk.later(self._blobs.delete, key)

    def keep(self, example: FrameExample, *, fresh: bool = True) -> None:
        """Without storing it: people's answers are in the database."""
        self.remove(self.replay.add(example, fresh=fresh))

    @asynccontextmanager
    async def using(
        self, examples: Sequence[FrameExample], *, decoded: bool = True
    ) -> AsyncIterator[list[FrameExample]]:
        """Those of them that are still to be had. `decoded` makes room to hold their pixels."""
        decoded_bytes = sum(6 * example.size[0] * example.size[1] for example in examples)
        async with self._memory.hold(self._block, decoded_bytes * decoded):
            stowed = {e.key: e for e in examples if e.key and not e.picture}
            for key, stored in (await self._read(list(stowed))).items():
                stowed[key].picture = stored.picture
                stowed[key].background = stored.background
            self.replay.remove([e for e in stowed.values() if not e.picture])
            try:
                yield [example for example in examples if example.picture]
            finally:
                for example in examples if decoded else ():
                    example.release()

    async def _read(self, keys: Sequence[str], *, stow: bool = False) -> dict[str, FrameExample]:
        """Those that can be read. The damaged are deleted, since the teacher will label others."""
        found: dict[str, FrameExample] = {}
        damaged: list[str] = []

        def read_all() -> None:
            for key in keys:
                try:
                    found[key] = self._read_one(key)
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

    def _read_one(self, key: str) -> FrameExample:
        parse = partial(FrameExample.from_bytes, key=key, stage=self._stage)
        return read_blob(self._blobs, key, parse)

    def _rewrite(self, key: str, rulings: Sequence[Ruling]) -> None:
        with suppress(NotFoundError):  # The next round finds that out.
            example = self._read_one(key)
            example.rule(rulings, self._stage)
            self._blobs.put(key, example.to_bytes(self._stage))

    def _stow_all(self) -> None:
        for example in self.replay.examples:
            if example.key:
                example.stow()
