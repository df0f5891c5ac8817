"""Events: the list, counts over time, export, and corrections."""

import time
from dataclasses import replace
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from driftline.api import corrections
from driftline.api.context import Context, Ctx
from driftline.api.event_csv import csv_chunks
from driftline.api.event_schemas import (
    Before,
    CorrectionIn,
    CountsOut,
    EventDetail,
    EventPage,
    Filter,
    SeriesOut,
    TotalsOut,
    clip_out,
    cursor_after,
    event_out,
    read_cursor,
    snapshot_version,
    up_to_now,
)
from driftline.api.fields import Text
from driftline.api.local_time import Step, Zone, edges, end_of, start_of
from driftline.api.video.thumbnails import thumbnail
from driftline.media.pictures import decode_jpeg
from driftline.storage.event_counts import Facet
from driftline.storage.event_rows import as_shown
from driftline.storage.events import Choices
from driftline.storage.reading import parsed

router = APIRouter(prefix="/api/events", tags=["events"])

EventId = Annotated[Text, Path()]
_DEFAULT_RANGE_S = {"hour": 23 * 3600, "day": 29 * 86400}
"""With the step that has begun, 24 hours or 30 days."""


@router.get("")
def list_events(
    context: Ctx,
    wanted: Filter,
    before: Before = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> EventPage:
    """Newest first."""
    cursor = read_cursor(before) if before else None
    found = context.store.events.page(up_to_now(wanted), cursor, limit + 1)
    shown = found[:limit]
    return EventPage(
        events=[event_out(event) for event in shown],
        next=cursor_after(shown[-1].at, shown[-1].id) if len(found) > limit else None,
    )


@router.get("/filters")
def filters(context: Ctx, wanted: Filter) -> Choices:
    """The values that stored events have. `camera` narrows all but the cameras."""
    return context.store.events.choices(wanted.cameras)


@router.get("/counts")
def counts(
    context: Ctx,
    wanted: Filter,
    zone: Zone,
    step: Step = "hour",
    by: Annotated[tuple[Facet, ...], Query(max_length=6)] = ("what",),
) -> CountsOut:
    """For each hour or day of the time zone that the range touches. The largest series first.

    The first and the last hold only what is within the range.
    """
    until = time.time() if wanted.until is None else wanted.until
    since = max(until - _DEFAULT_RANGE_S[step], 0) if wanted.since is None else wanted.since
    bounds = edges(step, since, until, zone)
    first = bounds[0] if wanted.since is None else since
    last = bounds[-1] if wanted.until is None else until
    facets = tuple(dict.fromkeys(by))
    counted = context.store.events.counts
    found = counted.over_time(wanted, [first, *bounds[1:-1], last], facets)
    series = [
        SeriesOut(key=dict(zip(facets, key, strict=True)), counts=numbers, total=sum(numbers))
        for key, numbers in found.items()
    ]
    return CountsOut(
        starts=bounds[:-1],
        series=sorted(series, key=lambda one: -one.total),
        removed=counted.outlived(wanted, first, last),
    )


@router.get("/totals")
def totals(context: Ctx, wanted: Filter, zone: Zone) -> TotalsOut:
    """Today's, unless a range is given."""
    until = end_of("day", time.time(), zone) if wanted.until is None else wanted.until
    since = start_of("day", max(until - 1, 0), zone) if wanted.since is None else wanted.since
    found = context.store.events.counts.totals(replace(wanted, since=since, until=until))
    return TotalsOut(since=since, until=until, totals=found)


@router.get("/export", response_class=Response)
def export(context: Ctx, wanted: Filter, zone: Zone) -> Response:
    """CSV, newest first."""
    pages = context.store.events.pages(up_to_now(wanted))
    # The first page is read now, while a failure can still be a reply.
    chunks = csv_chunks(chain([next(pages)], pages), zone)
    headers = {"Content-Disposition": 'attachment; filename="events.csv"'}
    return StreamingResponse(chunks, headers=headers, media_type="text/csv")


@router.get("/{id}")
async def get_event(id: EventId, context: Ctx) -> EventDetail:
    return await _detail(context, id)


@router.get("/{id}/snapshot", response_class=Response)
def snapshot(id: EventId, context: Ctx, crop: bool = False, v: Text | None = None) -> Response:
    """The whole frame, or with `crop` a thumbnail. With the event's own `v` it may be cached."""
    event, jpeg = context.store.events.with_snapshot(id)
    pixels = parsed(event.snapshot_key, jpeg, decode_jpeg)
    lasting = {"Cache-Control": "private, max-age=86400, immutable"}
    return Response(
        thumbnail(pixels, event.box) if crop else jpeg,
        headers=lasting if v == snapshot_version(event) else None,
        media_type="image/jpeg",
    )


@router.put("/{id}/correction")
async def correct(id: EventId, body: CorrectionIn, context: Ctx) -> EventDetail:
    """Corrects every event of that object, and their counts, and becomes a person's label."""
    await corrections.correct(context, id, body.label)
    return await _detail(context, id)


@router.delete("/{id}/correction")
async def take_back(id: EventId, context: Ctx) -> EventDetail:
    await corrections.take_back(context, id)
    return await _detail(context, id)


async def _detail(context: Context, event_id: str) -> EventDetail:
    raised = await run_in_threadpool(context.store.events.as_raised, event_id)
    choices = await corrections.choices_for(context, raised)
    around = context.store.clips.between
    clips = await run_in_threadpool(around, raised.camera, raised.at, raised.at)
    shown = event_out(as_shown(raised))
    return EventDetail(**dict(shown), choices=list(choices), clips=[*map(clip_out, clips)])
