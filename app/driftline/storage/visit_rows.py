"""Puts each confirmed event of an object into a visit, in the transaction that stores it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection, bindparam, delete, exists, insert, select, update

from driftline.domain.events import OF_OBJECTS, Event
from driftline.domain.visits import LONGEST_VISIT_S, VISIT_GAP_S
from driftline.storage.event_rows import as_shown
from driftline.storage.event_tables import events, visits

# Built once, since a busy road runs them in every transaction.
_NEAR = (
    select(visits.c.id, visits.c.camera, visits.c.started_at, visits.c.last_at)
    .where(
        visits.c.camera == bindparam("camera"),
        visits.c.started_at.between(bindparam("earliest"), bindparam("latest")),
    )
    .order_by(visits.c.started_at)
)
_WIDEN = update(visits).where(visits.c.id == bindparam("_id"))


@dataclass(slots=True)
class _Span:
    id: str
    camera: str
    started_at: float
    last_at: float

    def takes(self, event: Event) -> bool:
        return (
            event.camera == self.camera
            and -VISIT_GAP_S <= event.at - self.started_at <= LONGEST_VISIT_S
            and -VISIT_GAP_S <= self.last_at - event.at <= LONGEST_VISIT_S
        )


def join_visits(connection: Connection, raised: Iterable[Event]) -> dict[str, Event]:
    """By id, the same events, each with its `visit` if it is now due one."""
    joined = {event.id: event for event in raised}
    due = (x for x in joined.values() if x.visit is None and x.kind in OF_OBJECTS)
    visit = None
    for event in sorted(due, key=lambda each: (each.camera, each.at)):
        if not as_shown(event).confirmed:
            continue
        if visit is None or not visit.takes(event):
            _write(connection, visit)
            visit = _visit_for(connection, event)
        # An event that is confirmed late may be older than its visit's start.
        visit.started_at = min(visit.started_at, event.at)
        visit.last_at = max(visit.last_at, event.at)
        joined[event.id] = replace(event, visit=visit.id)
    _write(connection, visit)
    return joined


def drop_empty_visits(connection: Connection, ids: Iterable[str | None]) -> None:
    """Call with the visits of events that have just been deleted."""
    has_events = exists().where(events.c.visit == visits.c.id)
    connection.execute(delete(visits).where(visits.c.id.in_(set(ids) - {None}), ~has_events))


def _visit_for(connection: Connection, event: Event) -> _Span:
    at = event.at
    near = {"camera": event.camera, "earliest": at - LONGEST_VISIT_S, "latest": at + VISIT_GAP_S}
    found = [_Span(*row) for row in connection.execute(_NEAR, near)]
    if visit := next((each for each in found if each.takes(event)), None):
        return visit
    visit = _Span(event.id, event.camera, at, at)
    connection.execute(insert(visits), asdict(visit) | {"reviewed": False})
    return visit


def _write(connection: Connection, visit: _Span | None) -> None:
    if visit:
        # Whoever has marked it as reviewed has not seen this.
        span = {"started_at": visit.started_at, "last_at": visit.last_at}
        connection.execute(_WIDEN, {"_id": visit.id, **span, "reviewed": False})
