"""Frame counts merged over spans of time, so that a long chart reads few rows.

A step of a chart is made of the longest spans that fit inside it, then shorter ones, and single
records at its very ends. So its figures are those that all its records would give.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Insert,
    Select,
    bindparam,
    case,
    delete,
    func,
    insert,
    literal,
    select,
    true,
    union_all,
)

from driftline.domain.history import FrameStats
from driftline.domain.results import Status
from driftline.storage.queries import inline_rows
from driftline.storage.tables import frame_stats, frame_summaries

_SPANS_S = (480, 60)
"""Each divides the one before. The first divides the steps of a day's and a week's chart."""
_RECORDS = 0
"""In place of a span's length: the records themselves."""
_BY_INDEX = (
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; "
    "SET LOCAL max_parallel_workers_per_gather = 0"
)
"""PostgreSQL takes each range for a large part of its table, and would compare every row with
every range. It must look each range up, as SQLite does."""
_STATUSES = tuple(Status)
_FIGURES = ("last_at", "p50_sum_ms", "p50_count", "p95_ms", "p99_ms", *(s.value for s in Status))


def merged_frames(
    connection: Connection, camera: str | None, edges: Sequence[float]
) -> list[FrameStats]:
    """One for each camera that has records from an edge until the next. Oldest first."""
    ranges = defaultdict(list)
    for step, (since, until) in enumerate(pairwise(edges)):
        for span_s, *ends in _pieces(since, until, _SPANS_S):
            ranges[span_s].append((step, *ends))
    is_postgres = connection.dialect.name == "postgresql"
    if is_postgres:
        connection.exec_driver_sql(_BY_INDEX)
    parts = []
    for span_s, listed in ranges.items():
        wanted = inline_rows(listed, "step", "since", "until")
        part = _rows(span_s, wanted.c.since, wanted.c.until)
        if camera is not None:
            part = part.where(part.selected_columns.camera == camera)
        if is_postgres:  # The offset keeps its planner from turning this into a join.
            each = part.correlate(wanted).offset(0).lateral()
            part = select(each).select_from(wanted).join(each, true())
        parts.append(part.add_columns(wanted.c.step))
    rows = union_all(*parts).subquery().c
    query = select(rows.camera, *_merged(rows)).group_by(rows.step, rows.camera)
    points = [
        FrameStats(name, at, dict(zip(_STATUSES, counts, strict=True)), p50 and p50 / n, p95, p99)
        for name, at, p50, n, p95, p99, *counts in connection.execute(query).all()
    ]
    return sorted(points, key=lambda point: (point.at, point.camera))


def summarise(connection: Connection, changed: Iterable[tuple[str, float]]) -> None:
    """Call in the transaction that added or deleted records, with their cameras and times."""
    touched = {(camera, int(at // _SPANS_S[-1]) * _SPANS_S[-1]) for camera, at in changed}
    for span_s, fill in _FILLS:
        cameras = defaultdict(set)
        for camera, start in touched:
            cameras[start // span_s * span_s].add(camera)
        for start, names in cameras.items():
            span = {"span_s": span_s, "since": start, "cameras": list(names)}
            connection.execute(_CLEAR, span)
            connection.execute(fill, {"since": start, "cameras": list(names)})


def _pieces(
    since: float, until: float, spans_s: Sequence[int]
) -> Iterator[tuple[int, float, float]]:
    """The range as runs of whole spans: the spans' length, and each run's two ends."""
    if since >= until:
        return
    if not spans_s:
        yield _RECORDS, since, until
        return
    span_s, *shorter = spans_s
    first, last = math.ceil(since / span_s) * span_s, math.floor(until / span_s) * span_s
    if first >= last:
        yield from _pieces(since, until, shorter)
        return
    yield from _pieces(since, first, shorter)
    yield span_s, first, last
    yield from _pieces(last, until, shorter)


def _rows(span_s: int, since: ColumnElement[Any], until: ColumnElement[Any]) -> Select[Any]:
    """The camera and `_FIGURES` of the summaries of that length, or of the records."""
    if span_s != _RECORDS:
        spans = frame_summaries.c
        during = spans.start >= since.cast(BigInteger), spans.start < until.cast(BigInteger)
        figures = (spans[name] for name in _FIGURES)
        return select(spans.camera, *figures).where(spans.span_s == span_s, *during)
    records = frame_stats.c
    return select(
        records.camera,
        records.at.label("last_at"),
        records.p50_ms.label("p50_sum_ms"),
        case((records.p50_ms.is_(None), 0), else_=1).label("p50_count"),
        *(records[name] for name in _FIGURES[3:]),
    ).where(records.at >= since, records.at < until)


def _merged(rows: Any) -> list[ColumnElement[Any]]:
    """`_FIGURES`, over a group of `rows`."""
    return [
        func.max(rows.last_at),
        func.sum(rows.p50_sum_ms),
        func.sum(rows.p50_count),
        func.max(rows.p95_ms),
        func.max(rows.p99_ms),
        *(func.sum(rows[status.value]) for status in Status),
    ]


def _fill(span_s: int, from_span_s: int) -> Insert:
    rows = _rows(from_span_s, _SINCE, _SINCE + span_s).subquery().c
    merged = select(literal(span_s), _SINCE, rows.camera, *_merged(rows))
    return insert(frame_summaries).from_select(
        ("span_s", "start", "camera", *_FIGURES),
        merged.where(rows.camera.in_(_CAMERAS)).group_by(rows.camera),
    )


# Built once, since they run at every write.
_SINCE = bindparam("since", type_=BigInteger)
_CAMERAS = bindparam("cameras", type_=frame_stats.c.camera.type, expanding=True)
_CLEAR = delete(frame_summaries).where(
    frame_summaries.c.span_s == bindparam("span_s"),
    frame_summaries.c.start == _SINCE,
    frame_summaries.c.camera.in_(_CAMERAS),
)
_FILLS = [(long, _fill(long, short)) for long, short in pairwise((*_SPANS_S, _RECORDS))][::-1]
"""The shortest spans first, since each length is made from the one below."""
