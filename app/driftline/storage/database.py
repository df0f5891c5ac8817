"""Connections and transactions. Everything that is particular to SQLite is here."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DatabaseError, IntegrityError, ProgrammingError

from driftline.domain.errors import StorageError, UserError


class Database:
    """Many readers and one writer at a time, from any thread."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # It holds camera passwords. SQLite gives its side files the same mode.
        path.touch(mode=0o600)
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": 30},
            hide_parameters=True,
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)
        # SQLite's own wait for the write lock polls with sleeps. This one wakes at once.
        self._writer = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent snapshot, which waits for no writer."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """All or nothing, and on the disk when the block ends."""
        with self._writer, self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def close(self) -> None:
        with self._writer:
            self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except (IntegrityError, ProgrammingError):
            raise  # Our mistakes, which no advice about the disk would help with.
        except DatabaseError as error:
            raise StorageError(
                f"Cannot use the database {self.path}: {error.orig}. Check the disk's free space "
                "and the file's permissions, or restore the data folder from a backup."
            ) from None
        except UnicodeEncodeError:
            raise UserError("That text is not valid Unicode. Retype it, or rename it.") from None
        except OverflowError:
            raise UserError("That number is too large. Use one below 2^63.") from None


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    # Left to itself, the driver begins no transaction before a SELECT or a change of schema.
    connection.isolation_level = None
    for pragma in (
        "journal_mode = WAL",
        "synchronous = FULL",
        "fullfsync = ON",  # On macOS a plain sync stops at the drive's cache.
        "foreign_keys = ON",
        "journal_size_limit = 16777216",
    ):
        connection.execute(f"PRAGMA {pragma}")
