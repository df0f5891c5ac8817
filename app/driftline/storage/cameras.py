"""The cameras that this data folder knows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from driftline.domain.cameras import CameraSpec
from driftline.domain.layout import Layout
from driftline.domain.place_renames import renamed_places
from driftline.storage.database import Database
from driftline.storage.kept_drawings import forget_drawings, keep_drawings, with_kept_drawings
from driftline.storage.lessons import read_lessons
from driftline.storage.place_filters import follow_places
from driftline.storage.tables import cameras

_SPEC = TypeAdapter(CameraSpec)


class Cameras:
    """Those that `serve` starts. `run` stores none, so it never changes the site."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, spec: CameraSpec, renamed: Mapping[str, str] = {}) -> None:
        """Add or replace the camera of that name. Alerts follow its places to their new names."""
        with self._database.write() as connection:
            _save(connection, spec, renamed)

    def save_all(self, specs: Sequence[CameraSpec]) -> None:
        """Like `save`, in one transaction: all are stored, or none."""
        with self._database.write() as connection:
            for spec in specs:
                _save(connection, spec, {})

    def with_kept_drawings(self, spec: CameraSpec) -> CameraSpec:
        """A new camera as it will be stored, with what was drawn on a removed one of its name."""
        with self._database.read() as connection:
            return with_kept_drawings(connection, spec)

    def list(self) -> list[CameraSpec]:
        """In the order they were added."""
        with self._database.read() as connection:
            return read_cameras(connection)

    def remove(self, name: str) -> bool:
        """Forget its settings, and say whether it existed. Its shapes, labels and models stay."""
        with self._database.write() as connection:
            for spec in read_cameras(connection, cameras.c.name == name):
                keep_drawings(connection, spec)
            return connection.execute(delete(cameras).where(cameras.c.name == name)).rowcount > 0


def _save(connection: Connection, spec: CameraSpec, renamed: Mapping[str, str]) -> None:
    stored = read_cameras(connection, cameras.c.name == spec.name)
    if not stored:
        spec = with_kept_drawings(connection, spec)
        forget_drawings(connection, spec.name)
    elif renames := renamed_places(stored[0], spec, renamed):
        others = read_cameras(connection, cameras.c.name != spec.name)
        follow_places(connection, spec.name, renames, others)
    write_camera(connection, spec)


def write_camera(connection: Connection, spec: CameraSpec) -> None:
    """Its lessons are stored by name, and must be the site's already."""
    values = asdict(spec)
    values["lessons"] = [lesson.name for lesson in spec.lessons]
    for region in values["regions"]:
        region["box"] = [float(side) for side in region["box"]]
    changed = connection.execute(update(cameras).where(cameras.c.name == spec.name).values(values))
    if changed.rowcount == 0:
        connection.execute(insert(cameras).values(values))


def read_cameras(connection: Connection, *where: ColumnElement[bool]) -> list[CameraSpec]:
    lessons = read_lessons(connection)
    specs = []
    for row in connection.execute(select(cameras).where(*where).order_by(cameras.c.id)):
        own = [lessons[name] for name in row.lessons or () if name in lessons]
        values = row._asdict() | {"layout": row.layout or Layout(), "lessons": own}
        specs.append(_SPEC.validate_python(values))
    return specs
