"""Sorts events into series, and finds the series that a filter takes."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, insert, or_, select

from driftline.domain.events import Event, EventFilter
from driftline.storage.event_tables import event_series


class EventSeries(NamedTuple):
    camera: str
    kind: str
    label: str
    what: str
    place: str
    direction: str
    dismissed: bool
    confirmed: bool


_OF_CAMERAS = select(
    event_series.c.id, *(event_series.c[name] for name in EventSeries._fields)
).where(event_series.c.camera.in_(bindparam("cameras", expanding=True)))


def series_of(event: Event) -> EventSeries:
    names = (event.label, event.what, event.place, event.direction)
    label, what, place, direction = (name or "" for name in names)
    standing = event.dismissed, event.confirmed
    return EventSeries(event.camera, event.kind.value, label, what, place, direction, *standing)


def series_ids(connection: Connection, events: Sequence[Event]) -> list[int]:
    """One for each event, in a transaction that may write. A new series is added."""
    wanted = [series_of(event) for event in events]
    found = connection.execute(_OF_CAMERAS, {"cameras": list({one.camera for one in wanted})})
    known: dict[tuple[object, ...], int] = {tuple(names): key for key, *names in found}
    for series in wanted:
        if series not in known:
            added = insert(event_series).values(series._asdict()).returning(event_series.c.id)
            known[series] = connection.execute(added).scalar_one()
    return [known[series] for series in wanted]


def taken_by(wanted: EventFilter) -> list[ColumnElement[bool]]:
    """Conditions on `event_series`. There are none if the filter names only times."""
    columns = event_series.c
    choices = (
        (columns.camera, wanted.cameras),
        (columns.kind, [kind.value for kind in wanted.kinds]),
        (columns.place, wanted.places),
        (columns.direction, wanted.directions),
    )
    conditions: list[ColumnElement[bool]] = [
        column.in_(values) for column, values in choices if values
    ]
    if wanted.labels:
        conditions.append(or_(columns.label.in_(wanted.labels), columns.what.in_(wanted.labels)))
    if wanted.confirmed is not None:
        conditions.append(columns.confirmed == wanted.confirmed)
    return conditions
