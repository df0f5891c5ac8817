"""Copies a site as it is at one moment, whether or not its server is running."""

import base64
import gzip
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from sqlalchemy import Connection, select

from driftline import __version__
from driftline.domain.errors import ConfigError, StorageError
from driftline.storage import archive
from driftline.storage.contents import Contents
from driftline.storage.database import Database
from driftline.storage.folder import sync_path
from driftline.storage.folder_blobs import FOLDER_NAME, holding
from driftline.storage.health import Health
from driftline.storage.migrate import stored_format
from driftline.storage.sqlite import FILE_NAME, SqliteDatabase
from driftline.storage.store import open_postgres
from driftline.storage.tables import blobs

_ROWS_A_PART = 2000


def back_up(data_dir: Path, database_url: str | None, to: Path) -> Contents:
    """It claims, migrates and changes nothing, so it is safe before an upgrade too."""
    if to.exists():
        raise ConfigError(f"{to} exists already. Name a new file.")
    database: Database
    read_blobs: Callable[[], Iterable[tuple[str, bytes]]] | None = None
    try:
        with ExitStack() as stack:
            if database_url:
                database = open_postgres(database_url, Health(), claim=False)
            elif (data_dir / FILE_NAME).exists():
                read_blobs = stack.enter_context(holding(data_dir / FOLDER_NAME))
                database = SqliteDatabase(data_dir / FILE_NAME, Health())
            else:
                raise _nothing_in(str(data_dir))
            stack.enter_context(closing(database))
            snapshot = stack.enter_context(database.read())
            file = stack.enter_context(_beside(to))
            writer = archive.Writer(file)
            contents = _add_tables(writer, database, snapshot)
            for key, data in (read_blobs or partial(_blob_rows, snapshot))():
                writer.add(f"blobs/{key}", data)
                contents.add_blob(key, data)
            writer.finish()
    except OSError as error:
        about = f" ({error.filename})" if str(error.filename).startswith(f"{data_dir}/") else ""
        raise StorageError(
            f"Cannot back up to {to}: {error.strerror}{about}. "
            "Check the folder, its disk's free space and the permissions."
        ) from None
    return contents


@contextmanager
def _beside(path: Path) -> Iterator[IO[bytes]]:
    """A private file, which gets its name only once it is whole and on the disk."""
    descriptor, name = tempfile.mkstemp(".partial", f".{path.name[:100]}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        Path(name).replace(path)
        sync_path(path.parent)
    finally:
        Path(name).unlink(missing_ok=True)


def _add_tables(writer: archive.Writer, database: Database, snapshot: Connection) -> Contents:
    found = stored_format(snapshot, database.name)
    if found is None:
        raise _nothing_in(database.name)
    tables = archive.tables_of(snapshot)
    contents = Contents(time.time())
    header = {
        "format": found,
        "release": __version__,
        "made_at": contents.made_at,
        "last_ids": {table.name: database.last_id(snapshot, table) for table in tables},
    }
    writer.add(archive.HEADER, json.dumps(header).encode())
    for table in tables:
        query = select(table).execution_options(yield_per=_ROWS_A_PART)
        for number, rows in enumerate(snapshot.execute(query).mappings().partitions()):
            part = [dict(row) for row in rows]
            text = json.dumps(part, default=_as_text)
            writer.add(f"tables/{table.name}/{number}.json.gz", gzip.compress(text.encode(), 1))
            contents.add_rows(table.name, part)
    return contents


def _as_text(binary: bytes) -> str:
    return base64.b64encode(binary).decode()


def _blob_rows(snapshot: Connection) -> Iterator[tuple[str, bytes]]:
    query = select(blobs.c.key, blobs.c.data).execution_options(yield_per=16)
    return ((key, data) for key, data in snapshot.execute(query))


def _nothing_in(place: str) -> ConfigError:
    return ConfigError(
        f"There is nothing to back up in {place}. Give the server's --data-dir or --database-url."
    )
