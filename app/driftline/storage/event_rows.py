"""Events to rows and back, with their series and counts kept in step."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, Row, insert, update

from driftline.domain.events import Correction, Event, EventKind, corrected
from driftline.storage.event_counts import add_counts
from driftline.storage.event_series import series_ids
from driftline.storage.event_tables import events


def as_raised(row: Row[Any]) -> Event:
    """What the models said, with any correction beside it."""
    return Event(
        id=row.id,
        camera=row.camera,
        kind=EventKind(row.kind),
        at=row.at,
        text=row.text,
        label=row.label,
        attributes=row.attributes,
        place=row.place,
        direction=row.direction,
        score=row.score,
        box=row.box and tuple(row.box),
        late=row.late,
        track=row.track,
        dwell_s=row.dwell_s,
        snapshot_key=row.snapshot_key,
        correction=row.correction and Correction(**row.correction),
    )


def as_shown(raised: Event) -> Event:
    return corrected(raised, raised.correction) if raised.correction else raised


def insert_rows(connection: Connection, raised: Sequence[Event]) -> None:
    if not raised:
        return
    placed = list(zip(raised, series_ids(connection, [*map(as_shown, raised)]), strict=True))
    connection.execute(insert(events), [_values(event, series) for event, series in placed])
    add_counts(connection, ((series, event.at, 1) for event, series in placed))


def rewrite_row(connection: Connection, row: Row[Any], raised: Event) -> None:
    (series,) = series_ids(connection, [as_shown(raised)])
    connection.execute(update(events).where(events.c.id == row.id), _values(raised, series))
    if series != row.series:
        add_counts(connection, [(row.series, row.at, -1), (series, row.at, 1)])


def _values(event: Event, series: int) -> dict[str, Any]:
    return {
        "id": event.id,
        "series": series,
        "camera": event.camera,
        "kind": event.kind.value,
        "at": event.at,
        "text": event.text,
        "label": event.label,
        "attributes": dict(event.attributes),
        "place": event.place,
        "direction": event.direction,
        "score": event.score,
        "box": event.box,
        "late": event.late,
        "track": event.track,
        "dwell_s": event.dwell_s,
        "snapshot_key": event.snapshot_key,
        "correction": event.correction and asdict(event.correction),
    }
