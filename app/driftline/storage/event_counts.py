"""How many events there were, kept as they are stored so that no chart has to read them.

Each event is counted in four spans of time. A range is made of the longest spans that lie nearest
to it, with shorter ones added or taken away at its ends: a day in Paris is a day in UTC, plus the
hour before, less its last hour. So a chart reads few rows in any time zone.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, TypeAlias

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from driftline.domain.events import EventFilter, EventKind
from driftline.storage.database import Database
from driftline.storage.event_series import taken_by
from driftline.storage.event_tables import event_counts, event_series, events

QUARTER_S = 900
"""Every time zone is a whole number of these from UTC."""

Facet: TypeAlias = Literal["camera", "kind", "label", "what", "place", "direction"]

_FACETS: tuple[Facet, ...] = ("camera", "kind", "label", "what", "place", "direction")
_DAY_S = 86400
_SPANS_S = (_DAY_S, 4 * 3600, 3600, QUARTER_S)
_DAYS = select(event_counts.c.start).where(event_counts.c.span_s == _DAY_S).limit(1)
_FIRST_AND_LAST_DAY = select(
    _DAYS.order_by(event_counts.c.start).scalar_subquery(),
    _DAYS.order_by(event_counts.c.start.desc()).scalar_subquery(),
)
_PRESENT = select(event_counts.c.span_s, event_counts.c.start, event_counts.c.series).where(
    event_counts.c.span_s.in_(_SPANS_S),
    event_counts.c.start.in_(bindparam("starts", expanding=True)),
    event_counts.c.series.in_(bindparam("series", expanding=True)),
)
_ADD = (
    update(event_counts)
    .where(*(event_counts.c[key] == bindparam(f"_{key}") for key in ("span_s", "start", "series")))
    .values(number=event_counts.c.number + bindparam("_number"))
)


@dataclass(frozen=True, slots=True)
class Total:
    camera: str
    kind: EventKind
    label: str | None
    what: str | None
    place: str | None
    direction: str | None
    count: int


class EventCounts:
    """Dismissed events are left out, and so are unconfirmed ones unless the filter asks for them.

    A time that is no whole quarter of an hour is exact only while the events around it are kept.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def totals(self, wanted: EventFilter) -> list[Total]:
        """The largest first."""
        with self._database.read() as connection:
            first, last = connection.execute(_FIRST_AND_LAST_DAY).one()
            if first is None:
                return []
            since = max(wanted.since or 0, first)
            until = min(math.inf if wanted.until is None else wanted.until, last + _DAY_S)
            if since >= until:
                return []
            sums = _sums(connection, wanted, [since, until], _FACETS)
        totals = [
            Total(camera, EventKind(kind), label or None, what or None, at or None, to or None, n)
            for (camera, kind, label, what, at, to), (n,) in sums.items()
        ]
        return sorted(totals, key=lambda total: -total.count)

    def over_time(
        self, wanted: EventFilter, edges: Sequence[float], by: Sequence[Facet]
    ) -> dict[tuple[str | None, ...], list[int]]:
        """For each combination of `by`, the count from each edge to the next."""
        with self._database.read() as connection:
            sums = _sums(connection, wanted, edges, by)
        return {tuple(name or None for name in names): row for names, row in sums.items()}

    def outlived(self, wanted: EventFilter, since: float, until: float) -> int:
        """How many of those between the two times are counted, but no longer kept."""
        with self._database.read() as connection:
            oldest = connection.scalar(select(func.min(events.c.at)))
            if oldest is not None and oldest <= since:
                return 0
            # Retention removes the oldest first, so only one quarter can have some of each.
            edge = until if oldest is None else min(_quarter_of(oldest) + QUARTER_S, until)
            counted = _sums(connection, wanted, [since, edge], ())
            kept = _kept(connection, wanted, since, edge, ())
        return max(sum(counted.get((), ())) - kept.get((), 0), 0)

    def prune(self, before: float, since: float = -math.inf) -> None:
        """The whole days between those times, so that the spans always agree."""
        counts = event_counts.c
        old = [counts.span_s.in_(_SPANS_S), counts.start < int(before // _DAY_S) * _DAY_S]
        if since > -math.inf:
            old.append(counts.start >= math.ceil(since / _DAY_S) * _DAY_S)
        with self._database.write() as connection:
            connection.execute(delete(event_counts).where(*old))


def add_counts(connection: Connection, changes: Iterable[tuple[int, float, int]]) -> None:
    """Each change is a series, a time, and how many events it has gained there."""
    gains: Counter[tuple[int, int, int]] = Counter()
    for series, at, gain in changes:
        for span_s in _SPANS_S:
            gains[span_s, int(at // span_s) * span_s, series] += gain
    if not any(gains.values()):
        return
    touched = {"starts": list({key[1] for key in gains}), "series": list({key[2] for key in gains})}
    present = {tuple(row) for row in connection.execute(_PRESENT, touched)}
    names = ("span_s", "start", "series", "number")
    rows = {key: dict(zip(names, (*key, gain), strict=True)) for key, gain in gains.items()}
    if old := [row for key, row in rows.items() if key in present]:
        connection.execute(_ADD, [{f"_{name}": row[name] for name in names} for row in old])
    # A loss with no row is that of an event which has outlived its count.
    if new := [row for key, row in rows.items() if key not in present and row["number"] > 0]:
        connection.execute(insert(event_counts), new)


def _sums(
    connection: Connection, wanted: EventFilter, edges: Sequence[float], by: Sequence[Facet]
) -> dict[tuple[str, ...], list[int]]:
    uses: dict[int, dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    for step, (since, until) in enumerate(pairwise(map(_quarter_of, edges))):
        for span_s, start, sign in _spans(since, until, _SPANS_S):
            uses[span_s][start].append((step, sign))
    counts = event_counts.c
    columns = [event_series.c[facet] for facet in by]
    query = (
        select(*columns, counts.start, func.sum(counts.number))
        .join_from(event_counts, event_series, event_series.c.id == counts.series)
        .where(*_counted(wanted))
        .group_by(*columns, counts.start)
    )
    sums: dict[tuple[str, ...], list[int]] = defaultdict(lambda: [0] * (len(edges) - 1))
    for span_s, steps in uses.items():
        rows = connection.execute(query.where(counts.span_s == span_s, counts.start.in_(steps)))
        for *key, start, number in rows:
            for step, sign in steps[start]:
                sums[tuple(key)][step] += sign * int(number)
    # An edge inside a quarter leaves that quarter's earlier events in the step before it.
    for step, edge in enumerate(edges):
        for names, number in _kept(connection, wanted, _quarter_of(edge), edge, by).items():
            if step > 0:
                sums[names][step - 1] += number
            if step < len(edges) - 1:
                sums[names][step] = max(sums[names][step] - number, 0)
    return {key: numbers for key, numbers in sums.items() if any(numbers)}


def _kept(
    connection: Connection, wanted: EventFilter, since: float, until: float, by: Sequence[Facet]
) -> dict[tuple[str, ...], int]:
    """Counts the events themselves, so it is for a quarter of an hour of them at most."""
    if since >= until:
        return {}
    names = [event_series.c[facet] for facet in by]
    query = (
        select(*names, func.count())
        .join_from(events, event_series, event_series.c.id == events.c.series)
        .where(events.c.at >= since, events.c.at < until, *_counted(wanted))
        .group_by(*names)
    )
    return {tuple(key): number for *key, number in connection.execute(query)}


def _counted(wanted: EventFilter) -> list[ColumnElement[bool]]:
    confirmed = wanted.confirmed is not False
    return [~event_series.c.dismissed, *taken_by(replace(wanted, confirmed=confirmed))]


def _quarter_of(at: float) -> int:
    return int(at // QUARTER_S) * QUARTER_S


def _spans(since: int, until: int, spans_s: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """The length, start and sign of spans that add up to the range. It may run backwards."""
    span_s, *shorter = spans_s
    if shorter and abs(until - since) < span_s:
        yield from _spans(since, until, shorter)
        return
    first, last = ((edge + span_s // 2) // span_s * span_s for edge in (since, until))
    for start in range(min(first, last), max(first, last), span_s):
        yield span_s, start, 1 if first < last else -1
    if shorter:
        yield from _spans(since, first, shorter)
        yield from _spans(last, until, shorter)
