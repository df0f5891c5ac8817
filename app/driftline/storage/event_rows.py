"""Events to rows and back, with their series and counts kept in step."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, bindparam, insert, update

from driftline.domain.events import Event, corrected
from driftline.storage.event_counts import add_counts
from driftline.storage.event_series import series_ids
from driftline.storage.event_tables import events

EVENT = TypeAdapter(Event)
_FIELDS = [field.name for field in fields(Event)]
_INSERT = insert(events)
_UPDATE = update(events).where(events.c.id == bindparam("_id"))
_CHANGING = (
    *("series", "text", "attributes", "score", "box", "snapshot_key", "correction"),
    *("confirmed", "guesses", "offered_to", "visit"),
)


def as_raised(row: Row[Any]) -> Event:
    """What the models said, with any correction beside it."""
    return EVENT.validate_python(row._asdict())


def as_shown(raised: Event) -> Event:
    return corrected(raised, raised.correction) if raised.correction else raised


def write_rows(
    connection: Connection,
    new: Sequence[Event],
    changed: Sequence[tuple[Row[Any], Event]] = (),
    offered: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Insert the `new` events, and replace each `changed` row with its event, all as raised.

    `offered` has, by id, the destinations that have just been offered an event.
    """
    if not new and not changed:
        return
    raised = [*new, *(event for _, event in changed)]
    placed = list(zip(raised, series_ids(connection, [*map(as_shown, raised)]), strict=True))
    values = [_values(event, series) for event, series in placed]
    before = {row.id: row.offered_to for row, _ in changed}
    for each in values:
        each["offered_to"] = [*before.get(each["id"], ()), *(offered or {}).get(each["id"], ())]
    if new:
        connection.execute(_INSERT, values[: len(new)])
    if changed:
        rows = [{"_id": v["id"], **{key: v[key] for key in _CHANGING}} for v in values[len(new) :]]
        connection.execute(_UPDATE, rows)
    gains = [(series, event.at, 1) for event, series in placed]
    add_counts(connection, [*gains, *((row.series, row.at, -1) for row, _ in changed)])


def _values(event: Event, series: int) -> dict[str, Any]:
    return {name: getattr(event, name) for name in _FIELDS} | {
        "series": series,
        "kind": event.kind.value,
        "attributes": dict(event.attributes),
        "guesses": list(event.guesses),
        "correction": event.correction and asdict(event.correction),
    }
