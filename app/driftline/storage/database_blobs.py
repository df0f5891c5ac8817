"""Blobs in PostgreSQL, so that machines which share the database share everything."""

import time
from collections.abc import Collection, Iterator

from sqlalchemy import Connection, delete, func, select
from sqlalchemy.dialects.postgresql import insert

from driftline.storage.blobs import checked, missing
from driftline.storage.postgres import PostgresDatabase
from driftline.storage.tables import blobs

_PAGE = 5000


class DatabaseBlobStore:
    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database

    def put(self, key: str, data: bytes | memoryview) -> None:
        with self._database.write_alongside() as connection:
            put_blob(connection, key, data)

    def get(self, key: str) -> bytes:
        with self._database.read() as connection:
            data: bytes | None = connection.scalar(select(blobs.c.data).filter_by(key=checked(key)))
        if data is None:
            raise missing(key)
        return data

    def delete(self, key: str) -> None:
        self.delete_all([key])

    def delete_all(self, keys: Collection[str]) -> None:
        if keys:
            with self._database.write_alongside() as connection:
                connection.execute(delete(blobs).where(blobs.c.key.in_([*map(checked, keys)])))

    def older_than(self, before: float) -> Iterator[str]:
        old = select(blobs.c.key).where(blobs.c.stored_at < before).order_by(blobs.c.key)
        last = ""
        while True:
            with self._database.read() as connection:
                keys = connection.scalars(old.where(blobs.c.key > last).limit(_PAGE)).all()
            if not keys:
                return
            yield from keys
            last = keys[-1]

    def usage(self) -> dict[str, int]:
        kind = func.split_part(blobs.c.key, "/", 1).label("kind")
        with self._database.read() as connection:
            rows = connection.execute(select(kind, func.sum(blobs.c.size)).group_by("kind"))
            return {name: int(size) for name, size in rows}

    def list(self, prefix: str = "") -> list[str]:
        # Every character of a key sorts before the tilde.
        query = select(blobs.c.key).where(blobs.c.key >= prefix, blobs.c.key < f"{prefix}~")
        with self._database.read() as connection:
            return list(connection.scalars(query.order_by(blobs.c.key)))


def put_blob(connection: Connection, key: str, data: bytes | memoryview) -> None:
    new = insert(blobs).values(key=checked(key), size=len(data), stored_at=time.time(), data=data)
    changes = {name: new.excluded[name] for name in ("size", "stored_at", "data")}
    connection.execute(new.on_conflict_do_update(index_elements=[blobs.c.key], set_=changes))
