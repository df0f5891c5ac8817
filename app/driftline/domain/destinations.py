"""Where events are sent, and which of them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from urllib.parse import urlsplit

from driftline.domain.events import OF_OBJECTS, Event, EventKind

MASK = "***"


class Transport(StrEnum):
    MQTT = "mqtt"
    WEBHOOK = "webhook"


@dataclass(frozen=True, slots=True)
class Rules:
    """An event must pass every filter. An empty filter passes all. Letter case is ignored."""

    enabled: bool = True
    cameras: tuple[str, ...] = ()
    kinds: tuple[EventKind, ...] = ()
    labels: tuple[str, ...] = ()
    """Objects, such as `vehicle`, or classes, such as `truck`."""
    places: tuple[str, ...] = ()
    cooldown_s: float = 0.0
    """After an event is sent, others with the same `subject` are held back for this long."""
    confirmed_only: bool = False
    """It waits for an object's confirmation, and `labels` for its class to settle.

    New destinations have it on. This default is for those stored before there was a choice.
    """
    min_score: float = 0.0
    min_size: float = 0.0
    max_size: float = 1.0
    """Sizes are shares of the picture's area."""

    def covers(self, camera: str) -> bool:
        return _passes(self.cameras, [camera])

    def wants(self, event: Event) -> bool:
        return (
            self.enabled
            and self.covers(event.camera)
            and _passes(self.kinds, [event.kind])
            and _passes(self.labels, self._names(event))
            and _passes(self.places, [event.place])
            and (event.confirmed or not self.confirmed_only)
            and self._is_within_limits(event)
        )

    def _names(self, event: Event) -> list[str | None]:
        doubted = event.guesses if self.confirmed_only else ()
        classes = (name for stage, name in event.attributes.items() if stage not in doubted)
        return [event.label, *classes]

    def _is_within_limits(self, event: Event) -> bool:
        """They are for objects, and never silence a region or a camera that has gone offline."""
        if event.kind not in OF_OBJECTS:
            return True
        if event.score is not None and event.score < self.min_score:
            return False
        if event.box is None:
            return True
        x1, y1, x2, y2 = event.box
        return self.min_size <= min(abs((x2 - x1) * (y2 - y1)), 1.0) <= self.max_size


@dataclass(frozen=True, slots=True, repr=False)
class Recipient:
    """How to reach a destination. It has no `repr`, which would put its secrets in a log."""

    url: str
    """Without a login. A webhook's path is often a secret, so show `address` instead."""
    username: str | None = None
    password: str | None = None
    ca_certificate: str | None = None
    """In PEM form. It is trusted in place of the system's authorities."""
    snapshots: bool = False
    secret: str | None = None
    headers: tuple[tuple[str, str], ...] = ()
    topic_prefix: str = "driftline"
    home_assistant: bool = True
    discovery_prefix: str = "homeassistant"

    @property
    def transport(self) -> Transport:
        return Transport.MQTT if self.url.startswith("mqtt") else Transport.WEBHOOK

    @property
    def origin(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}"

    @property
    def address(self) -> str:
        return self.origin if self.url.rstrip("/") == self.origin else f"{self.origin}/{MASK}"

    def masked(self) -> "Recipient":
        """Says which secrets there are, and holds none of them."""
        return replace(
            self,
            url=self.address,
            password=self.password and MASK,
            secret=self.secret and MASK,
            headers=tuple((name, MASK) for name, _ in self.headers),
        )


@dataclass(frozen=True, slots=True)
class Destination:
    name: str
    target: Recipient
    rules: Rules = Rules()
    from_file: bool = False
    """The site file declares it, and its secrets are never stored."""
    is_confirmed_by_default: bool = field(default=False, compare=False)
    """Its entry in the site file leaves `confirmed_only` out."""


@dataclass(frozen=True, slots=True)
class DeliveryCounts:
    """What became of the events that a destination wanted, since it was added."""

    backlog: int = 0
    oldest_at: float | None = None
    """When the first event of the backlog happened."""
    delivered: int = 0
    dropped: int = 0
    """Pushed out of a full backlog, discarded by a person, or refused by the receiver."""
    suppressed: int = 0
    """By the cooldown."""
    last_delivered_at: float | None = None


class DeliveryState(StrEnum):
    OK = "ok"
    CONNECTING = "connecting"
    RETRYING = "retrying"
    DISABLED = "disabled"
    UNCONFIGURED = "unconfigured"
    """It came from a site file, and the server was started without one."""


@dataclass(frozen=True, slots=True)
class DeliveryHealth:
    """How delivery has gone since the server started."""

    state: DeliveryState
    failures: int = 0
    last_error: str | None = None
    last_error_at: float | None = None
    retry_at: float | None = None


@dataclass(frozen=True, slots=True)
class DestinationStatus:
    destination: Destination
    tally: DeliveryCounts
    health: DeliveryHealth


def subject(event: Event) -> str:
    """What a cooldown takes for more of the same. A car never silences a truck."""
    classes = sorted(event.attributes.items())
    return json.dumps(
        [event.camera, event.kind, event.label, classes, event.place, event.direction]
    )


def _passes(wanted: tuple[str, ...], found: Iterable[str | None]) -> bool:
    folded = {word.casefold() for word in found if word is not None}
    return not wanted or any(word.casefold() in folded for word in wanted)
