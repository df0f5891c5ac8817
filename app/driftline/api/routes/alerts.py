"""Destinations: adding, testing, changing and removing them, and how delivery is going."""

from fastapi import APIRouter
from pydantic import BaseModel

from driftline.api.context import Context, Ctx
from driftline.api.fields import InPath, filled
from driftline.config.destinations import DestinationChange, NewDestination
from driftline.domain.destinations import DeliveryState, Destination, DestinationStatus, Transport
from driftline.domain.errors import ConflictError
from driftline.domain.events import EventKind
from driftline.outputs.delivery import DeliveryError

router = APIRouter(prefix="/api", tags=["alerts"])


class DeliveryOut(BaseModel):
    state: DeliveryState
    backlog: int
    backlog_limit: int
    oldest_at: float | None
    delivered: int
    dropped: int
    suppressed: int
    last_delivered_at: float | None
    last_error: str | None
    last_error_at: float | None
    retry_at: float | None


class DestinationOut(BaseModel):
    """It has no field for a secret."""

    name: str
    type: Transport
    address: str
    from_file: bool
    enabled: bool
    cameras: list[str]
    kinds: list[EventKind]
    labels: list[str]
    places: list[str]
    cooldown_s: float
    confirmed_only: bool
    min_score: float
    min_size: float
    max_size: float
    snapshots: bool
    username: str | None
    has_password: bool
    has_secret: bool
    has_ca_certificate: bool
    header_names: list[str]
    topic_prefix: str
    home_assistant: bool
    discovery_prefix: str
    status: DeliveryOut


class TrialOut(BaseModel):
    ok: bool
    message: str


@router.get("/destinations")
async def list_destinations(context: Ctx) -> list[DestinationOut]:
    return [_out(context, status) for status in context.alerts.statuses()]


@router.post("/destinations", status_code=201)
async def add_destination(body: NewDestination, context: Ctx) -> DestinationOut:
    """One that cannot be reached is stored and retried. It gets the events raised from now on."""
    await context.alerts.add(body.destination())
    return _out(context, context.alerts.status(body.name))


@router.patch("/destinations/{name}")
async def change_destination(name: InPath, body: DestinationChange, context: Ctx) -> DestinationOut:
    await context.alerts.change(name, body.applied_to)
    return _out(context, context.alerts.status(name))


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
    changed = body.applied_to(stored) if body else stored
    if stored.from_file and changed != stored:
        raise ConflictError("It is from the site file, so it is tested as it is. Send no changes.")
    return await _try(context, changed)


@router.post("/destination-test")
async def test_new_destination(body: NewDestination, context: Ctx) -> TrialOut:
    """Send a test message without saving anything."""
    return await _try(context, body.destination())


async def _try(context: Context, destination: Destination) -> TrialOut:
    """A destination that fails the test is a finding, so it gives 200."""
    try:
        return TrialOut(ok=True, message=await context.alerts.test(destination))
    except DeliveryError as error:
        return TrialOut(ok=False, message=str(error))


def _out(context: Context, status: DestinationStatus) -> DestinationOut:
    destination = status.destination
    target = destination.target
    backlog_limit = context.store.outbox.limit
    return filled(
        DestinationOut,
        destination,
        destination.rules,
        target,
        type=target.transport,
        has_password=target.password is not None,
        has_secret=target.secret is not None,
        has_ca_certificate=target.ca_certificate is not None,
        header_names=[name for name, _ in target.headers],
        status=filled(DeliveryOut, status.tally, status.health, backlog_limit=backlog_limit),
    )
