"""Clips: each is a row, and an MP4 in the blob store. An event finds its clip by its time."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, exists, insert, select

from driftline.domain.clips import AFTER_S, LONGEST_CLIP_S, Clip
from driftline.domain.errors import NotFoundError, StorageError
from driftline.storage.blob_rows import delete_rows
from driftline.storage.blobs import BlobStore
from driftline.storage.database import Database
from driftline.storage.event_tables import clips

_LONGEST_S = 3600.0
"""No clip is as long, so a search need not look at those that began further back."""
_ENOUGH_S = 3.5
"""A clip with this much on each side of a moment will do. Of several, the first is taken."""
_MADE_WITHIN_S = LONGEST_CLIP_S + AFTER_S
_SKEW_S = 1.0
"""A camera's two streams may be this far apart."""
_GONE = "There is no such clip. It may have made way for newer ones."


class Clips:
    def __init__(self, database: Database, blobs: BlobStore) -> None:
        self._database = database
        self._blobs = blobs

    def save(self, clip: Clip, mp4: bytes | memoryview) -> None:
        """The file is whole and on the disk before a row offers it. Safe to repeat."""
        key = f"clips/{clip.id[-2:]}/{clip.id}.mp4"
        self._blobs.put(key, mp4)
        with self._database.write() as connection:
            if not connection.scalar(select(exists().where(clips.c.id == clip.id))):
                connection.execute(insert(clips), asdict(clip) | {"key": key})

    def between(self, camera: str, since: float, until: float) -> list[Clip]:
        """Those that show any of that time, in order."""
        began = clips.c.started_at.between(since - _LONGEST_S, until)
        query = _oldest(clips.c.camera == camera, began, clips.c.ended_at >= since)
        with self._database.read() as connection:
            return [*map(_clip, connection.execute(query))]

    def around(self, camera: str, at: float, now: float) -> Clip | None:
        """The clip of the seconds around that moment. None while a fuller one may yet come."""
        near = self.between(camera, at, at + AFTER_S)
        if now - at < _MADE_WITHIN_S and all(clip.ended_at - at < _ENOUGH_S for clip in near):
            return None

        def margin_s(clip: Clip) -> float:
            return min(at - clip.started_at, clip.ended_at - at, _ENOUGH_S)

        showing = [clip for clip in near if margin_s(clip) >= -_SKEW_S]
        return max(showing, key=margin_s, default=None)

    def read(self, clip_id: str) -> tuple[Clip, bytes]:
        """Raises `NotFoundError`, also for a clip whose file is lost."""
        with self._database.read() as connection:
            row = connection.execute(select(clips).filter_by(id=clip_id)).first()
        with suppress(NotFoundError):
            if row and (mp4 := self._blobs.get(row.key)):
                return _clip(row), mp4
        raise NotFoundError(_GONE)

    def prune(self, before: float, limit: int, since: float = -math.inf) -> int:
        """Remove the oldest `limit` that began between two times, and say how many there were."""
        oldest = _oldest(clips.c.started_at >= since, clips.c.started_at < before).limit(limit)
        with self._database.write() as connection:
            taken = clips.c.id.in_(oldest.with_only_columns(clips.c.id))
            count, unused = delete_rows(connection, clips, taken)
        with suppress(StorageError):  # Retention sweeps up what is left.
            self._blobs.delete_all(unused)
        return count

    def delete_files(self, before: float, since: float) -> Iterator[float]:
        """For a disk too full to change a row. Each step deletes the next oldest file alone.

        It yields the time to call `prune` with, once there is room again.
        """
        while True:
            oldest = _oldest(clips.c.started_at >= since, clips.c.started_at < before)
            with self._database.read() as connection:
                row = connection.execute(oldest.limit(1)).first()
            if row is None:
                return
            self._blobs.delete(row.key)
            yield (since := math.nextafter(row.started_at, math.inf))


def _oldest(*where: ColumnElement[bool]) -> Select[Any]:
    return select(clips).where(*where).order_by(clips.c.started_at, clips.c.id)


def _clip(row: Row[Any]) -> Clip:
    return Clip(row.id, row.camera, row.started_at, row.ended_at, row.codec)
