"""Visits: the cards that people review."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, Field

from driftline.api.context import Ctx
from driftline.api.event_schemas import (
    Before,
    ClipOut,
    EventOut,
    Filter,
    clip_out,
    cursor_after,
    event_out,
    read_cursor,
    up_to_now,
)
from driftline.api.fields import Body, Text, filled
from driftline.domain.visits import Visit

router = APIRouter(prefix="/api/visits", tags=["events"])

_LONGEST_PAGE = 200


class VisitOut(BaseModel):
    """`who` counts its objects by name, and `best` is the event with the best picture."""

    id: str
    camera: str
    started_at: float
    last_at: float
    reviewed: bool
    who: dict[str, int]
    places: list[str]
    best: EventOut


class VisitDetail(VisitOut):
    """`objects` has the best view of each object, the best first."""

    objects: list[EventOut]
    events: list[EventOut]
    clips: list[ClipOut]


class VisitPage(BaseModel):
    """`total` and `unreviewed` count all that pass the filters, whatever `reviewed` is."""

    visits: list[VisitOut]
    next: str | None
    total: int
    unreviewed: int


class Seen(Body):
    id: Text
    last_at: float | None = None


class ReviewIn(Body):
    visits: Annotated[list[Seen], Field(max_length=_LONGEST_PAGE)]
    reviewed: bool = True


class ReviewOut(BaseModel):
    marked: list[str]


@router.get("")
def list_visits(
    context: Ctx,
    wanted: Filter,
    reviewed: bool | None = None,
    before: Before = None,
    limit: Annotated[int, Query(ge=0, le=_LONGEST_PAGE)] = 50,
) -> VisitPage:
    """Newest first."""
    visits = context.store.visits
    wanted = up_to_now(wanted)
    found = visits.page(wanted, reviewed, read_cursor(before) if before else None, limit + 1)
    shown = found[:limit]
    has_more = 0 < len(shown) < len(found)
    return filled(
        VisitPage,
        visits.count(wanted),
        visits=[_visit_out(visit) for visit in shown],
        next=cursor_after(shown[-1].started_at, shown[-1].id) if has_more else None,
    )


@router.post("/review")
def review(body: ReviewIn, context: Ctx) -> ReviewOut:
    """A visit that has gone on since the `last_at` that is given stays unreviewed."""
    seen = {visit.id: visit.last_at for visit in body.visits}
    return ReviewOut(marked=context.store.visits.mark(seen, reviewed=body.reviewed))


@router.get("/{id}")
def get_visit(id: Annotated[Text, Path()], context: Ctx) -> VisitDetail:
    visit = context.store.visits.get(id)
    clips = context.store.clips.between(visit.camera, visit.started_at, visit.last_at)
    return filled(
        VisitDetail,
        _visit_out(visit),
        objects=[event_out(event) for event in visit.objects],
        events=[event_out(event) for event in visit.events],
        clips=[clip_out(clip) for clip in clips],
    )


def _visit_out(visit: Visit) -> VisitOut:
    return filled(VisitOut, visit, best=event_out(visit.objects[0]))
