"""The cameras that this data folder knows."""

from collections.abc import Sequence
from dataclasses import asdict

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, insert, select, update

from driftline.domain.cameras import CameraSpec
from driftline.domain.layout import Layout
from driftline.storage.database import Database
from driftline.storage.lessons import read_lessons
from driftline.storage.tables import cameras

_SPEC = TypeAdapter(CameraSpec)


class Cameras:
    """Those that `serve` starts. `run` stores none, so it never changes the site."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, spec: CameraSpec) -> None:
        """Add or replace the camera of that name."""
        self.save_all([spec])

    def save_all(self, specs: Sequence[CameraSpec]) -> None:
        """Like `save`, in one transaction: all are stored, or none."""
        with self._database.write() as connection:
            for spec in specs:
                write_camera(connection, spec)

    def list(self) -> list[CameraSpec]:
        """In the order they were added."""
        with self._database.read() as connection:
            return read_cameras(connection)

    def remove(self, name: str) -> bool:
        """Forget its settings, and say whether it existed. Its labels and models stay."""
        with self._database.write() as connection:
            return connection.execute(delete(cameras).where(cameras.c.name == name)).rowcount > 0


def write_camera(connection: Connection, spec: CameraSpec) -> None:
    """Its lessons are stored by name, and must be the site's already."""
    values = asdict(spec)
    values["lessons"] = [lesson.name for lesson in spec.lessons]
    for region in values["regions"]:
        region["box"] = [float(side) for side in region["box"]]
    changed = connection.execute(update(cameras).where(cameras.c.name == spec.name).values(values))
    if changed.rowcount == 0:
        connection.execute(insert(cameras).values(values))


def read_cameras(connection: Connection) -> list[CameraSpec]:
    lessons = read_lessons(connection)
    specs = []
    for row in connection.execute(select(cameras).order_by(cameras.c.id)):
        own = [lessons[name] for name in row.lessons or () if name in lessons]
        values = row._asdict() | {"layout": row.layout or Layout(), "lessons": own}
        specs.append(_SPEC.validate_python(values))
    return specs
