"""Removes the oldest events, or only their pictures. Their hourly counts stay."""

import math
from collections.abc import Iterator

from sqlalchemy import ColumnElement, Delete, Update, delete, select, update

from driftline.storage.blobs import BlobStore
from driftline.storage.database import Database
from driftline.storage.event_tables import events
from driftline.storage.visit_rows import drop_empty_visits


class EventPruning:
    """Each call takes the oldest `limit` between two times, and says how many there were."""

    def __init__(self, database: Database, blobs: BlobStore) -> None:
        self._database = database
        self._blobs = blobs

    def drop_events(self, before: float, limit: int, since: float = -math.inf) -> int:
        return self._apply(delete(events), limit, events.c.at >= since, events.c.at < before)

    def drop_snapshots(self, before: float, limit: int, since: float = -math.inf) -> int:
        pictured = events.c.at >= since, events.c.at < before, events.c.snapshot_key.is_not(None)
        return self._apply(update(events).values(snapshot_key=None), limit, *pictured)

    def delete_pictures(self, before: float, limit: int, since: float) -> Iterator[float]:
        """For a disk too full to change a row. Each step deletes the next oldest files alone.

        It yields the time to call `drop_snapshots` with, once there is room again.
        """
        at = events.c.at
        key = events.c.snapshot_key
        oldest = select(at, key).where(at < before, key.is_not(None)).order_by(at).limit(limit)
        while True:
            with self._database.read() as connection:
                rows = connection.execute(oldest.where(at >= since)).all()
            if not rows:
                return
            self._blobs.delete_all({row.snapshot_key for row in rows})
            yield (since := math.nextafter(rows[-1].at, math.inf))

    def _apply(self, change: Delete | Update, limit: int, *where: ColumnElement[bool]) -> int:
        key = events.c.snapshot_key
        oldest = select(events.c.id, events.c.visit, key).where(*where).order_by(events.c.at)
        with self._database.write() as connection:
            rows = connection.execute(oldest.limit(limit)).all()
            if not rows:
                return 0
            connection.execute(change.where(events.c.id.in_([row.id for row in rows])))
            drop_empty_visits(connection, (row.visit for row in rows))
            # The events of one frame share a picture.
            unused = {row.snapshot_key for row in rows} - {None}
            unused -= set(connection.scalars(select(key).where(key.in_(unused))))
        self._blobs.delete_all(unused)
        return len(rows)
