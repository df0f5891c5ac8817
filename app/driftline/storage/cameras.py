"""The cameras that this data folder knows."""

from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from driftline.domain.cameras import CameraSpec, Region
from driftline.domain.errors import ConflictError
from driftline.storage.database import Database
from driftline.storage.tables import cameras


class Cameras:
    """`serve` starts the *served* cameras. The others were only seen by `run`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, spec: CameraSpec) -> None:
        """Store a new served camera. Raises `ConflictError` if a served one has its name."""
        with self._database.write() as connection:
            if _is_served(connection, spec.name):
                raise ConflictError(
                    f"There is already a camera named {spec.name!r}. Choose another name."
                )
            _write(connection, spec, served=True)

    def save(self, spec: CameraSpec, *, served: bool = True) -> None:
        """Add or replace the camera of that name.

        With `served=False` a served camera stays as it is, so a `run` never changes the site.
        """
        with self._database.write() as connection:
            if served or not _is_served(connection, spec.name):
                _write(connection, spec, served=served)

    def get(self, name: str) -> CameraSpec | None:
        with self._database.read() as connection:
            row = connection.execute(select(cameras).where(cameras.c.name == name)).first()
        return None if row is None else _spec(row)

    def list(self, *, served: bool | None = None) -> list[CameraSpec]:
        """In the order they were added: all of them, or those whose flag equals `served`."""
        query = select(cameras).order_by(cameras.c.id)
        if served is not None:
            query = query.where(cameras.c.served == served)
        with self._database.read() as connection:
            return [_spec(row) for row in connection.execute(query)]

    def remove(self, name: str) -> bool:
        """Forget its settings, and say whether it existed. Its labels and models stay."""
        with self._database.write() as connection:
            return connection.execute(delete(cameras).where(cameras.c.name == name)).rowcount > 0


def _is_served(connection: Connection, name: str) -> bool:
    return bool(connection.scalar(select(cameras.c.served).where(cameras.c.name == name)))


def _write(connection: Connection, spec: CameraSpec, *, served: bool) -> None:
    values = {
        "source": spec.source,
        "pipeline": spec.pipeline,
        "fps": spec.fps,
        "slo_ms": spec.slo_ms,
        "paused": spec.paused,
        "regions": [_region_json(region) for region in spec.regions],
        "approve_first": spec.approve_first,
        "slow_to_learn": spec.slow_to_learn,
        "served": served,
    }
    changed = connection.execute(update(cameras).where(cameras.c.name == spec.name).values(values))
    if changed.rowcount == 0:
        connection.execute(insert(cameras).values(name=spec.name, **values))


def _region_json(region: Region) -> dict[str, Any]:
    return {
        "name": region.name,
        "box": [float(side) for side in region.box],
        "image": region.image,
        "frame_size": region.frame_size,
    }


def _region(stored: dict[str, Any]) -> Region:
    size = stored["frame_size"]
    return Region(stored["name"], tuple(stored["box"]), stored["image"], size and tuple(size))


def _spec(row: Row[Any]) -> CameraSpec:
    return CameraSpec(
        name=row.name,
        source=row.source,
        pipeline=row.pipeline,
        fps=row.fps,
        slo_ms=row.slo_ms,
        paused=row.paused,
        regions=tuple(map(_region, row.regions)),
        approve_first=row.approve_first,
        slow_to_learn=row.slow_to_learn,
    )
