"""The database as a file in the data folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, Table, create_engine, event, text
from sqlalchemy.exc import DBAPIError, InterfaceError, ProgrammingError

from driftline.storage.database import Database, Guard
from driftline.storage.health import Health

FILE_NAME = "driftline.db"

_INCREMENTAL = 2
_PAGES_AT_ONCE = 500


class SqliteDatabase(Database):
    def __init__(self, path: Path, health: Health, guard: Guard | None = None) -> None:
        self._path = path
        # It holds camera passwords. SQLite gives its side files the same mode. Closing a file
        # drops the process's locks on it, so one that exists is left alone.
        if not path.exists():
            path.touch(mode=0o600)
        engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": 30},
            hide_parameters=True,
            max_overflow=-1,
        )
        event.listen(engine, "connect", _configure)
        super().__init__(str(path), engine, health, guard)

    def file_bytes(self) -> int:
        total = 0
        for suffix in ("", "-wal", "-shm"):
            with suppress(OSError):
                total += Path(f"{self._path}{suffix}").stat().st_size
        return total

    def row_bytes(self) -> int:
        with self.read() as connection:
            pages = _pragma(connection, "page_count") - _pragma(connection, "freelist_count")
            return pages * _pragma(connection, "page_size")

    def reclaim(self) -> None:
        with self.read() as connection:
            free_pages = _pragma(connection, "freelist_count")
        for _ in range(0, free_pages, _PAGES_AT_ONCE):
            self._maintain(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
        # A backup may be reading the log. It is then left for the next time.
        self._maintain("PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE)")

    def compact(self) -> None:
        """Once is enough: from then on the file is of the kind that `reclaim` can shrink."""
        with self.read() as connection:
            can_shrink = _pragma(connection, "auto_vacuum") == _INCREMENTAL
        if not can_shrink:
            self._maintain("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
        self.reclaim()

    def last_id(self, connection: Connection, table: Table) -> int:
        query = text("SELECT seq FROM sqlite_sequence WHERE name = :name")
        return connection.scalar(query, {"name": table.name}) or 0

    def resume_ids(self, connection: Connection, table: Table, last_id: int) -> None:
        if last_id > self.last_id(connection, table):
            values = {"name": table.name, "seq": last_id}
            connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
            connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :seq)"), values)

    @contextmanager
    def _begin(self, *, writing: bool) -> Iterator[Connection]:
        with self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
            before = _changes(connection)
            yield connection
            changed = _changes(connection) > before
        # A write that changes nothing succeeds on a full disk too.
        if changed:
            self.health.wrote("database")

    def _autocommit(self) -> AbstractContextManager[Connection]:
        return self._engine.begin()

    def _explain(self, error: DBAPIError) -> str | None:
        if isinstance(error, ProgrammingError | InterfaceError):
            return None
        return (
            f"Cannot use the database {self.name}: {error.orig}. Check the disk's free space "
            "and the file's permissions, or restore the data folder from a backup."
        )

    def _maintain(self, script: str) -> None:
        """For what cannot run inside a transaction."""
        with self._writer, self._explained():
            try:
                with closing(sqlite3.connect(self._path, timeout=30)) as connection:
                    _configure(connection, None)
                    connection.executescript(script)
            except sqlite3.Error as error:
                raise DBAPIError(script, None, error) from None


def _pragma(connection: Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())


def _changes(connection: Connection) -> int:
    return int(connection.connection.total_changes)


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    # Left to itself, the driver begins no transaction before a SELECT or a change of schema.
    connection.isolation_level = None
    if connection.execute("PRAGMA page_count").fetchone() == (0,):
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
    for pragma in (
        "journal_mode = WAL",
        "synchronous = FULL",
        "fullfsync = ON",  # On macOS a plain sync stops at the drive's cache.
        "foreign_keys = ON",
        "journal_size_limit = 16777216",
    ):
        connection.execute(f"PRAGMA {pragma}")
