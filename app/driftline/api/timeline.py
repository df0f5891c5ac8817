"""Stored history on one grid of equal steps, pooled over cameras, as a chart needs it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from pydantic import BaseModel

from driftline.api.fields import ScoreOut, score_out
from driftline.domain.history import FrameStats, ScorePoint
from driftline.domain.results import Status
from driftline.domain.scores import Measure, Score

_MOST_STEPS = 180
_SHORTEST_STEP_S = 5
_SCORE_STANDS_S = 300


class Step(BaseModel):
    """Percentiles cannot be pooled, so each is that of the step's slowest camera."""

    at: float
    frames: dict[Status, int]
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None


class Series(BaseModel):
    """One score, or null, for each step."""

    stage: str
    measure: Measure
    scores: list[ScoreOut | None]


@dataclass(frozen=True, slots=True)
class Grid:
    start: float
    step_s: int
    count: int

    @classmethod
    def covering(cls, start: float, end: float) -> "Grid":
        """Edges are multiples of the step, so that a chart does not shimmer as time passes."""
        multiple = max(math.ceil((end - start) / _MOST_STEPS / _SHORTEST_STEP_S), 1)
        step_s = multiple * _SHORTEST_STEP_S
        first, last = int(start // step_s), int(end // step_s)
        return cls(first * step_s, step_s, last - first + 1)

    @property
    def end(self) -> float:
        return self.start + self.step_s * self.count

    def index(self, at: float) -> int:
        return min(max(int((at - self.start) // self.step_s), 0), self.count - 1)


def steps(grid: Grid, stats: Iterable[FrameStats]) -> list[Step]:
    groups: list[list[FrameStats]] = [[] for _ in range(grid.count)]
    for point in stats:
        groups[grid.index(point.at)].append(point)
    return [
        _step(grid.start + (index + 1) * grid.step_s, group) for index, group in enumerate(groups)
    ]


def series(grid: Grid, points: Iterable[ScorePoint]) -> list[Series]:
    """`points` come oldest first. A camera counts once in a step: its scores share samples."""
    lines: dict[tuple[str, Measure], list[ScorePoint]] = defaultdict(list)
    for point in points:
        lines[point.stage, point.score.measure].append(point)
    return [
        Series(stage=stage, measure=measure, scores=_line(grid, lines[stage, measure]))
        for stage, measure in sorted(lines)
    ]


def _line(grid: Grid, points: Sequence[ScorePoint]) -> list[ScoreOut | None]:
    """Cameras report at different moments. Each one's score stands for a while, or the line
    would zigzag between them."""
    scores: list[ScoreOut | None] = [None] * grid.count
    standing: dict[str, ScorePoint] = {}
    for index, group in groupby(points, lambda point: grid.index(point.at)):
        standing |= {point.camera: point for point in group}
        oldest = grid.start + index * grid.step_s - _SCORE_STANDS_S
        scores[index] = _pool([point.score for point in standing.values() if point.at >= oldest])
    return scores


def _step(at: float, group: Sequence[FrameStats]) -> Step:
    def worst(values: Iterable[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return round(max(known), 1) if known else None

    totals = {status: sum(point.frames.get(status, 0) for point in group) for status in Status}
    return Step(
        at=at,
        frames={status: total for status, total in totals.items() if total},
        p50_ms=worst(point.p50_ms for point in group),
        p95_ms=worst(point.p95_ms for point in group),
        p99_ms=worst(point.p99_ms for point in group),
    )


def _pool(scores: Sequence[Score]) -> ScoreOut | None:
    count = sum(score.count for score in scores)
    if count == 0:
        return None
    value = sum(score.value * score.count for score in scores) / count
    return score_out(Score(value, count, scores[0].measure))
