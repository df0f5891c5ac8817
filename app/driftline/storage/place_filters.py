"""Makes the alerts that go by a zone, line or region follow a change of its name."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, select, update

from driftline.domain.cameras import CameraSpec
from driftline.domain.delivery_rules import Rules
from driftline.domain.place_renames import followed, places_of
from driftline.storage.outbox_tables import destinations


def follow_places(
    connection: Connection, camera: str, renames: Mapping[str, str], others: Sequence[CameraSpec]
) -> None:
    """A destination from the site file follows too, until the file is read again."""
    for row in connection.execute(select(destinations.c.name, destinations.c.rules)).all():
        rules = Rules(cameras=tuple(row.rules.get("cameras", ())))
        places = tuple(row.rules.get("places", ()))
        new = followed(places, renames, places_of(others, rules))
        if rules.covers(camera) and new != places:
            edit = update(destinations).filter_by(name=row.name)
            connection.execute(edit.values(rules=row.rules | {"places": new}))
