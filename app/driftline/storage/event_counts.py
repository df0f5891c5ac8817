"""How many events there were, kept as they are stored so that no chart has to read them."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from sqlalchemy import Connection, Select, bindparam, delete, func, insert, select, update

from driftline.domain.events import EventFilter, EventKind
from driftline.storage.database import Database
from driftline.storage.event_series import taken_by
from driftline.storage.event_tables import event_counts, event_series

HOUR_S = 3600
QUARTER_S = 900
"""Every time zone is a whole number of these from UTC. Most are a whole number of hours."""

Facet: TypeAlias = Literal["camera", "kind", "label", "what", "place", "direction"]

_FACETS: tuple[Facet, ...] = ("camera", "kind", "label", "what", "place", "direction")
_LAST_S = 2**40
_PRESENT = select(event_counts.c.span_s, event_counts.c.start, event_counts.c.series).where(
    event_counts.c.span_s.in_((QUARTER_S, HOUR_S)),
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
    """Dismissed events are left out. Times are widened to whole quarters of an hour."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def totals(self, wanted: EventFilter) -> list[Total]:
        """The largest first."""
        since = math.floor((wanted.since or 0) / QUARTER_S) * QUARTER_S
        until = _LAST_S * HOUR_S if wanted.until is None else wanted.until
        until = math.ceil(until / QUARTER_S) * QUARTER_S
        with self._database.read() as connection:
            rows = connection.execute(_summed(wanted, [since, until], _FACETS)).all()
        totals = [
            Total(camera, EventKind(kind), label or None, what or None, at or None, to or None, n)
            for camera, kind, label, what, at, to, summed in rows
            if (n := int(summed))
        ]
        return sorted(totals, key=lambda total: -total.count)

    def over_time(
        self, wanted: EventFilter, edges: Sequence[int], by: Sequence[Facet]
    ) -> dict[tuple[str | None, ...], list[int]]:
        """For each combination of `by`, the count from each edge to the next."""
        start = event_counts.c.start
        query = _summed(wanted, edges, by).add_columns(start).group_by(start)
        counts: dict[tuple[str | None, ...], list[int]] = defaultdict(
            lambda: [0] * (len(edges) - 1)
        )
        with self._database.read() as connection:
            for *names, number, at in connection.execute(query):
                if number:
                    key = tuple(name or None for name in names)
                    counts[key][bisect_right(edges, at) - 1] += int(number)
        return dict(counts)

    def prune(self, before: float) -> None:
        counts = event_counts.c
        old = counts.span_s.in_((QUARTER_S, HOUR_S)), counts.start < math.floor(before)
        with self._database.write() as connection:
            connection.execute(delete(event_counts).where(*old))


def add_counts(connection: Connection, changes: Iterable[tuple[int, float, int]]) -> None:
    """Each change is a series, a time, and how many events it has gained there."""
    gains: Counter[tuple[int, int, int]] = Counter()
    for series, at, gain in changes:
        for span_s in (QUARTER_S, HOUR_S):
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


def _summed(
    wanted: EventFilter, edges: Sequence[int], by: Sequence[Facet]
) -> Select[*tuple[Any, ...]]:
    counts, names = event_counts.c, [event_series.c[facet] for facet in by]
    span_s = QUARTER_S if any(edge % HOUR_S for edge in edges) else HOUR_S
    return (
        select(*names, func.sum(counts.number))
        .join_from(event_counts, event_series, event_series.c.id == counts.series)
        .where(counts.span_s == span_s, counts.start >= edges[0], counts.start < edges[-1])
        .where(~event_series.c.dismissed, *taken_by(wanted))
        .group_by(*names)
    )
