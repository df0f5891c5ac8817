"""Where events are sent, and how that is going."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from urllib.parse import urlsplit

from driftline.domain.delivery_rules import Rules
from driftline.domain.phone_services import PhoneService, server_of, service_of

MASK = "***"


class Transport(StrEnum):
    MQTT = "mqtt"
    WEBHOOK = "webhook"
    PHONE = "phone"
    """Messages for a person to read, through Apprise."""


@dataclass(frozen=True, slots=True, repr=False)
class Recipient:
    """How to reach a destination. It has no `repr`, which would put its secrets in a log."""

    url: str
    """Without a login, but for a phone's. It often holds a secret, so show `address` instead."""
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
    arming_switch: bool = True

    @property
    def service(self) -> PhoneService | None:
        return service_of(self.url)

    @property
    def transport(self) -> Transport:
        if self.service:
            return Transport.PHONE
        return Transport.MQTT if self.url.startswith("mqtt") else Transport.WEBHOOK

    @property
    def origin(self) -> str:
        if self.service:
            return f"{self.url.partition('://')[0]}://{server_of(self.url) or MASK}"
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}"

    @property
    def address(self) -> str:
        is_whole = self.url.rstrip("/") == self.origin or self.origin.endswith(MASK)
        return self.origin if is_whole else f"{self.origin}/{MASK}"

    @property
    def title(self) -> str:
        """What a message calls it."""
        if not self.service:
            return self.origin
        server = server_of(self.url)
        return f"{self.service} at {server}" if server else self.service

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
class Failure:
    """Why the last try failed. It stands until a delivery or a test succeeds."""

    message: str
    at: float
    is_gone: bool = False
    """The receiver said that it is gone for good, so it is not tried until someone resumes it."""


@dataclass(frozen=True, slots=True)
class Destination:
    name: str
    target: Recipient
    rules: Rules = field(default_factory=Rules)
    from_file: bool = False
    """The site file declares it, and its secrets are never stored."""
    line: int | None = field(default=None, compare=False)
    """Of its entry in the site file."""
    is_confirmed_by_default: bool = field(default=False, compare=False)
    """Its entry in the site file leaves `confirmed_only` out."""
    is_strict_as_stored: bool = field(default=False, compare=False)
    """Its entry in the site file leaves `strict_filters` out."""
    failure: Failure | None = field(default=None, compare=False)
    """As it is stored, so that neither a restart nor an edit makes a dead receiver look well."""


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
    FAILING = "failing"
    """The last try failed, and nothing waits to be tried."""
    GONE = "gone"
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
