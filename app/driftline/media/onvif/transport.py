"""Carries ONVIF's messages as other requests to a camera go.

The library's own transport follows redirects, takes a proxy from the environment, reads a reply
of any length, and must be told beforehand whether the camera wants Digest.
"""

import time
from contextlib import closing
from http.client import HTTPException

import httpx
from zeep.transports import Transport

from driftline.domain.errors import SourceError
from driftline.media.failures import LoginRefusedError, explain, label
from driftline.media.http.login import HttpLogin
from driftline.media.http.transport import CameraTransport
from driftline.media.sources import Source
from driftline.media.tls import tls_context

_ANSWER_S = 8.0
"""As long as a stream gets to answer."""
_MOST_REPLY_BYTES = 4 * 2**20
"""A profile takes about 5 kB, and a large recorder has a few hundred."""


class NotAuthorizedError(LoginRefusedError):
    """The camera wants a login, or another one."""


class SoapTransport(Transport):
    """Gives an HTTP login only if `source` holds one, and only once the camera has asked."""

    def __init__(self, source: Source, deadline_s: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        assert source.address is not None
        self._source = source
        self._deadline_s = deadline_s
        self._login = HttpLogin(source) if source.address.login else None
        self._client = httpx.Client(
            transport=CameraTransport(tls_context(source), None),
            headers={"Accept-Encoding": "identity", "Connection": "close"},
            trust_env=False,
        )

    def post(self, address: str, message: bytes, headers: dict[str, str]) -> httpx.Response:
        try:
            return self._exchange(address, message, headers)
        except (TimeoutError, ConnectionRefusedError) as error:
            failure = explain(self._source, error)
        except (OSError, HTTPException, httpx.HTTPError, httpx.InvalidURL, ValueError):
            failure = SourceError(f"{label(self._source)} broke off its reply. Try again.")
        raise failure

    def load(self, url: str) -> bytes:
        """A reply can name a document, as XML may. None is fetched."""
        return b""

    def _exchange(self, address: str, message: bytes, headers: dict[str, str]) -> httpx.Response:
        request = self._client.build_request(
            "POST", address, content=message, headers=headers, timeout=self._wait_s()
        )
        if self._login:
            reply = self._login.send(self._client, request)
        else:
            reply = self._client.send(request, stream=True)
        body = bytearray()
        with closing(reply):
            if reply.status_code in (401, 403):
                raise NotAuthorizedError
            for chunk in reply.iter_raw():
                self._wait_s()
                body += chunk
                if len(body) > _MOST_REPLY_BYTES:
                    break  # Such as video. What was read then fails to parse.
        return httpx.Response(reply.status_code, content=bytes(body))

    def _wait_s(self) -> float:
        left_s = self._deadline_s - time.monotonic()
        if left_s <= 0:
            raise TimeoutError
        return min(left_s, _ANSWER_S)
