"""`driftline bench events`: the Events page's queries, as ten times as many events are stored."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import accumulate, islice, product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from driftline.domain.errors import ConfigError
from driftline.domain.events import Event, EventFilter, EventKind, new_id
from driftline.storage.event_pages import Cursor
from driftline.storage.event_rows import write_rows
from driftline.storage.events import Events
from driftline.storage.store import Store

_Query: TypeAlias = Callable[[Events, EventFilter], object]

_DAY_S = 86400
_END = 20_000 * _DAY_S
_DAYS = 31
_CAMERAS = 20
_REPEATS = 7
_BATCH = 5000
_WHAT = {"car": 60, "person": 30, "truck": 9, "bus": 1}
_WHERE = {
    (EventKind.OBJECT, None, None): 50,
    (EventKind.ZONE, "yard", None): 19,
    (EventKind.DWELL, "yard", None): 1,
    (EventKind.LINE, "gate", "in"): 15,
    (EventKind.LINE, "gate", "out"): 15,
}
_FILTERS = {
    "none": EventFilter(),
    "camera": EventFilter(cameras=("camera 3",)),
    "kind": EventFilter(kinds=(EventKind.OBJECT,)),
    "label": EventFilter(labels=("vehicle",)),
    "rare label": EventFilter(labels=("bus",)),
    "place, direction": EventFilter(places=("gate",), directions=("in",)),
    "all five": EventFilter(("camera 1",), (EventKind.LINE,), ("truck",), ("gate",), ("out",)),
    "matches nothing": EventFilter(kinds=(EventKind.OBJECT,), places=("yard",)),
}

METHOD = (
    f"Drawn events of {_CAMERAS} unequally busy cameras, each with a zone and a line. The small "
    f"store's fill {_DAYS} days. The large one's fill ten times as long, or with --busier the same "
    "days. Each query is the store's call behind a route, put to the two stores in turn, as the "
    f"median of {_REPEATS} with warm caches. A row is the query's filter with the worst ratio, "
    f"out of {len(_FILTERS)}: {'; '.join(_FILTERS)}."
)


def bench_events(count: int, *, busier: bool, database_urls: Sequence[str]) -> dict[str, Any]:
    if database_urls and len(set(database_urls)) != 2:
        raise ConfigError("This compares two databases. Give --database-url twice, or not at all.")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="driftline-bench-")))
        small, large = (
            stack.enter_context(Store.open(folder / str(number), url))
            for number, url in enumerate(dict.fromkeys(database_urls) or (None, None))
        )
        if any(x.cameras.list() or x.events.page(EventFilter(), limit=1) for x in (small, large)):
            raise ConfigError("This benchmark fills its databases with events. Name empty ones.")
        span_s = _DAYS * _DAY_S
        _fill(small, _drawn(count // 10, _END - span_s, _END))
        _fill(large, _drawn(count, _END - span_s * (1 if busier else 10), _END))
        rows = [_compare(name, ask, small.events, large.events) for name, ask in _queries().items()]
    return {
        "events": count,
        "database": "PostgreSQL" if database_urls else "SQLite",
        "growth": "ten times as busy" if busier else "ten times as long",
        "queries": rows,
        "worst_ratio": max(row["ratio"] for row in rows),
        "method": METHOD,
    }


def _drawn(count: int, since: float, until: float) -> Iterator[Event]:
    draw = random.Random(count)
    sorts = list(product(range(1, _CAMERAS + 1), _WHAT, _WHERE))
    odds = list(accumulate(_WHAT[what] * _WHERE[where] / n for n, what, where in sorts))
    for index, (camera, what, where) in enumerate(draw.choices(sorts, cum_weights=odds, k=count)):
        at = since + (index + draw.random()) * (until - since) / count
        label, attributes = ("person", {}) if what == "person" else ("vehicle", {"type": what})
        (kind, place, direction) = where
        key = new_id(at)
        yield Event(
            *(key, f"camera {camera}", kind, at, f"A {what} appeared", label, attributes),
            *(place, direction, 0.9, (0.1, 0.2, 0.3, 0.4)),
            track=key,
            snapshot_key=f"events/{key}.jpg",
        )


def _fill(store: Store, events: Iterator[Event]) -> None:
    while batch := list(islice(events, _BATCH)):
        with store.database.write() as connection:
            write_rows(connection, batch)
    with store.database.write() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")  # As its autovacuum would have, over the months.


def _queries() -> dict[str, _Query]:
    hours = range(_END - _DAY_S, _END + 1, 3600)
    off_the_hour = [edge - 2700 for edge in hours]
    days = range(_END - 30 * _DAY_S, _END + 1, _DAY_S)
    nepals_days = [edge - 20_700 for edge in days]

    def of_today(wanted: EventFilter) -> EventFilter:
        return replace(wanted, since=_END - _DAY_S, until=_END)

    return {
        "first page": lambda events, f: events.page(f),
        "a page 20 days back": lambda events, f: events.page(f, Cursor(_END - 20 * _DAY_S, "")),
        "today's page": lambda events, f: events.page(of_today(f)),
        "today's totals": lambda events, f: events.counts.totals(of_today(f)),
        "24 hours": lambda events, f: events.counts.over_time(f, hours, ["what"]),
        "24 hours in Nepal": lambda events, f: events.counts.over_time(f, off_the_hour, ["what"]),
        "30 days": lambda events, f: events.counts.over_time(f, days, ["what"]),
        "30 days in Nepal": lambda events, f: events.counts.over_time(f, nepals_days, ["what"]),
        "filter values": lambda events, f: events.choices(f.cameras),
    }


def _compare(name: str, ask: _Query, small: Events, large: Events) -> dict[str, Any]:
    """In turn, so that a change in the machine's speed slows both alike."""

    def spent_ms(events: Events, wanted: EventFilter) -> float:
        start_s = time.perf_counter()
        ask(events, wanted)
        return (time.perf_counter() - start_s) * 1000

    medians = {}
    for label, wanted in _FILTERS.items():
        turns = [(spent_ms(small, wanted), spent_ms(large, wanted)) for _ in range(_REPEATS + 1)]
        medians[label] = [median(side) for side in zip(*turns[1:], strict=True)]
    worst, (small_ms, large_ms) = max(medians.items(), key=lambda item: item[1][1] / item[1][0])
    return {
        "query": name,
        "filter": worst,
        "tenth_ms": round(small_ms, 2),
        "all_ms": round(large_ms, 2),
        "ratio": round(large_ms / small_ms, 2),
        "slowest_ms": round(max(ms for _, ms in medians.values()), 1),
    }
