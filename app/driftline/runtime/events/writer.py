"""Encodes snapshots and stores events, off the event loop, and holds them through an outage."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from driftline.domain.errors import StorageError
from driftline.domain.events import Event, Revision
from driftline.domain.frames import Frame
from driftline.media.pictures import encode_jpeg
from driftline.runtime.sight import detail
from driftline.runtime.threads import in_thread, log_failure
from driftline.storage.blobs import new_key
from driftline.storage.events import Events

log = logging.getLogger(__name__)

_QUALITY = 80
_BATCH = 200
_GATHER_S = 0.1
"""A pause after each transaction, so that a busy site shares its syncs."""
_RETRY_S = 1.0


@dataclass(frozen=True, slots=True)
class Limits:
    """Past these a snapshot is left out, and past `events` the oldest event is dropped."""

    events: int = 20_000
    frames: int = 48
    jpeg_bytes: int = 64 << 20


@dataclass(slots=True, eq=False)
class _Parcel:
    camera: str
    events: Sequence[Event]
    revisions: Sequence[Revision]
    frame: Frame | None = None
    """Until it is encoded."""
    key: str | None = None
    jpeg: bytes = b""

    @property
    def size(self) -> int:
        return len(self.events) + len(self.revisions)


class EventWriter:
    """Used on the event loop. `on_stored` hears of new events once they are on the disk."""

    def __init__(
        self, store: Events, on_stored: Callable[[Sequence[Event]], None], limits: Limits
    ) -> None:
        self.waiting = self.dropped = self.snapshots_dropped = 0
        self.error: str | None = None
        self._store, self._on_stored, self._limits = store, on_stored, limits
        self._parcels: deque[_Parcel] = deque()
        self._unencoded: deque[_Parcel] = deque()
        self._memories: dict[str, Mapping[str, Any] | None] = {}
        self._jpeg_bytes = 0
        self._to_encode, self._to_write = asyncio.Event(), asyncio.Event()

    def add(
        self,
        camera: str,
        frame: Frame | None,
        events: Sequence[Event] = (),
        revisions: Sequence[Revision] = (),
    ) -> None:
        """`frame` becomes the snapshot of the events, and of the revisions that have a box."""
        limits = self._limits
        if not events and self.waiting > limits.events // 2:
            return  # What room is left is for events.
        parcel = _Parcel(camera, events, revisions)
        is_crowded = len(self._unencoded) >= limits.frames or self._jpeg_bytes >= limits.jpeg_bytes
        if frame and is_crowded:
            self.snapshots_dropped += 1
        elif frame:
            parcel.frame = frame
            self._unencoded.append(parcel)
            self._to_encode.set()
        self._parcels.append(parcel)
        self.waiting += parcel.size
        while self.waiting > limits.events and self._parcels:
            self._drop([self._parcels.popleft()])
        self._to_write.set()

    def remember(self, camera: str, memory: Mapping[str, Any] | None) -> None:
        """It is stored with the camera's waiting events, and never before them."""
        self._memories[camera] = memory
        self._to_write.set()

    async def keep_encoding(self) -> None:
        while await self._to_encode.wait():
            self._to_encode.clear()
            await self._encode()

    async def keep_writing(self) -> None:
        while await self._to_write.wait():
            self._to_write.clear()
            if await self._write():
                self._to_write.set()
            await asyncio.sleep(_RETRY_S if self.error else _GATHER_S)

    async def finish(self) -> None:
        """Store what is waiting, once the two loops have been cancelled."""
        await self._encode()
        while await self._write() and not self.error:
            pass
        if lost := sum(len(parcel.events) for parcel in self._parcels):
            log.error("%d events could not be stored, and are lost. %s", lost, self.error)

    async def _encode(self) -> None:
        while self._unencoded:
            parcel = self._unencoded[0]
            jpeg = b""
            try:
                jpeg = await in_thread(_jpeg_of, parcel.frame) if parcel.frame else b""
            except Exception as error:
                log_failure(error)
                self.snapshots_dropped += 1
            if jpeg and parcel.frame:
                # In many folders, since a site keeps a million of them.
                name = new_key("events", ".jpg").removeprefix("events/")
                parcel.key, parcel.jpeg = f"events/{name[:2]}/{name}", jpeg
                self._jpeg_bytes += len(jpeg)
            self._unencoded.popleft().frame = None
            self._to_write.set()

    async def _write(self) -> bool:
        """One transaction. Returns whether there was anything to try."""
        batch: list[_Parcel] = []
        size = 0
        while self._parcels and self._parcels[0].frame is None and size < _BATCH:
            batch.append(self._parcels.popleft())
            size += batch[-1].size
        behind = {parcel.camera for parcel in self._parcels if parcel.events}
        memories = {name: kept for name, kept in self._memories.items() if name not in behind}
        if not batch and not memories:
            return False
        try:
            stored = await in_thread(self._save, batch, memories)
        except (StorageError, asyncio.CancelledError) as error:
            self._parcels.extendleft(reversed(batch))
            if not isinstance(error, StorageError):
                raise
            self.error = str(error)
            return True
        except Exception as error:  # Trying again would only hold up the events behind these.
            log_failure(error)
            self._drop(batch)
            batch, stored = [], []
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
        self, batch: Sequence[_Parcel], memories: Mapping[str, Mapping[str, Any] | None]
    ) -> list[Event]:
        return self._store.save(
            [replace(event, snapshot_key=p.key) for p in batch for event in p.events],
            [replace(r, snapshot_key=r.box and p.key) for p in batch for r in p.revisions],
            {parcel.key: parcel.jpeg for parcel in batch if parcel.key},
            memories,
        )

    def _drop(self, parcels: Sequence[_Parcel]) -> None:
        self.dropped += sum(len(parcel.events) for parcel in parcels)
        self._release(parcels)

    def _release(self, parcels: Sequence[_Parcel]) -> None:
        for parcel in parcels:
            self.waiting -= parcel.size
            self._jpeg_bytes -= len(parcel.jpeg)
            parcel.frame = None


def _jpeg_of(frame: Frame) -> bytes:
    return encode_jpeg(detail(frame), _QUALITY)
