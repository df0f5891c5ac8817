"""One data folder, opened."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from sqlalchemy import delete, insert

from driftline.domain.errors import ConfigError, StorageError
from driftline.storage import tables
from driftline.storage.blobs import BlobStore, new_key
from driftline.storage.cameras import Cameras
from driftline.storage.clips import Clips
from driftline.storage.database import Database, Guard
from driftline.storage.destinations import Destinations
from driftline.storage.events import Events
from driftline.storage.folder import FolderLock, data_folder, unusable
from driftline.storage.folder_blobs import FOLDER_NAME, FolderBlobStore
from driftline.storage.health import Health
from driftline.storage.history import History
from driftline.storage.leases import Leases
from driftline.storage.lessons import Lessons
from driftline.storage.migrate import FORMAT_VERSION, migrate, stored_format
from driftline.storage.models import Models
from driftline.storage.outbox import Outbox
from driftline.storage.samples import Samples
from driftline.storage.site_clock import SiteClock
from driftline.storage.site_settings import StoredSettings
from driftline.storage.sqlite import FILE_NAME, SqliteDatabase
from driftline.storage.tokens import Tokens
from driftline.storage.visits import Visits

if TYPE_CHECKING:
    from driftline.storage.postgres import PostgresDatabase

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_PROBE_BYTES = 1 << 18


class Store:
    """Everything that Driftline keeps.

    Every call may come from any thread, and blocks on the disk, so keep it off the event loop.
    A write is durable when it returns. A full disk or a lost database raises `OutageError`.
    """

    def __init__(
        self, data_dir: Path, database_url: str | None, resources: ExitStack, guard: Guard | None
    ) -> None:
        self.data_dir = data_dir
        self.cache_dir = data_dir / "cache"
        """For what can be made again, such as converted models and profiles."""
        self.database_url = database_url
        """With its password, so never to be shown. `database.name` has none."""
        self.health = Health("postgresql" if database_url else "sqlite")
        self._resources = resources
        try:
            self.cache_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.database, self.blobs = database, blobs = self._connect(guard)
        except OSError as error:
            raise unusable(data_dir, error) from None
        self.cameras = Cameras(database)
        self.lessons = Lessons(database)
        self.models = Models(database, blobs)
        self.samples = Samples(database, blobs)
        self.history = History(database)
        self.tokens = Tokens(database)
        self.destinations = Destinations(database)
        self.site_settings = StoredSettings(database)
        self.outbox = Outbox(database)
        self.events = Events(database, blobs, self.outbox)
        self.visits = Visits(database)
        self.clips = Clips(database, blobs)
        self.clock = SiteClock(database)
        self.leases = Leases(database)

    @classmethod
    def open(cls, data_dir: Path | str | None, database_url: str | None = None) -> Store:
        """Create the folder if need be, claim it and the database, and migrate the database.

        With `database_url`, everything but the cache is kept in PostgreSQL.
        """
        folder = data_folder(data_dir)
        with ExitStack() as resources:
            resources.callback(FolderLock(folder).release)
            store = cls(folder, database_url or None, resources, None)
            if migrate(store.database) is None and database_url and (folder / FILE_NAME).exists():
                log.warning(
                    "%s starts empty. To bring over what is in %s, use `driftline backup`, and "
                    "`driftline restore` into a new database.",
                    store.database.name,
                    folder,
                )
            return store._opened()

    @classmethod
    def join(cls, data_dir: Path | str, database_url: str | None, guard: Guard) -> Store:
        """For a node: share what another process has opened. `guard` precedes every change."""
        folder = data_folder(data_dir)
        if not database_url and not (folder / FILE_NAME).exists():
            raise StorageError(
                f"There is no database in {folder} on this machine. "
                "To use several machines, give the server a --database-url."
            )
        with ExitStack() as resources:
            store = cls(folder, database_url or None, resources, guard)
            with store.database.read() as connection:
                if stored_format(connection, store.database.name) != FORMAT_VERSION:
                    raise StorageError(
                        f"The database {store.database.name} is not in this release's format. "
                        "Install the same release of Driftline on every machine."
                    )
            return store._opened()

    def run(
        self, function: Callable[Concatenate[Store, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """How an engine calls a function that uses `database`, which may be another process's."""
        return function(self, *args, **kwargs)

    def probe(self) -> None:
        """Write a little and take it back, so that `health` learns of a recovery."""
        key = new_key("probes", ".bin")
        data = bytes(_PROBE_BYTES)
        self.blobs.put(key, data)
        self.blobs.delete(key)
        with self.database.write() as connection:
            row = {"key": key, "size": len(data), "stored_at": 0, "data": data}
            connection.execute(insert(tables.blobs), row)
            connection.execute(delete(tables.blobs).filter_by(key=key))

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def _connect(self, guard: Guard | None) -> tuple[Database, BlobStore]:
        if self.database_url:
            server = open_postgres(self.database_url, self.health, claim=not guard, guard=guard)
            self._resources.callback(server.close)
            from driftline.storage.database_blobs import DatabaseBlobStore

            return server, DatabaseBlobStore(server)
        database = SqliteDatabase(self.data_dir / FILE_NAME, self.health, guard)
        self._resources.callback(database.close)

        def pass_guard() -> None:
            with database.write():
                pass

        root = self.data_dir / FOLDER_NAME
        return database, FolderBlobStore(root, self.health, pass_guard if guard else None)

    def _opened(self) -> Store:
        self._resources = self._resources.pop_all()
        self.health.is_logged = True
        return self


def open_postgres(
    url: str, health: Health, *, claim: bool, guard: Guard | None = None
) -> PostgresDatabase:
    try:
        from driftline.storage.postgres import PostgresDatabase
    except ImportError:
        raise ConfigError(
            "--database-url needs the PostgreSQL driver. Install it with: "
            "pip install 'driftline[postgres]'"
        ) from None
    return PostgresDatabase(url, health, claim=claim, guard=guard)
