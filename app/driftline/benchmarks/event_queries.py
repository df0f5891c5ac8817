"""`driftline bench events`: the Events page's queries, as ten times as many events are stored."""

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice, product
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from driftline.domain.errors import ConfigError
from driftline.domain.events import Event, EventFilter, EventKind, new_id
from driftline.storage.event_pages import Cursor
from driftline.storage.event_rows import write_rows
from driftline.storage.store import Store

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
    f"Drawn events of {_CAMERAS} unequally busy cameras, each with a zone and a line. The first "
    f"tenth fills {_DAYS} days. The rest go before them at the same rate, or with --busier into "
    f"the same days. Each query is the store's call behind a route, as the median of {_REPEATS} "
    "with warm caches. A row is the query's filter with the worst ratio, out of "
    f"{len(_FILTERS)}: {'; '.join(_FILTERS)}."
)


def bench_events(count: int, *, busier: bool, database_url: str | None) -> dict[str, Any]:
    with (
        TemporaryDirectory(prefix="driftline-bench-") as folder,
        Store.open(folder, database_url) as store,
    ):
        if store.cameras.list() or store.events.page(EventFilter(), limit=1):
            raise ConfigError("This benchmark fills its database with events. Name an empty one.")
        first, span_s = count // 10, _DAYS * _DAY_S
        _fill(store, _drawn(first, _END - span_s, _END))
        few = _measure(store)
        rest = (_END - span_s, _END) if busier else (_END - 10 * span_s, _END - span_s)
        _fill(store, _drawn(count - first, *rest))
        many = _measure(store)
    rows = [
        {
            "query": query,
            "filter": (worst := max(by_filter, key=lambda f: many[query][f] / few[query][f])),
            "tenth_ms": round(by_filter[worst], 2),
            "all_ms": round(many[query][worst], 2),
            "ratio": round(many[query][worst] / by_filter[worst], 2),
            "slowest_ms": round(max(many[query].values()), 1),
        }
        for query, by_filter in few.items()
    ]
    return {
        "events": count,
        "database": "PostgreSQL" if database_url else "SQLite",
        "growth": "ten times as busy" if busier else "ten times as long",
        "queries": rows,
        "worst_ratio": max(many[q][f] / ms for q, by in few.items() for f, ms in by.items()),
        "method": METHOD,
    }


def _drawn(count: int, since: float, until: float) -> Iterator[Event]:
    draw = random.Random(count)
    sorts = list(product(range(1, _CAMERAS + 1), _WHAT, _WHERE))
    odds = list(accumulate(_WHAT[what] * _WHERE[where] / n for n, what, where in sorts))
    for index, (camera, what, where) in enumerate(draw.choices(sorts, cum_weights=odds, k=count)):
        at = since + (index + draw.random()) * (until - since) / count
        label, attributes = ("person", {}) if what == "person" else ("vehicle", {"type": what})
        (kind, place, direction), key = where, new_id(at)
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


def _measure(store: Store) -> dict[str, dict[str, float]]:
    events, today = store.events, _END - _DAY_S
    hours = range(today, _END + 1, 3600)
    off_the_hour = [edge - 2700 for edge in hours]
    days = range(_END - 30 * _DAY_S, _END + 1, _DAY_S)
    queries: dict[str, Callable[[EventFilter], object]] = {
        "first page": events.page,
        "a page 20 days back": lambda f: events.page(f, Cursor(_END - 20 * _DAY_S, "")),
        "today's page": lambda f: events.page(replace(f, since=today, until=_END)),
        "today's totals": lambda f: events.counts.totals(replace(f, since=today, until=_END)),
        "24 hours": lambda f: events.counts.over_time(f, hours, ["what"]),
        "24 hours in Nepal": lambda f: events.counts.over_time(f, off_the_hour, ["what"]),
        "30 days": lambda f: events.counts.over_time(f, days, ["what"]),
        "filter values": lambda f: events.choices(f.cameras),
    }
    return {
        query: {name: _median_ms(partial(ask, wanted)) for name, wanted in _FILTERS.items()}
        for query, ask in queries.items()
    }


def _median_ms(call: Callable[[], object]) -> float:
    spent_s = []
    for _ in range(_REPEATS + 1):
        start_s = time.perf_counter()
        call()
        spent_s.append(time.perf_counter() - start_s)
    return median(spent_s[1:]) * 1000
