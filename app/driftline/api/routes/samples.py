"""The labelling queue."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from driftline.api.context import Ctx
from driftline.api.fields import CameraFilter
from driftline.api.labelling.answers import checked, save
from driftline.api.labelling.offers import Asker, Offers, askable
from driftline.api.labelling.pictures import crop_of, frame_of
from driftline.api.labelling.reservations import Person, Reservations
from driftline.api.labelling.schemas import MOST_AT_ONCE, LabelIn, SampleId, SampleOut, shown
from driftline.storage.tokens import Role


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.reservations = Reservations()
    yield


router = APIRouter(prefix="/api/samples", tags=["labelling"], lifespan=_lifespan)
_LABELLER = Query(
    max_length=64, description="Any name for yourself. No other labeller gets what you are given."
)
_SHOWING = Query(max_length=MOST_AT_ONCE, description="Samples that you are looking at.")
_WITHOUT = Query(max_length=MOST_AT_ONCE, description="Samples that you have skipped.")
_Limit = Annotated[int, Query(ge=1, le=MOST_AT_ONCE)]


async def _offers(
    request: Request,
    context: Ctx,
    camera: CameraFilter = None,
    labeller: Annotated[str | None, _LABELLER] = None,
    showing: Annotated[list[SampleId] | None, _SHOWING] = None,
    without: Annotated[list[SampleId] | None, _WITHOUT] = None,
) -> Offers:
    token = request.state.token
    person = Person(labeller or token.name, is_page=bool(labeller))
    asker = Asker(person, token.role is Role.ADMIN, showing or (), without or ())
    reservations = request.app.state.reservations
    return Offers(context.store, reservations, asker, askable(context.site.cameras()), camera)


_Offers = Annotated[Offers, Depends(_offers)]


@router.get("")
async def queue(context: Ctx, offers: _Offers, limit: _Limit = 50) -> list[SampleOut]:
    """What was missed first, then what has drifted, with the random audit mixed in."""
    return await shown(context, await offers.queue(limit))


@router.get("/similar")
async def similar(context: Ctx, offers: _Offers, limit: _Limit = 24) -> list[SampleOut]:
    """A group of the queue's crops that look alike. `PUT /api/labels` answers them together."""
    return await shown(context, await offers.similar(limit))


@router.get("/{id}")
async def get_sample(id: int, context: Ctx) -> SampleOut:
    return (await shown(context, [await run_in_threadpool(context.store.samples.get, id)]))[0]


@router.get("/{id}/image", response_class=Response)
def sample_image(id: int, context: Ctx) -> Response:
    """The whole frame. A crop is the sample's `box` of it."""
    jpeg = frame_of(context.store, context.store.samples.get(id))
    return Response(jpeg, media_type="image/jpeg")


@router.get("/{id}/crop", response_class=Response)
async def sample_crop(id: int, context: Ctx) -> Response:
    """A small picture of its box, with some of what is around it."""
    sample = await run_in_threadpool(context.store.samples.get, id)
    jpeg = await run_in_threadpool(crop_of, context.store, sample, context.site.cameras())
    return Response(jpeg, media_type="image/jpeg")


@router.put("/{id}/label")
async def label(id: int, body: LabelIn, context: Ctx) -> SampleOut:
    """Replies once the answer is on the disk."""
    sample = await run_in_threadpool(context.store.samples.get, id)
    if "answered_at" in body.model_fields_set:
        await save(context, [(replace(sample, answered_at=body.answered_at), body.answer())])
    else:
        [(_, answer)] = await checked(context, [(sample, body.answer())])
        await context.site.answer(id, answer)
    return await get_sample(id, context)


@router.delete("/{id}/label")
async def take_back(id: int, context: Ctx) -> SampleOut:
    return (await shown(context, [await context.site.answer(id, None)]))[0]
