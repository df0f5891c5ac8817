"""Puts each confirmed event of an object into a visit, in the transaction that stores it."""

from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import Connection, bindparam, delete, exists, insert, select, update

from driftline.domain.events import OF_OBJECTS, Event
from driftline.domain.visits import LONGEST_VISIT_S, VISIT_GAP_S
from driftline.storage.event_rows import as_shown
from driftline.storage.event_tables import events, visits

# Built once, since a busy road runs them for every event.
_JOINABLE = (
    select(visits)
    .where(
        visits.c.camera == bindparam("camera"),
        visits.c.started_at.between(bindparam("earliest"), bindparam("latest")),
        visits.c.last_at >= bindparam("alive"),
    )
    .order_by(visits.c.started_at)
)
_WIDEN = update(visits).where(visits.c.id == bindparam("_id"))


def join_visits(connection: Connection, raised: Iterable[Event]) -> dict[str, Event]:
    """By id, the same events, each with its `visit` if it is now due one."""
    joined = {event.id: event for event in raised}
    for event in sorted(joined.values(), key=lambda each: each.at):
        if event.visit is None and event.kind in OF_OBJECTS and as_shown(event).confirmed:
            joined[event.id] = replace(event, visit=_join(connection, event))
    return joined


def drop_empty_visits(connection: Connection, ids: Iterable[str | None]) -> None:
    """Call with the visits of events that have just been deleted."""
    has_events = exists().where(events.c.visit == visits.c.id)
    connection.execute(delete(visits).where(visits.c.id.in_(set(ids) - {None}), ~has_events))


def _join(connection: Connection, event: Event) -> str:
    """An event that is confirmed late may be older than its visit's start."""
    at = event.at
    near = {
        "camera": event.camera,
        "earliest": at - LONGEST_VISIT_S,
        "latest": at + VISIT_GAP_S,
        "alive": at - VISIT_GAP_S,
    }
    found = connection.execute(_JOINABLE, near).all()
    if (visit := next((v for v in found if v.last_at - at <= LONGEST_VISIT_S), None)) is None:
        row = {"id": event.id, "camera": event.camera, "started_at": at, "last_at": at}
        connection.execute(insert(visits), row | {"reviewed": False})
        return event.id
    # Whoever has marked it as reviewed has not seen this.
    span = {"started_at": min(visit.started_at, at), "last_at": max(visit.last_at, at)}
    connection.execute(_WIDEN, {"_id": visit.id, **span, "reviewed": False})
    return str(visit.id)
