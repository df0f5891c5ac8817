"""Frame counts, scores and marks over time, for the charts."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Table,
    bindparam,
    delete,
    func,
    insert,
    literal,
    select,
    true,
    tuple_,
)

from driftline.domain.history import FrameStats, Mark, MarkKind, ScorePoint
from driftline.domain.results import Status
from driftline.domain.scores import Measure, Score
from driftline.storage.database import Database
from driftline.storage.frame_summaries import merged_frames, summarise
from driftline.storage.queries import inline_rows
from driftline.storage.tables import frame_stats, marks, score_points

Record: TypeAlias = FrameStats | ScorePoint | Mark

_TABLES = (frame_stats, score_points, marks)
_LINE = (score_points.c.camera, score_points.c.stage, score_points.c.measure)
_TICK_S = 1e-6
"""About the least step that a date in seconds can hold."""


class History:
    """Ranges include both ends and come back oldest first. A `camera` of None means all."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, records: Iterable[Record]) -> None:
        """Store any mix of records in one transaction."""
        rows = [_row(record) for record in records]
        with self._database.write() as connection:
            for table in _TABLES:
                if batch := [values for home, values in rows if home is table]:
                    connection.execute(insert(table), batch)
            changed = ((row["camera"], row["at"]) for home, row in rows if home is frame_stats)
            summarise(connection, changed)

    def first_frames_at(self, camera: str | None, start: float, end: float) -> float | None:
        """When the range's earliest frame counts were stored."""
        query = select(func.min(frame_stats.c.at)).where(*_within(frame_stats, camera, start, end))
        with self._database.read() as connection:
            at: float | None = connection.scalar(query)
        return at

    def frames(
        self, camera: str | None, start: float, end: float, max_points: int = 300
    ) -> list[FrameStats]:
        """At most `max_points` for each camera. Counts are summed.

        Percentiles cannot be merged exactly, so a merged point has the mean of its medians, and
        the worst of its p95s and p99s, which hides no spike.
        """
        with self._database.read() as connection:
            return merged_frames(connection, camera, _edges(start, end, max_points))

    def scores(
        self, camera: str | None, start: float, end: float, max_points: int = 300
    ) -> list[ScorePoint]:
        """At most `max_points` for each camera, stage and measure.

        Each is the last one in its span. Neighbouring scores share their samples, so pooling
        them would overstate the evidence.
        """
        with self._database.read() as connection:
            query = _last_scores(connection, _edges(start, end, max_points)[1:])
            lines = [line for line in _score_lines(connection) if camera in (None, line["camera"])]
            rows = {tuple(row) for line in lines for row in connection.execute(query, line).all()}
        return [
            ScorePoint(name, stage, at, Score(value, evidence, Measure(measure)))
            for at, _, name, stage, measure, value, evidence in sorted(rows)
            if start <= at <= end and camera in (None, name)
        ]

    def marks(self, camera: str | None, start: float, end: float, limit: int = 500) -> list[Mark]:
        """The latest `limit` in the range."""
        query = select(marks).where(*_within(marks, camera, start, end)).limit(limit)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(marks.c.at.desc(), marks.c.id.desc())).all()
        return [
            Mark(row.camera, MarkKind(row.kind), row.at, row.time_s, row.text, row.stage)
            for row in reversed(rows)
        ]

    def prune(self, before: float, limit: int = 500, since: float = -math.inf) -> int:
        """Delete the oldest `limit` of each kind between those times, and say how many went."""
        count = 0
        with self._database.write() as connection:
            for table in _TABLES:
                at = table.c.at
                old = select(table.c.id).where(at >= since, at < before).order_by(at).limit(limit)
                doomed = delete(table).where(table.c.id.in_(old)).returning(table.c.camera, at)
                gone = connection.execute(doomed).all()
                count += len(gone)
                if table is frame_stats:
                    summarise(connection, ((row.camera, row.at) for row in gone))
        return count


def _within(
    table: Table, camera: str | None, start: float, end: float
) -> list[ColumnElement[bool]]:
    during = table.c.at.between(start, end)
    return [during] if camera is None else [during, table.c.camera == camera]


def _last_scores(connection: Connection, times: Sequence[float]) -> Select[Any]:
    """For the line that is given as parameters, the last score before each time.

    Asked in the index's own order, each costs one look-up. Where a span has no score, the row
    found is the last of an earlier span or of another line, for the caller to leave out.
    """
    points = score_points.c
    ends = inline_rows([(at,) for at in times], "until")
    scores: Select[Any] = select(points.at, points.id, *_LINE, points.value, points.evidence)
    until = tuple_(*(bindparam(column.name) for column in _LINE), ends.c.until)
    last = (
        scores.where(tuple_(*_LINE, points.at) < until)
        .order_by(*(column.desc() for column in (*_LINE, points.at, points.id)))
        .limit(1)
        .correlate(ends)
    )
    if connection.dialect.name == "postgresql":
        each = last.lateral()
        return select(each).select_from(ends).join(each, true())
    last_ids = select(last.with_only_columns(points.id).scalar_subquery()).select_from(ends)
    return scores.where(points.id.in_(last_ids))


def _score_lines(connection: Connection) -> Iterator[dict[str, str]]:
    """Each camera, stage and measure that has scores, by one look-up each."""
    first = select(*_LINE).order_by(*_LINE).limit(1)
    # Without the time, SQLite would step through all the rows of the line to get past it.
    end = tuple_(*(bindparam(column.name) for column in _LINE), literal(math.inf))
    following = first.where(tuple_(*_LINE, score_points.c.at) > end)
    row = connection.execute(first).first()
    while row is not None:
        yield (line := row._asdict())
        row = connection.execute(following, line).first()


def _edges(start: float, end: float, count: int) -> list[float]:
    """Of `count` equal spans. The first and the last are moved out, to take in both ends."""
    inner = [start + (end - start) * index / count for index in range(1, count)]
    return [start - _TICK_S, *inner, end + _TICK_S]


def _row(record: Record) -> tuple[Table, dict[str, Any]]:
    if isinstance(record, Mark):
        return marks, asdict(record) | {"kind": record.kind.value}
    common = {"camera": record.camera, "at": record.at}
    if isinstance(record, ScorePoint):
        return score_points, common | {
            "stage": record.stage,
            "measure": record.score.measure.value,
            "value": float(record.score.value),
            "evidence": int(record.score.count),
        }
    counts = {status.value: int(record.frames.get(status, 0)) for status in Status}
    latencies = {"p50_ms": record.p50_ms, "p95_ms": record.p95_ms, "p99_ms": record.p99_ms}
    return frame_stats, common | counts | latencies
