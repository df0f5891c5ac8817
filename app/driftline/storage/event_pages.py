"""Finds the newest events that pass a filter, at a cost that does not grow with their number."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, ScalarSelect, or_, select

from driftline.domain.events import EventFilter
from driftline.storage.event_series import taken_by
from driftline.storage.event_tables import event_series, events

_NEWEST = (events.c.at.desc(), events.c.id.desc())


class Cursor(NamedTuple):
    """The last event of the page before."""

    at: float
    id: str


def newest(
    connection: Connection, wanted: EventFilter, before: Cursor | None, limit: int
) -> Sequence[Row[Any]]:
    """Reading back through time would pass a million events to find a rare filter's few.

    So each of the filter's series is asked for its latest event. The page lies within the `limit`
    series whose latest are newest, and reaches back no further than any one of them could fill it.
    """
    during = _during(wanted, before)
    if not (conditions := taken_by(wanted)):
        return _page(connection, during, limit)
    heads = connection.execute(select(event_series.c.id, _back(during, 0)).where(*conditions))
    latest = {series: at for series, at in heads if at is not None}
    if not latest:
        return []
    floors = sorted(latest.values(), reverse=True)[limit - 1 : limit]
    near = [series for series, at in latest.items() if not floors or at >= floors[0]]
    during = _during(wanted, before, *floors)
    filling = select(_back(during, limit - 1)).where(event_series.c.id.in_(near))
    floors += [at for at in connection.scalars(filling) if at is not None]
    if floors:
        during = _during(wanted, before, max(floors))
    # The sum keeps the planner off the index of all times, whose order would tempt it.
    ids = (
        select(events.c.id)
        .where(events.c.series.in_(near), *during)
        .order_by((events.c.at + 0).desc(), events.c.id.desc())
        .limit(limit)
    )
    return _page(connection, [events.c.id.in_(connection.scalars(ids).all())], limit)


def in_turn(
    connection: Connection, wanted: EventFilter, before: Cursor | None, limit: int
) -> Sequence[Row[Any]]:
    """Like `newest`, for a reader of every page, which passes each event once in any case."""
    conditions = _during(wanted, before)
    if taken := taken_by(wanted):
        conditions.append((events.c.series + 0).in_(select(event_series.c.id).where(*taken)))
    return _page(connection, conditions, limit)


def _page(
    connection: Connection, conditions: Sequence[ColumnElement[bool]], limit: int
) -> Sequence[Row[Any]]:
    query = select(events).where(*conditions).order_by(*_NEWEST).limit(limit)
    return connection.execute(query).all()


def _back(during: Sequence[ColumnElement[bool]], places: int) -> ScalarSelect[Any]:
    """The time of a series' event that is so many places before its latest."""
    query = select(events.c.at).where(events.c.series == event_series.c.id, *during)
    # The series leads the order, so that no other index can give it.
    ordered = query.order_by(events.c.series.desc(), *_NEWEST)
    return ordered.offset(places).limit(1).scalar_subquery()


def _during(
    wanted: EventFilter, before: Cursor | None, floor: float | None = None
) -> list[ColumnElement[bool]]:
    """One bound at each end, since SQLite seeks by only one."""
    at = events.c.at
    conditions = []
    if (since := wanted.since if floor is None else floor) is not None:
        conditions.append(at >= since)
    if before and (wanted.until is None or before.at < wanted.until):
        conditions += [at <= before.at, or_(at + 0 < before.at, events.c.id < before.id)]
    elif wanted.until is not None:
        conditions.append(at < wanted.until)
    return conditions
