"""Health, metrics, and the figures behind the charts."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from driftline.api import timeline
from driftline.api.context import Ctx
from driftline.api.fields import CameraFilter, ScoreOut, filled, score_out
from driftline.api.site_metrics import SiteMetrics
from driftline.domain.history import MarkKind
from driftline.domain.status import PartitionStatus

router = APIRouter(tags=["monitoring"])
_YEAR_S = 366 * 24 * 3600
_SHORTEST_VIEW_S = 120


class MarkOut(BaseModel):
    camera: str
    kind: MarkKind
    at: float
    text: str
    stage: str | None


class HistoryOut(BaseModel):
    steps: list[timeline.Step]
    series: list[timeline.Series]
    marks: list[MarkOut]


class AccuracyOut(BaseModel):
    camera: str
    stage: str
    score: ScoreOut | None


@router.get("/healthz")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
async def metrics(context: Ctx) -> Response:
    site = context.site
    storage = context.store.health.status()
    cameras = tuple(site.cameras())
    partitions = tuple(site.partitions())
    vitals = site.vitals()
    rest = SiteMetrics(vitals, context.alerts.statuses(), storage, site.nodes(), time.time())
    text = await run_in_threadpool(
        context.metrics.render, cameras, partitions, vitals.latencies, rest
    )
    return Response(text, media_type=CONTENT_TYPE_LATEST)


@router.get("/api/partitions")
async def partitions(context: Ctx) -> list[PartitionStatus]:
    return list(context.site.partitions())


@router.get("/api/history")
def history(
    context: Ctx,
    camera: CameraFilter = None,
    seconds: Annotated[int, Query(ge=1, le=_YEAR_S)] = 900,
) -> HistoryOut:
    """The last `seconds`, less any time before the first record in them."""
    past = context.store.history
    now = time.time()
    grid = timeline.Grid.covering(now - seconds, now)
    first = now - _SHORTEST_VIEW_S
    if (began_at := past.first_frames_at(camera, grid.start, grid.end)) is not None:
        edge = grid.start + grid.index(began_at) * grid.step_s
        opening = past.frames(camera, edge, edge + grid.step_s, 1)
        first = min([first, *(point.at - grid.step_s for point in opening)])
    if first > grid.start + grid.step_s:
        grid = timeline.Grid.covering(first, now)
    frames = past.frames(camera, grid.start, grid.end, grid.count)
    scores = past.scores(camera, grid.start, grid.end, grid.count)
    # An audit is a single answer, so it takes wide spans to say anything.
    scores += context.store.samples.accuracy_over_time(camera, grid.start, grid.end, 8)
    return HistoryOut(
        steps=timeline.steps(grid, frames),
        series=timeline.series(grid, scores),
        marks=[filled(MarkOut, mark) for mark in past.marks(camera, grid.start, grid.end)],
    )


@router.get("/api/accuracy")
async def accuracy(
    context: Ctx,
    camera: CameraFilter = None,
    seconds: Annotated[int, Query(ge=1, le=_YEAR_S)] = 24 * 3600,
) -> list[AccuracyOut]:
    """Each stage against people's answers to the audits drawn in the last `seconds`."""
    stages = context.stages(camera)

    def measure() -> list[AccuracyOut]:
        now = time.time()
        audited = context.store.samples.accuracy_over_time(camera, now - seconds, now, 1)
        scores = {(point.camera, point.stage): point.score for point in audited}
        return [
            AccuracyOut(camera=name, stage=stage, score=score_out(scores.get((name, stage))))
            for name, stage in stages
        ]

    return await run_in_threadpool(measure)
