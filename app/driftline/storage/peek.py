"""Reads a data folder's cameras without claiming or changing it, even beside a running server."""

from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, select
from sqlalchemy.exc import DBAPIError

from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import StorageError
from driftline.storage.cameras import read_cameras
from driftline.storage.migrate import FORMAT_VERSION, stored_format
from driftline.storage.sqlite import FILE_NAME
from driftline.storage.tables import camera_models, models


@dataclass(frozen=True, slots=True)
class StoredCameras:
    specs: list[CameraSpec] = field(default_factory=list)
    added_classes: dict[str, list[str]] = field(default_factory=dict)
    """By camera, those that people added to its stages."""


def stored_cameras(connection: Connection) -> StoredCameras:
    added: dict[str, list[str]] = {}
    query = select(camera_models.c.camera, models.c.classes).join_from(camera_models, models)
    for camera, classes in connection.execute(query):
        added.setdefault(camera, []).extend(classes)
    return StoredCameras(read_cameras(connection), added)


def peek_at_cameras(data_dir: Path) -> StoredCameras:
    """A folder with no database has none. Raises `StorageError` if they cannot be read."""
    path = data_dir / FILE_NAME
    url = URL.create("sqlite", database=path.as_uri(), query={"mode": "ro", "uri": "true"})
    try:
        if not path.exists():
            return StoredCameras()
        with create_engine(url, poolclass=NullPool).connect() as connection:
            if stored_format(connection, str(path)) != FORMAT_VERSION:
                raise StorageError(f"{path} is from an earlier release, until `serve` upgrades it.")
            return stored_cameras(connection)
    except (DBAPIError, OSError) as error:
        raise StorageError(f"Cannot read {path}: {getattr(error, 'orig', error)}.") from None
