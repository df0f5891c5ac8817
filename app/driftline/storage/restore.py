"""Turns a backup into a site, on either database: all of it, or nothing."""

import base64
import gzip
import io
import json
import os
import re
import shutil
import zlib
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, PositiveInt, ValidationError
from sqlalchemy import Connection, LargeBinary, Table, delete, insert, inspect
from sqlalchemy.exc import OperationalError, StatementError

from driftline.domain.errors import ConfigError, ConflictError
from driftline.storage import archive
from driftline.storage.blobs import checked, is_key
from driftline.storage.contents import Contents
from driftline.storage.database import Database
from driftline.storage.folder import FolderLock, sync_path, unusable
from driftline.storage.folder_blobs import FOLDER_NAME
from driftline.storage.health import Health
from driftline.storage.migrate import FORMAT_VERSION, upgrade
from driftline.storage.sqlite import FILE_NAME, SqliteDatabase
from driftline.storage.store import open_postgres

_PART = re.compile(r"tables/([a-z_]{1,63})/\d+\.json\.gz")


class _Header(BaseModel):
    format: PositiveInt
    made_at: float = Field(ge=0, le=1e11)
    last_ids: dict[str, int]


def verify(path: Path) -> Contents:
    """Read the whole backup, and raise `ConfigError` if it is not as it was written.

    Files that the site had already lost are no damage. The result lists them.
    """
    members = archive.members(path)
    contents = Contents(_header(path, next(members)[1]).made_at)
    for name, data in members:
        if name.startswith("blobs/") and is_key(name.removeprefix("blobs/")):
            contents.add_blob(name.removeprefix("blobs/"), data)
        elif (part := _PART.fullmatch(name)) and not contents.blobs:
            try:
                contents.add_rows(part[1], _rows(path, name, data))
            except (LookupError, TypeError):
                raise _misfit(path, name) from None
        else:
            raise archive.damaged(path, f"{name[:80]!r} does not belong in it")
    return contents


def restore(path: Path, data_dir: Path, database_url: str | None) -> Contents:
    """With `database_url`, the data folder is not used."""
    contents = verify(path)
    if database_url:
        _into_postgres(path, database_url)
    else:
        lock = FolderLock(data_dir)
        try:
            _into_folder(path, data_dir)
        except OSError as error:
            raise unusable(data_dir, error) from None
        finally:
            lock.release()
    return contents


def _into_postgres(path: Path, url: str) -> None:
    with closing(open_postgres(url, Health(), claim=True)) as database, database.write() as writer:
        from driftline.storage.database_blobs import put_blob

        if inspect(writer).get_table_names():
            raise ConflictError(
                f"The database {database.name} is not empty, and a restore overwrites nothing. "
                "Create a new database, and restore into that."
            )
        _load(path, database, writer, partial(put_blob, writer))


def _into_folder(path: Path, data_dir: Path) -> None:
    """It is built in a folder aside. Moving the database out of that is what completes it."""
    aside = data_dir / ".restoring"
    blobs = data_dir / FOLDER_NAME
    was_cut_short = (aside / FILE_NAME).exists() and not (aside / FOLDER_NAME).exists()
    has_blobs = any(each.is_file() for each in blobs.rglob("*")) and not was_cut_short
    if has_blobs or any(data_dir.glob(f"{FILE_NAME}*")):
        raise ConflictError(
            f"The data folder {data_dir} holds a site already, and a restore overwrites nothing. "
            "Move it aside, or choose a new folder with --data-dir."
        )
    shutil.rmtree(blobs, ignore_errors=True)
    shutil.rmtree(aside, ignore_errors=True)
    try:
        aside.mkdir(mode=0o700)
        (aside / FOLDER_NAME).mkdir(mode=0o700)
        with closing(SqliteDatabase(aside / FILE_NAME, Health())) as database:
            with database.write() as writer:
                _load(path, database, writer, partial(_write_file, aside / FOLDER_NAME))
            database.reclaim()  # Moves the log into the file, and raises if there is no room.
        for folder, _, names in os.walk(aside / FOLDER_NAME):
            for name in (*names, "."):
                sync_path(Path(folder, name))
        for name in (FOLDER_NAME, FILE_NAME):
            (aside / name).replace(data_dir / name)
            sync_path(data_dir)
    finally:
        if not (data_dir / FILE_NAME).exists():
            shutil.rmtree(blobs, ignore_errors=True)
        shutil.rmtree(aside, ignore_errors=True)


def _load(
    path: Path, database: Database, writer: Connection, put: Callable[[str, bytes], None]
) -> None:
    """Rows go into the schema that they came from, which the migrations then bring up to date."""
    members = archive.members(path)
    header = _header(path, next(members)[1])
    upgrade(writer, header.format)
    tables = {table.name: table for table in archive.tables_of(writer)}
    for table in reversed(tables.values()):
        writer.execute(delete(table))
    member = next(members, None)
    while member and (part := _PART.fullmatch(member[0])):
        _insert(path, writer, tables.get(part[1]), *member)
        member = next(members, None)
    for name, table in tables.items():
        database.resume_ids(writer, table, header.last_ids.get(name, 0))
    upgrade(writer, FORMAT_VERSION)
    while member:
        put(member[0].removeprefix("blobs/"), member[1])
        member = next(members, None)


def _insert(path: Path, writer: Connection, table: Table | None, name: str, data: bytes) -> None:
    rows = _rows(path, name, data)
    misfit = _misfit(path, name)
    if table is None or any(row.keys() != set(table.c.keys()) for row in rows):
        raise misfit
    binary = [column.name for column in table.c if isinstance(column.type, LargeBinary)]
    try:
        for row in rows:
            row.update({key: base64.b64decode(row[key]) for key in binary if row[key] is not None})
        writer.execute(insert(table), rows)
    except OperationalError:
        raise
    except (StatementError, TypeError, ValueError):
        raise misfit from None


def _misfit(path: Path, name: str) -> ConfigError:
    return archive.damaged(path, f"{name} does not fit its format")


def _write_file(root: Path, key: str, data: bytes) -> None:
    path = root / checked(key)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_bytes(data)


def _header(path: Path, data: bytes) -> _Header:
    try:
        header = _Header.model_validate_json(data)
    except ValidationError:
        raise archive.damaged(path, "its header cannot be read") from None
    if header.format > FORMAT_VERSION:
        raise ConfigError(
            f"The backup {path} is in format {header.format}, from a newer Driftline; this "
            f"release reads up to format {FORMAT_VERSION}. Upgrade Driftline."
        )
    return header


def _rows(path: Path, name: str, data: bytes) -> list[dict[str, Any]]:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            rows = json.loads(file.read(archive.MOST_MEMBER_BYTES))
    except (OSError, EOFError, ValueError, RecursionError, zlib.error):
        rows = None
    if not (rows and isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise archive.damaged(path, f"{name[:80]} cannot be read")
    return rows
