"""What was drawn on a removed camera, so that it is not unmasked when it is added again."""

from dataclasses import asdict, replace

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, insert, select

from driftline.domain.cameras import CameraSpec, Region
from driftline.domain.layout import Layout
from driftline.storage.lessons import read_lessons
from driftline.storage.tables import kept_drawings

_DRAWINGS = TypeAdapter(tuple[Layout, tuple[Region, ...]])


def keep_drawings(connection: Connection, spec: CameraSpec) -> None:
    if spec.layout != Layout() or spec.regions:
        regions = [asdict(region) for region in spec.regions]
        values = {"camera": spec.name, "layout": asdict(spec.layout), "regions": regions}
        connection.execute(insert(kept_drawings).values(values))


def forget_drawings(connection: Connection, camera: str) -> None:
    connection.execute(delete(kept_drawings).filter_by(camera=camera))


def with_kept_drawings(connection: Connection, spec: CameraSpec) -> CameraSpec:
    """What the spec brings wins, but only privacy masks replace privacy masks."""
    row = connection.execute(select(kept_drawings).filter_by(camera=spec.name)).first()
    if row is None:
        return spec
    kept, regions = _DRAWINGS.validate_python((row.layout, row.regions))
    layout = kept if spec.layout == Layout() else spec.layout
    lessons = {None, *read_lessons(connection)}
    return replace(
        spec,
        layout=replace(layout, privacy=layout.privacy or kept.privacy),
        regions=spec.regions or tuple(each for each in regions if each.lesson in lessons),
    )
