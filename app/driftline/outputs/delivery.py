"""What the ways of delivery share: an event's JSON, TLS, and the ways to fail."""

import json
import ssl
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from driftline.domain.destinations import Recipient
from driftline.domain.events import Event
from driftline.domain.site_settings import SiteSettings
from driftline.outputs.tls import client_context

TIMEOUT_S = 10.0


class DeliveryError(Exception):
    """Its message names the cause and the fix, and holds no secret and nothing from a reply."""

    def __init__(
        self, message: str, *, retry_after_s: float = 0, refused: bool = False, gone: bool = False
    ) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s
        self.refused = refused
        """The receiver works, and will not take this one event."""
        self.gone = gone
        """The receiver asks never to be tried again."""


def event_json(event: Event) -> dict[str, Any]:
    pictured = event.snapshot_key is not None
    return {
        "id": event.id,
        "camera": event.camera,
        "kind": event.kind.value,
        "at": round(event.at, 3),
        "time": iso_time(event.at),
        "text": event.text,
        "label": event.label,
        "what": event.what,
        "attributes": dict(event.attributes),
        "place": event.place,
        "direction": event.direction,
        "dwell_s": event.dwell_s,
        "track": event.track,
        "visit": event.visit,
        "score": None if event.score is None else round(event.score, 3),
        "box": event.box and [round(side, 4) for side in event.box],
        "late": event.late,
        "confirmed": event.confirmed,
        "guesses": list(event.guesses),
        "snapshot_path": f"/api/events/{quote(event.id, safe='')}/snapshot" if pictured else None,
    }


def alert_json(event: Event, site: SiteSettings, *, notify: bool) -> dict[str, Any]:
    """What a broker or a webhook is sent."""
    return event_json(event) | {"link": site.link(event), "notify": notify}


def trial_json(id: str, at: float) -> dict[str, Any]:
    """What the test button sends. Its kind is no real event's, so it sets no automation off."""
    return {
        "id": id,
        "kind": "test",
        "at": at,
        "time": iso_time(at),
        "text": "A test from Driftline",
    }


def iso_time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode()


def tls_context(target: Recipient) -> ssl.SSLContext | None:
    """None without TLS. It reads the system's authorities, so keep it off the event loop."""
    if not target.url.startswith(("mqtts:", "https:")):
        return None
    return client_context(ca_text=target.ca_certificate)


def unreachable(target: Recipient, error: BaseException) -> DeliveryError:
    """Libraries wrap the socket's own error, which is the one that says what to do."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, ssl.SSLError):
        if isinstance(cause, OSError) and (cause.errno or isinstance(cause, TimeoutError)):
            break
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        why = (
            f"its certificate is not trusted ({cause.verify_message.rstrip('.')}). "
            "Use the name on the certificate, and give its authority if that is your own."
        )
    elif isinstance(cause, ssl.SSLError):
        why = "the TLS connection failed. Check that this port speaks TLS."
    elif isinstance(cause, TimeoutError):
        why = "it did not answer in time. Check the address, and whether that port needs TLS."
    elif isinstance(cause, ConnectionRefusedError):
        why = "the connection was refused. Check the port, and that the receiver is running."
    elif isinstance(cause, OSError) and cause.strerror:
        why = f"{cause.strerror.rstrip('.')}. Check the address and the network."
    else:
        why = "the connection broke. Check that the receiver is running, and its port."
    return DeliveryError(f"Cannot deliver to {target.title}: {why}")
