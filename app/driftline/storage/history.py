"""Frame counts, scores and marks over time, for the charts."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, TypeAlias

from sqlalchemy import BigInteger, ColumnElement, Table, case, delete, func, insert, select

from driftline.domain.history import FrameStats, Mark, MarkKind, ScorePoint
from driftline.domain.results import Status
from driftline.domain.scores import Measure, Score
from driftline.storage.database import Database
from driftline.storage.tables import frame_stats, marks, score_points

Record: TypeAlias = FrameStats | ScorePoint | Mark

_TABLES = (frame_stats, score_points, marks)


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

    def frames(
        self, camera: str | None, start: float, end: float, max_points: int = 300
    ) -> list[FrameStats]:
        """At most `max_points` for each camera. Counts are summed.

        Percentiles cannot be merged exactly, so a merged point has the mean of its medians, and
        the worst of its p95s and p99s, which hides no spike.
        """
        columns = frame_stats.c
        query = (
            select(
                columns.camera,
                func.max(columns.at).label("last_at"),
                func.avg(columns.p50_ms),
                func.max(columns.p95_ms),
                func.max(columns.p99_ms),
                *(func.sum(columns[status.value]).cast(BigInteger) for status in Status),
            )
            .where(*_within(frame_stats, camera, start, end))
            .group_by(columns.camera, _span(frame_stats, start, end, max_points))
            .order_by("last_at", columns.camera)
        )
        with self._database.read() as connection:
            return [
                FrameStats(name, at, dict(zip(Status, counts, strict=True)), p50, p95, p99)
                for name, at, p50, p95, p99, *counts in connection.execute(query)
            ]

    def scores(
        self, camera: str | None, start: float, end: float, max_points: int = 300
    ) -> list[ScorePoint]:
        """At most `max_points` for each camera, stage and measure.

        Each is the last one stored in its span. Neighbouring scores share their samples, so
        pooling them would overstate the evidence.
        """
        columns = score_points.c
        span = _span(score_points, start, end, max_points)
        last = (
            select(func.max(columns.id))
            .where(*_within(score_points, camera, start, end))
            .group_by(columns.camera, columns.stage, columns.measure, span)
        )
        query = select(score_points).where(columns.id.in_(last)).order_by(columns.at, columns.id)
        with self._database.read() as connection:
            return [
                ScorePoint(r.camera, r.stage, r.at, Score(r.value, r.evidence, Measure(r.measure)))
                for r in connection.execute(query)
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

    def prune(self, before: float, limit: int = 500) -> int:
        """Delete the oldest `limit` of each kind from before that time, and say how many went."""
        count = 0
        with self._database.write() as connection:
            for table in _TABLES:
                old = select(table.c.id).where(table.c.at < before).order_by(table.c.at)
                doomed = delete(table).where(table.c.id.in_(old.limit(limit)))
                count += connection.execute(doomed).rowcount
        return count


def _within(
    table: Table, camera: str | None, start: float, end: float
) -> list[ColumnElement[bool]]:
    during = table.c.at.between(start, end)
    return [during] if camera is None else [during, table.c.camera == camera]


def _span(table: Table, start: float, end: float, count: int) -> ColumnElement[Any]:
    """Which of `count` equal spans a row is in. A row at the very end is in the last."""
    position = (table.c.at - start) * (count / max(end - start, 1e-3))
    return case((position >= count, count - 1), else_=func.floor(position))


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
