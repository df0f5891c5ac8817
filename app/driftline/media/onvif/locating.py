"""From an address as people type it to the camera's device service, with no login spent."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from onvif.services import Device

from driftline.domain.errors import SourceError
from driftline.media.credentials import Address
from driftline.media.onvif.service import DeclinedError, NotOnvifError, Service, dig
from driftline.media.onvif.transport import NotAuthorizedError, SoapTransport
from driftline.media.sources import parse_source

USUAL_PORTS = (80, 8000, 2020, 8080, 8899, 888, 443)
"""Most makers use the first. Reolink has 8000, and Tapo 2020."""
_DEVICE_PATH = "/onvif/device_service"
"""The specification fixes it."""
_CONNECT_S = 3.0
"""Time for one lost packet to be sent again."""
_CLOCK_S = 5.0
"""For each open port, of which some are other services that never answer."""


class NoOnvifError(SourceError):
    """Something is at the address, but no ONVIF device."""


@dataclass(frozen=True, slots=True)
class Located:
    address: Address
    """Of the device service, with no login."""
    clock_ahead: timedelta | None
    """None if the camera does not tell its time to a stranger."""


def typed_address(text: str) -> Address:
    """Takes `192.0.2.7`, `camera.local:8000`, or a device service's whole URL."""
    text = text.strip()
    if "://" not in text:
        text = f"{'https' if text.rstrip('/').endswith(':443') else 'http'}://{text}"
    try:
        address = parse_source(text).address
    except SourceError:
        address = None
    if address is None or address.scheme not in ("http", "https"):
        raise SourceError(
            "That is not a camera's address. Write it as 192.168.1.20, or with the camera's "
            "ONVIF port, as 192.168.1.20:8000."
        )
    return address


def locate(typed: Address) -> Located:
    """Blocks. Raises `SourceError` with the cause."""
    candidates = _candidates(replace(typed, login=""))
    with ThreadPoolExecutor(len(candidates)) as pool:
        failures = list(pool.map(_connection_failure, candidates))
    guarded = None
    for address, failure in zip(candidates, failures, strict=True):
        if failure:
            continue
        transport = SoapTransport(parse_source(address.url), time.monotonic() + _CLOCK_S)
        try:
            clock = Service(Device, address.url, transport).call("GetSystemDateAndTime")
        except NotAuthorizedError:
            # The camera's web pages may say so too, while ONVIF is on a later port.
            guarded = guarded or Located(address, None)
        except (NotOnvifError, SourceError):
            continue
        except DeclinedError:
            return Located(address, None)
        else:
            return Located(address, _clock_ahead(clock))
    if guarded is None:
        raise _not_found(typed, candidates, failures)
    return guarded


def _candidates(typed: Address) -> list[Address]:
    path = _DEVICE_PATH if typed.path in ("", "/") else typed.path
    if typed.port or typed.scheme == "https" or path == typed.path:
        port = typed.port or (443 if typed.scheme == "https" else 80)
        return [replace(typed, port=port, path=path)]
    return [
        replace(typed, scheme="https" if port == 443 else "http", port=port, path=path)
        for port in USUAL_PORTS
    ]


def _connection_failure(address: Address) -> Exception | None:
    assert address.port is not None
    try:
        socket.create_connection((address.host.strip("[]"), address.port), _CONNECT_S).close()
    except (OSError, UnicodeError) as error:
        return error
    return None


def _clock_ahead(clock: Any) -> timedelta | None:
    parts = [dig(clock, "UTCDateTime", "Date", name) for name in ("Year", "Month", "Day")]
    parts += [dig(clock, "UTCDateTime", "Time", name) for name in ("Hour", "Minute", "Second")]
    try:
        return datetime(*parts).replace(tzinfo=UTC) - datetime.now(UTC)
    except (TypeError, ValueError, OverflowError):
        return None


def _not_found(
    typed: Address, candidates: list[Address], failures: list[Exception | None]
) -> SourceError:
    if all(isinstance(failure, socket.gaierror | UnicodeError) for failure in failures):
        return SourceError(
            f"The name {typed.host} is not known on the server's network. "
            "Check it, or use the camera's IP address."
        )
    if all(failure and not isinstance(failure, ConnectionRefusedError) for failure in failures):
        return SourceError(
            f"Nothing answers at {typed.place}. Check the address, that the camera is on, "
            "and that the server can reach its network."
        )
    return no_onvif(candidates)


def no_onvif(tried: list[Address]) -> NoOnvifError:
    host = tried[0].host
    ports = ", ".join(str(address.port) for address in tried)
    return NoOnvifError(
        f"{host} does not answer ONVIF on port{'s' * (len(tried) > 1)} {ports}. "
        "Switch ONVIF on in the camera's network settings, and type the port that they show "
        f"after the address, as in {host}:8000. Or type the camera's rtsp:// address."
    )
