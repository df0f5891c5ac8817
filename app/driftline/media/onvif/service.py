"""Calls one of a camera's ONVIF services, through the library's copy of the specification."""

import logging
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from onvif import CacheMode, ONVIFOperationException
from zeep.exceptions import Fault
from zeep.helpers import serialize_object
from zeep.wsse.username import UsernameToken

from driftline.domain.errors import SourceError
from driftline.media.onvif.transport import NotAuthorizedError, SoapTransport

_REFUSAL = re.compile(r"not ?authori[sz]ed|unauthori[sz]ed|authentic|securitytoken", re.IGNORECASE)
"""ONVIF's code is `NotAuthorized`. Some cameras give one of WS-Security's, or only words."""

# It logs a traceback for each malformed value, even one that nothing here reads.
logging.getLogger("zeep").setLevel(logging.CRITICAL)


class DeclinedError(Exception):
    """The reply was a fault, such as for a call that the camera does not have."""


class NotOnvifError(DeclinedError):
    """The reply was something else, such as a web page."""


@dataclass(frozen=True, slots=True, repr=False)
class TokenLogin:
    """For WS-UsernameToken, which a camera refuses unless it is dated by the camera's own clock."""

    user: str
    password: str
    clock_ahead: timedelta

    def token(self) -> UsernameToken:
        created = datetime.now(UTC) + self.clock_ahead
        # Some cameras read only a time that ends in Z.
        return UsernameToken(  # type: ignore[no-untyped-call]
            self.user, self.password, use_digest=True, created=created, zulu_timestamp=True
        )


class Service:
    """`kind` is one of the library's service classes."""

    def __init__(
        self, kind: Any, url: str, transport: SoapTransport, login: TokenLogin | None = None
    ) -> None:
        # Given an address, the library makes no use of the host and the port.
        service = kind(url, host="", port=0, cache=CacheMode.NONE, apply_patch=False)
        self._operator = service.operator
        self._operator.client.transport = transport
        # Otherwise all that follows a maker's own element, or a misplaced one, is lost.
        self._operator.client.settings.xsd_ignore_sequence_order = True
        self._login = login

    def call(self, operation: str, **arguments: object) -> Any:
        """The reply as dicts and lists. Raises `DeclinedError` or `SourceError`."""
        self._operator.client.wsse = self._login and self._login.token()
        try:
            reply = self._operator.call(operation, **arguments)
        except ONVIFOperationException as error:
            failure = _failure(error.original_exception)
        else:
            return serialize_object(reply, dict)  # type: ignore[no-untyped-call]
        raise failure


def dig(reply: Any, *names: str) -> Any:
    """A nested value, or None. Cameras leave out even what the specification requires."""
    for name in names:
        reply = reply.get(name) if isinstance(reply, dict) else None
    return reply


def _failure(cause: Exception) -> Exception:
    if isinstance(cause, SourceError):
        return cause
    if not isinstance(cause, Fault) or cause.code is None:
        return NotOnvifError()
    words = " ".join(map(str, [cause.message, cause.code, *(cause.subcodes or ())]))
    return NotAuthorizedError() if _REFUSAL.search(words) else DeclinedError()
