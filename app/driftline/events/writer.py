"""Encodes snapshots and stores events, off the event loop, and holds them through an outage."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from driftline.camera.stage_results import in_true_shape
from driftline.concurrency.tasks import in_thread, log_failure
from driftline.domain.errors import StorageError
from driftline.domain.events import Event, Revision
from driftline.domain.frames import Frame
from driftline.events.pace import Pace
from driftline.media.pictures import encode_jpeg
from driftline.storage.blobs import new_key
from driftline.storage.events import Events

log = logging.getLogger(__name__)

_QUALITY = 75
_BATCH = 200
_WRITE_EVERY_S = 1.0
_BURST = 4
"""A quiet site's event is written at once. A busy site's share a transaction."""
_RETRY_S = 1.0
_POLL_S = 0.02
"""Too short for a person who waits on it to notice."""


@dataclass(frozen=True, slots=True)
class QueueLimits:
    """Past these a snapshot is left out, and past `events` the oldest event is dropped."""

    events: int = 20_000
    frames: int = 48
    jpeg_bytes: int = 64 << 20
    verdicts: int = 1_000
    """So many of the oldest are spared: their events were stored before the queue backed up."""


@dataclass(slots=True, eq=False)
class Snapshot:
    """A frame that is encoded once, however many events and revisions show it."""

    frame: Frame | None
    """Until it is encoded, or given up."""
    key: str | None = None
    jpeg: bytes = b""
    writes: int = 0
    """Those that are waiting with it."""


@dataclass(frozen=True, slots=True)
class _Write:
    events: Sequence[Event]
    revisions: Sequence[Revision]
    snapshot: Snapshot

    @property
    def size(self) -> int:
        return len(self.events) + len(self.revisions)

    @property
    def is_verdict(self) -> bool:
        """It confirms an object or settles its class, where other revisions bring a better view."""
        return not self.events and any(each.box is None for each in self.revisions)


class EventWriter:
    """Used on the event loop. `on_stored` hears of new events once they are on the disk."""

    def __init__(
        self, store: Events, on_stored: Callable[[Sequence[Event]], None], limits: QueueLimits
    ) -> None:
        self.waiting = self.dropped = self.snapshots_dropped = 0
        self.error: str | None = None
        self._store = store
        self._on_stored = on_stored
        self._limits = limits
        self._writes: deque[_Write] = deque()
        self._unencoded: deque[Snapshot] = deque()
        self._memories: dict[str, Mapping[str, Any] | None] = {}
        self._jpeg_bytes = 0
        self._to_encode = asyncio.Event()
        self._to_write = asyncio.Event()
        self._is_awaited = asyncio.Event()

    def add(
        self,
        events: Sequence[Event] = (),
        revisions: Sequence[Revision] = (),
        snapshot: Snapshot | None = None,
    ) -> None:
        limits = self._limits
        snapshot = snapshot or Snapshot(None)
        write = _Write(events, revisions, snapshot)
        if not (events or write.is_verdict) and self.waiting > limits.events // 2:
            return  # What room is left is for events, and for the verdicts that alerts wait on.
        if snapshot.frame and snapshot not in self._unencoded:
            if len(self._unencoded) >= limits.frames or self._jpeg_bytes >= limits.jpeg_bytes:
                snapshot.frame = None
                self.snapshots_dropped += 1
            else:
                self._unencoded.append(snapshot)
                self._to_encode.set()
        self._jpeg_bytes += 0 if snapshot.writes else len(snapshot.jpeg)
        snapshot.writes += 1
        self._writes.append(write)
        self.waiting += write.size
        self._shed_oldest()
        self._to_write.set()

    def remember(self, camera: str, memory: Mapping[str, Any] | None) -> None:
        """It is stored with the camera's waiting events, and never before them."""
        self._memories[camera] = memory
        self._to_write.set()

    async def wait_until_stored(self, camera: str) -> None:
        """Until its memory is written, which follows its events, or until storage fails."""
        while camera in self._memories and not self.error:
            self._is_awaited.set()
            await asyncio.sleep(_POLL_S)

    async def keep_encoding(self) -> None:
        while await self._to_encode.wait():
            self._to_encode.clear()
            await self._encode()

    async def keep_writing(self) -> None:
        pace = Pace(_WRITE_EVERY_S, _BURST)
        while await self._to_write.wait():
            is_behind = self.waiting >= _BATCH
            if self.error:
                await asyncio.sleep(_RETRY_S)
            elif not is_behind:
                with suppress(TimeoutError):
                    async with asyncio.timeout(pace.wait_s(time.monotonic())):
                        await self._is_awaited.wait()
            is_paced = not (is_behind or self._is_awaited.is_set())
            self._to_write.clear()
            self._is_awaited.clear()
            if await self._write():
                if is_paced:
                    pace.take(time.monotonic())
                self._to_write.set()

    async def finish(self) -> None:
        """Store what is waiting, once the two loops have been cancelled."""
        await self._encode()
        while await self._write() and not self.error:
            pass
        if lost := sum(len(write.events) for write in self._writes):
            log.error("%d events could not be stored, and are lost. %s", lost, self.error)

    def _shed_oldest(self) -> None:
        spared: list[_Write] = []
        while self.waiting > self._limits.events and self._writes:
            oldest = self._writes.popleft()
            if oldest.is_verdict and len(spared) < self._limits.verdicts:
                spared.append(oldest)
            else:
                self._drop([oldest])
        self._writes.extendleft(reversed(spared))

    async def _encode(self) -> None:
        while self._unencoded:
            snapshot = self._unencoded[0]
            assert snapshot.frame is not None
            try:
                snapshot.jpeg = await in_thread(_jpeg_of, snapshot.frame)
            except Exception as error:
                log_failure(error)
                self.snapshots_dropped += 1
            else:
                # In many folders, since a site keeps a million of them.
                name = new_key("events", ".jpg").removeprefix("events/")
                snapshot.key = f"events/{name[:2]}/{name}"
                self._jpeg_bytes += len(snapshot.jpeg) if snapshot.writes else 0
            self._unencoded.popleft().frame = None
            self._to_write.set()

    async def _write(self) -> bool:
        """One transaction. Returns whether there was anything to try."""
        batch: list[_Write] = []
        size = 0
        while self._writes and self._writes[0].snapshot.frame is None and size < _BATCH:
            batch.append(self._writes.popleft())
            size += batch[-1].size
        behind = {event.camera for write in self._writes for event in write.events}
        memories = {name: kept for name, kept in self._memories.items() if name not in behind}
        if not batch and not memories:
            return False
        try:
            stored = await in_thread(self._save, batch, memories)
        except (StorageError, asyncio.CancelledError) as error:
            self._writes.extendleft(reversed(batch))
            if not isinstance(error, StorageError):
                raise
            self.error = str(error)
            return True
        except Exception as error:  # Trying again would only hold up the events behind these.
            log_failure(error)
            self._drop(batch)
            batch = []
            stored = []
        self.error = None
        self._release(batch)
        self._memories = {
            name: kept
            for name, kept in self._memories.items()
            if name not in memories or kept is not memories[name]
        }
        if stored:
            self._on_stored(stored)
        return True

    def _save(
        self, batch: Sequence[_Write], memories: Mapping[str, Mapping[str, Any] | None]
    ) -> list[Event]:
        return self._store.save(
            [replace(event, snapshot_key=p.snapshot.key) for p in batch for event in p.events],
            [replace(each, snapshot_key=p.snapshot.key) for p in batch for each in p.revisions],
            {p.snapshot.key: p.snapshot.jpeg for p in batch if p.snapshot.key},
            memories,
        )

    def _drop(self, writes: Sequence[_Write]) -> None:
        self.dropped += sum(len(write.events) for write in writes)
        self._release(writes)

    def _release(self, writes: Sequence[_Write]) -> None:
        for write in writes:
            self.waiting -= write.size
            write.snapshot.writes -= 1
            self._jpeg_bytes -= 0 if write.snapshot.writes else len(write.snapshot.jpeg)


def _jpeg_of(frame: Frame) -> bytes:
    return encode_jpeg(in_true_shape(frame), _QUALITY)
