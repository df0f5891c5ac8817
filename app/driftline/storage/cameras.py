"""The cameras that this data folder knows."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from driftline.domain.cameras import CameraSpec, Region
from driftline.domain.layout import Layout, Line, Zone
from driftline.storage.database import Database
from driftline.storage.tables import cameras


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
                _write(connection, spec)

    def list(self) -> list[CameraSpec]:
        """In the order they were added."""
        with self._database.read() as connection:
            return [
                _spec(row) for row in connection.execute(select(cameras).order_by(cameras.c.id))
            ]

    def remove(self, name: str) -> bool:
        """Forget its settings, and say whether it existed. Its labels and models stay."""
        with self._database.write() as connection:
            return connection.execute(delete(cameras).where(cameras.c.name == name)).rowcount > 0


def _write(connection: Connection, spec: CameraSpec) -> None:
    values = {
        "source": spec.source,
        "pipeline": spec.pipeline,
        "fps": spec.fps,
        "slo_ms": spec.slo_ms,
        "paused": spec.paused,
        "regions": [_region_json(region) for region in spec.regions],
        "approve_first": spec.approve_first,
        "slow_to_learn": spec.slow_to_learn,
        "layout": asdict(spec.layout),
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


def _layout(stored: dict[str, Any]) -> Layout:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    def fields(shape: dict[str, Any]) -> dict[str, Any]:
        return {name: frozen(value) for name, value in shape.items()}

    return Layout(
        tuple(Zone(**fields(zone)) for zone in stored["zones"]),
        tuple(Line(**fields(line)) for line in stored["lines"]),
        frozen(stored["ignore"]),
        frozen(stored["privacy"]),
    )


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
        layout=_layout(row.layout) if row.layout else Layout(),
    )
