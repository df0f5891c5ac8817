"""Finds visits, and keeps their reviewed marks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, func, select, tuple_, update

from driftline.domain.errors import NotFoundError
from driftline.domain.events import Event, EventFilter
from driftline.domain.visits import Visit
from driftline.storage.database import Database
from driftline.storage.event_pages import Cursor
from driftline.storage.event_rows import as_raised, as_shown
from driftline.storage.event_series import taken_by
from driftline.storage.event_tables import event_series, events, visits


@dataclass(frozen=True, slots=True)
class VisitCounts:
    total: int
    unreviewed: int


class Visits:
    """A visit passes a filter if it began in its range, and one of its counted events passes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, visit_id: str) -> Visit:
        with self._database.read() as connection:
            rows = connection.execute(select(visits).filter_by(id=visit_id)).all()
            found = _with_events(connection, rows)
        if not found or not found[0].events:
            raise NotFoundError("There is no such visit. It may have made way for newer ones.")
        return found[0]

    def page(
        self,
        wanted: EventFilter,
        reviewed: bool | None = None,
        before: Cursor | None = None,
        limit: int = 50,
    ) -> list[Visit]:
        """Newest first."""
        query = select(visits).where(*_passing(wanted))
        if reviewed is not None:
            query = query.filter_by(reviewed=reviewed)
        if before:
            query = query.where(tuple_(visits.c.started_at, visits.c.id) < tuple(before))
        query = query.order_by(visits.c.started_at.desc(), visits.c.id.desc()).limit(limit)
        with self._database.read() as connection:
            return _with_events(connection, connection.execute(query).all())

    def count(self, wanted: EventFilter) -> VisitCounts:
        numbers = func.count(), func.count().filter(~visits.c.reviewed)
        query = select(*numbers).select_from(visits).where(*_passing(wanted))
        with self._database.read() as connection:
            return VisitCounts(*connection.execute(query).one())

    def mark(self, seen: Mapping[str, float | None], *, reviewed: bool) -> list[str]:
        """`seen` has the `last_at` that the person saw of each, if that is known.

        A visit that has gone on since is not marked as reviewed. Returns those that were marked.
        """
        query = select(visits.c.id, visits.c.last_at).where(visits.c.id.in_(seen))
        with self._database.write() as connection:
            marked = [
                key
                for key, last_at in connection.execute(query)
                if not reviewed or last_at <= (seen[key] or last_at)
            ]
            change = update(visits).where(visits.c.id.in_(marked))
            connection.execute(change.values(reviewed=reviewed))
        return marked


def _passing(wanted: EventFilter) -> list[ColumnElement[bool]]:
    taken = taken_by(replace(wanted, confirmed=True))
    series = select(event_series.c.id).where(*taken, ~event_series.c.dismissed)
    # The sum keeps the planner on the visit's own few events.
    conditions: list[ColumnElement[bool]] = [
        exists().where(events.c.visit == visits.c.id, (events.c.series + 0).in_(series))
    ]
    if wanted.cameras:
        conditions.append(visits.c.camera.in_(wanted.cameras))
    if wanted.since is not None:
        conditions.append(visits.c.started_at >= wanted.since)
    if wanted.until is not None:
        conditions.append(visits.c.started_at < wanted.until)
    return conditions


def _with_events(connection: Connection, rows: Sequence[Row[Any]]) -> list[Visit]:
    query = select(events).where(events.c.visit.in_([row.id for row in rows]))
    own: dict[str, list[Event]] = defaultdict(list)
    for row in connection.execute(query.order_by(events.c.at, events.c.id)):
        # One that only a person had confirmed is unconfirmed again once they take that back.
        if (event := as_shown(as_raised(row))).confirmed:
            own[row.visit].append(event)
    return [Visit(**row._asdict(), events=own[row.id]) for row in rows]
