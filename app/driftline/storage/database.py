"""Transactions, with the same promises on SQLite and PostgreSQL."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeAlias

from sqlalchemy import Connection, Engine, Table
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError

from driftline.domain.errors import UserError
from driftline.storage.health import Health

Guard: TypeAlias = Callable[[Connection], None]
"""Runs first in every write, and raises to forbid it."""


class Database(ABC):
    """Many readers and one writer at a time, from any thread.

    A full disk or a lost server raises `OutageError`.
    """

    def __init__(self, name: str, engine: Engine, health: Health, guard: Guard | None) -> None:
        self.name = name
        """For messages. It holds no password."""
        self.health = health
        self._engine = engine
        self._guard = guard
        # The database's own wait for its write lock is slower to wake, and takes a connection.
        self._writer = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent snapshot, which waits for no writer."""
        with self._explained(), self._begin(writing=False) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """All or nothing, and on the disk when the block ends."""
        with self._writer, self._explained(), self._begin(writing=True) as connection:
            if self._guard:
                self._guard(connection)
            yield connection

    @contextmanager
    def at_once(self) -> Iterator[Connection]:
        """Each statement commits by itself, past the guard and the queue of writers."""
        with self._explained(), self._autocommit() as connection:
            yield connection

    def close(self) -> None:
        with self._writer:
            self._engine.dispose()

    @abstractmethod
    def file_bytes(self) -> int:
        """The space that it takes on its disk."""

    @abstractmethod
    def row_bytes(self) -> int:
        """The space that its rows need, apart from blobs. It falls after `reclaim`."""

    @abstractmethod
    def reclaim(self) -> None:
        """Free the space of deleted rows, without holding up other calls for long."""

    @abstractmethod
    def compact(self) -> None:
        """Rewrite what `reclaim` cannot shrink. Other calls wait for it."""

    @abstractmethod
    def last_id(self, connection: Connection, table: Table) -> int:
        """The highest id that the table is known to have given out, or 0."""

    @abstractmethod
    def resume_ids(self, connection: Connection, table: Table, last_id: int) -> None:
        """Number new rows from above both `last_id` and the rows that are there."""

    @abstractmethod
    def _begin(self, *, writing: bool) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _autocommit(self) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _explain(self, error: DBAPIError) -> str | None:
        """The cause and the fix. None for our own mistakes, which no advice would help with."""

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except DataError:
            raise UserError(
                "The database cannot hold that value. Remove any NUL character from text, and "
                "use a smaller number."
            ) from None
        except DBAPIError as error:
            if (problem := self._explain(error)) is None:
                raise
            raise self.health.failed("database", problem) from None
        except UnicodeEncodeError:
            raise UserError("That text is not valid Unicode. Retype it, or rename it.") from None
        except OverflowError:
            raise UserError("That number is too large. Use one below 2^63.") from None
