"""Sorts events into series, and finds the series that a filter takes."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, insert, or_, select

from driftline.domain.events import Event, EventFilter
from driftline.storage.event_tables import event_series


class Series(NamedTuple):
    camera: str
    kind: str
    label: str
    what: str
    place: str
    direction: str
    dismissed: bool


def series_of(event: Event) -> Series:
    names = (event.label, event.what, event.place, event.direction)
    label, what, place, direction = (name or "" for name in names)
    return Series(event.camera, event.kind.value, label, what, place, direction, event.dismissed)


def series_ids(connection: Connection, events: Sequence[Event]) -> list[int]:
    """One for each event, in a transaction that may write. A new series is added."""
    wanted = [series_of(event) for event in events]
    columns = event_series.c
    query = select(columns.id, *(columns[name] for name in Series._fields)).where(
        columns.camera.in_({series.camera for series in wanted})
    )
    known = {Series(*row[1:]): row[0] for row in connection.execute(query)}
    for series in wanted:
        if series not in known:
            added = insert(event_series).values(series._asdict()).returning(columns.id)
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
    return conditions
