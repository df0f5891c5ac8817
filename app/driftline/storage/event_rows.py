"""Events to rows and back, with their series and counts kept in step."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, Row, bindparam, insert, update

from driftline.domain.events import Correction, Event, EventKind, corrected
from driftline.storage.event_counts import add_counts
from driftline.storage.event_series import series_ids
from driftline.storage.event_tables import events

_INSERT = insert(events)
_UPDATE = update(events).where(events.c.id == bindparam("_id"))
_CHANGING = ("series", "text", "attributes", "score", "box", "snapshot_key", "correction")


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


def write_rows(
    connection: Connection, new: Sequence[Event], changed: Sequence[tuple[Row[Any], Event]] = ()
) -> None:
    """Insert the `new` events, and replace each `changed` row with its event, all as raised."""
    if not new and not changed:
        return
    raised = [*new, *(event for _, event in changed)]
    placed = list(zip(raised, series_ids(connection, [*map(as_shown, raised)]), strict=True))
    values = [_values(event, series) for event, series in placed]
    if new:
        connection.execute(_INSERT, values[: len(new)])
    if changed:
        rows = [{"_id": v["id"], **{key: v[key] for key in _CHANGING}} for v in values[len(new) :]]
        connection.execute(_UPDATE, rows)
    gains = [(series, event.at, 1) for event, series in placed]
    add_counts(connection, [*gains, *((row.series, row.at, -1) for row, _ in changed)])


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
