"""Destinations, how delivery to them is going, and the site's settings for alerts."""

import time
from dataclasses import replace

from fastapi import APIRouter

from driftline.api.context import Context, Ctx
from driftline.api.destination_schemas import (
    DestinationEdit,
    DestinationOut,
    SiteEdit,
    SiteOut,
    TrialOut,
    camera_terms,
    destination_out,
)
from driftline.api.edit_conflicts import check_unchanged
from driftline.api.fields import InPath, filled
from driftline.concurrency.tasks import in_thread
from driftline.config.destinations import DestinationChange, NewDestination
from driftline.config.filter_check import CameraTerms
from driftline.domain.destinations import Destination
from driftline.domain.errors import ConflictError
from driftline.domain.site_settings import SiteSettings
from driftline.outputs.delivery import DeliveryError

router = APIRouter(prefix="/api", tags=["alerts"])


@router.get("/site")
async def show_site(context: Ctx) -> SiteOut:
    return filled(SiteOut, context.alerts.settings.now)


@router.patch("/site")
async def change_site(body: SiteEdit, context: Ctx) -> SiteOut:
    """Arm or disarm the site, or set its public address or its time zone."""

    def edit(site: SiteSettings) -> SiteSettings:
        check_unchanged(body.based_on, filled(SiteOut, site), "the site's settings")
        return body.applied_to(site, time.time())

    await context.alerts.settings.change(edit)
    return await show_site(context)


@router.get("/destinations")
async def list_destinations(context: Ctx) -> list[DestinationOut]:
    cameras = _cameras(context)
    limit = context.store.outbox.limit
    return [destination_out(status, cameras, limit) for status in context.alerts.statuses()]


@router.post("/destinations", status_code=201)
async def add_destination(body: NewDestination, context: Ctx) -> DestinationOut:
    """One that cannot be reached is stored and retried. It gets the events raised from now on."""
    await context.alerts.add(await in_thread(body.destination))
    return _out(context, body.name)


@router.patch("/destinations/{name}")
async def change_destination(name: InPath, body: DestinationEdit, context: Ctx) -> DestinationOut:
    status = context.alerts.status(name)

    def edit(old: Destination) -> Destination:
        shown = destination_out(replace(status, destination=old), [], context.store.outbox.limit)
        check_unchanged(body.based_on, shown, "this destination")
        return body.applied_to(old)

    await context.alerts.change(name, edit)
    return _out(context, name)


@router.post("/destinations/{name}/resume")
async def resume_destination(name: InPath, context: Ctx) -> DestinationOut:
    """Try again now, even a webhook that answered 410."""
    context.alerts.resume(name)
    return _out(context, name)


@router.delete("/destinations/{name}", status_code=204)
async def remove_destination(name: InPath, context: Ctx) -> None:
    await context.alerts.remove(name)


@router.delete("/destinations/{name}/backlog", status_code=204)
async def discard_backlog(name: InPath, context: Ctx) -> None:
    await context.alerts.discard_backlog(name)


@router.post("/destinations/{name}/test")
async def test_destination(
    name: InPath, context: Ctx, body: DestinationChange | None = None
) -> TrialOut:
    """Send a test message, with any changes in the body applied but not saved."""
    stored = context.alerts.status(name).destination
    changed = await in_thread(body.applied_to, stored) if body else stored
    if stored.from_file and changed != stored:
        raise ConflictError("It is from the site file, so it is tested as it is. Send no changes.")
    return await _try(context, changed)


@router.post("/destination-test")
async def test_new_destination(body: NewDestination, context: Ctx) -> TrialOut:
    """Send a test message without saving anything."""
    return await _try(context, await in_thread(body.destination))


async def _try(context: Context, destination: Destination) -> TrialOut:
    """A destination that fails the test is a finding, so it gives 200."""
    try:
        return TrialOut(ok=True, message=await context.alerts.test(destination))
    except DeliveryError as error:
        return TrialOut(ok=False, message=str(error))


def _out(context: Context, name: str) -> DestinationOut:
    status = context.alerts.status(name)
    return destination_out(status, _cameras(context), context.store.outbox.limit)


def _cameras(context: Context) -> list[CameraTerms]:
    return [camera_terms(camera) for camera in context.site.cameras()]
