"""Makes the zones, lines and alerts that go by a taught name follow a change of it."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from sqlalchemy import Connection, select, update

from driftline.domain.errors import ConflictError
from driftline.domain.layout import Line, Zone
from driftline.domain.relabelling import Relabelling
from driftline.storage.cameras import read_cameras, write_camera
from driftline.storage.outbox_tables import destinations

Place = TypeVar("Place", Zone, Line)


def follow_in_filters(
    connection: Connection,
    change: Relabelling,
    cameras: Collection[str],
    used_elsewhere: Collection[str],
) -> list[str]:
    """Returns the changed destinations that are the site file's."""
    old = {name.casefold() for name in change.old}

    def followed(labels: Collection[str], owner: str) -> tuple[str, ...]:
        named = [label for label in labels if label.casefold() in old]
        kept = [
            label for label in labels if label not in named or label.casefold() in used_elsewhere
        ]
        if named and change.new:
            kept.append(change.new)
        if named and not kept:
            raise ConflictError(
                f"{owner} takes only {named[0]!r}, and without that would take everything. "
                "Change it first."
            )
        return tuple(dict.fromkeys(kept))

    def place(shape: Place, sort: str, camera: str) -> Place:
        owner = f"The {sort} {shape.name!r} of {camera!r}"
        return replace(shape, labels=followed(shape.labels, owner))

    for spec in read_cameras(connection):
        if spec.name in cameras:
            zones = tuple(place(zone, "zone", spec.name) for zone in spec.layout.zones)
            lines = tuple(place(line, "line", spec.name) for line in spec.layout.lines)
            layout = replace(spec.layout, zones=zones, lines=lines)
            write_camera(connection, replace(spec, layout=layout))
    from_file = []
    for row in connection.execute(select(destinations)).all():
        labels = tuple(row.rules.get("labels", ()))
        if (new := followed(labels, f"The destination {row.name!r}")) != labels:
            edit = update(destinations).filter_by(name=row.name)
            connection.execute(edit.values(rules=row.rules | {"labels": new}))
            from_file += [row.name] if row.from_file else []
    return from_file
