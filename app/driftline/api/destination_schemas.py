"""Destinations and the site's settings, as requests and replies have them."""

from dataclasses import replace

from pydantic import BaseModel

from driftline.api.edit_conflicts import BasedOn
from driftline.api.fields import Body, Text, filled
from driftline.config.destinations import DestinationChange
from driftline.config.filter_check import CameraTerms, destination_faults
from driftline.config.site_values import check_public_url, check_time_zone
from driftline.domain.destinations import DeliveryState, DestinationStatus, Transport
from driftline.domain.events import EventKind
from driftline.domain.hours import Period
from driftline.domain.phone_services import PhoneService
from driftline.domain.site_settings import SiteSettings
from driftline.domain.status import CameraStatus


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
    service: PhoneService | None
    address: str
    from_file: bool
    enabled: bool
    cameras: list[str]
    kinds: list[EventKind]
    sent_kinds: list[EventKind]
    labels: list[str]
    places: list[str]
    cooldown_s: float
    confirmed_only: bool
    min_score: float
    min_size: float
    max_size: float
    hours: list[Period]
    once_per_visit: bool
    only_when_armed: bool
    strict_filters: bool
    snapshots: bool
    username: str | None
    has_password: bool
    has_secret: bool
    has_ca_certificate: bool
    header_names: list[str]
    topic_prefix: str
    home_assistant: bool
    discovery_prefix: str
    arming_switch: bool
    warnings: list[str]
    status: DeliveryOut


class TrialOut(BaseModel):
    ok: bool
    message: str


class DestinationEdit(DestinationChange):
    based_on: BasedOn = None


class SiteOut(BaseModel):
    public_url: str | None
    time_zone: str | None
    armed: bool
    disarmed_at: float | None


class SiteEdit(Body):
    """A key that is left out keeps its value. Empty text clears it."""

    public_url: Text | None = None
    time_zone: Text | None = None
    armed: bool | None = None
    based_on: BasedOn = None

    def applied_to(self, site: SiteSettings, now: float) -> SiteSettings:
        """It blocks. Raises `ConfigError`."""
        if (url := self.public_url) is not None:
            site = replace(site, public_url=check_public_url(url) if url else None)
        if (zone := self.time_zone) is not None:
            site = replace(site, time_zone=check_time_zone(zone) if zone else None)
        return site if self.armed is None else site.with_arming(self.armed, now)


def camera_terms(camera: CameraStatus) -> CameraTerms:
    if not camera.stages:
        return CameraTerms(camera.spec, None)
    labels = [name for stage in camera.stages for name in stage.classes]
    return CameraTerms(camera.spec, labels, any(stage.kind == "detect" for stage in camera.stages))


def destination_out(
    status: DestinationStatus, cameras: list[CameraTerms], backlog_limit: int
) -> DestinationOut:
    destination = status.destination
    target = destination.target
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
        warnings=[message for _, message in destination_faults(destination.rules, cameras)],
        status=filled(DeliveryOut, status.tally, status.health, backlog_limit=backlog_limit),
    )
