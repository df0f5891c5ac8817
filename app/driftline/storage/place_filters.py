"""Makes the alerts that go by a zone, line or region follow a change of its name."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from sqlalchemy import Connection, select, update

from driftline.domain.cameras import CameraSpec
from driftline.domain.delivery_rules import FormerPlace
from driftline.domain.place_renames import followed, places_of
from driftline.storage.destinations import RULES
from driftline.storage.outbox_tables import destinations

_CATCH_UP_S = 10.0
"""The camera, which may be on another node, goes on with the old names for a moment."""
_KEPT_S = 3600.0
"""Far longer than an event waits for its confirmation."""


def follow_places(
    connection: Connection, camera: str, renames: Mapping[str, str], others: Sequence[CameraSpec]
) -> None:
    """A destination from the site file follows too, until the file is read again."""
    now = time.time()
    for row in connection.execute(select(destinations.c.name, destinations.c.rules)).all():
        rules = RULES.validate_python(row.rules)
        new = followed(rules.places, renames, places_of(others, rules))
        if rules.covers(camera) and new != rules.places:
            wanted = {place.casefold() for place in rules.places}
            dropped = (was for was in renames if was.casefold() in wanted)
            former = [each for each in rules.former_places if each.until > now - _KEPT_S]
            former += [FormerPlace(camera, was, now + _CATCH_UP_S) for was in dropped]
            change = {"places": new, "former_places": [*map(asdict, former)]}
            edit = update(destinations).filter_by(name=row.name)
            connection.execute(edit.values(rules=row.rules | change))
