"""The requests of one connection to an HTTP source, with its login, cookies and time limit."""

import logging
import os
import ssl
import threading
import time
from collections.abc import Iterator
from http.client import HTTPException
from urllib.request import proxy_bypass

import httpx

from driftline import __version__
from driftline.domain.errors import SourceError
from driftline.media.failures import bad_status, explain, label, not_a_video
from driftline.media.http.login import HttpLogin
from driftline.media.http.transport import CameraTransport
from driftline.media.sources import Source
from driftline.media.tls import tls_context

_MOST_REDIRECTS = 8
_HEADERS = {
    "User-Agent": f"Driftline/{__version__}",
    "Accept-Encoding": "identity",
    "Connection": "close",  # Cameras drop a kept connection without saying so.
}
_FAILURES = (OSError, HTTPException, httpx.HTTPError, httpx.InvalidURL, ValueError)

# It logs addresses, which may hold a password.
logging.getLogger("httpx").setLevel(logging.WARNING)


class BrokenOffError(SourceError):
    """The connection was closed before the end that the reply had announced."""


class Session:
    """Speaks only HTTP, so that no playlist or redirect can name a local file."""

    def __init__(self, source: Source, stopping: threading.Event) -> None:
        address = source.address
        assert address is not None
        self.source = source
        self.url = f"{address.scheme}://{address.place}{address.path}"
        self.failure: SourceError | None = None
        """Why a read for FFmpeg gave nothing. No exception may be raised through FFmpeg."""
        self.missed: SourceError | None = None
        """Why the last part of a playlist that was left out could not be had."""
        self.has_received = False
        """Whether anything has come since the time limit was last set."""
        self._stopping = stopping
        self._login = HttpLogin(source) if address.login else None
        self._deadline_s = 0.0
        proxy = os.environ.get("http_proxy", "")
        has_proxy = proxy.startswith("http://") and not proxy_bypass(address.host)
        transport = CameraTransport(tls_context(source), httpx.Proxy(proxy) if has_proxy else None)
        self._client = httpx.Client(headers=_HEADERS, transport=transport, trust_env=False)

    def close(self) -> None:
        self._client.close()

    def allow(self, seconds: float) -> None:
        """Limit all that follows, since a trickle of bytes would outlast any one read's timeout."""
        self._deadline_s = time.monotonic() + seconds
        self.has_received = False
        self._client.timeout = httpx.Timeout(seconds)

    def get(self, url: str, byte_range: str = "0-") -> httpx.Response:
        """A successful reply whose body is still to be read. Raises `SourceError`."""
        try:
            reply = self._follow(url, {"Range": f"bytes={byte_range}"})
        except _FAILURES as error:
            failure = self._explain(error)
        else:
            if reply.is_success:
                return reply
            reply.close()
            failure = bad_status(self.source, reply.status_code)
        raise failure

    def chunks(self, reply: httpx.Response) -> Iterator[bytes]:
        """A reply's body as it comes. Raises `SourceError`."""
        failure: SourceError
        try:
            for chunk in reply.iter_bytes():
                self._check_time()
                self.has_received = True
                yield chunk
            return
        except httpx.RemoteProtocolError:
            failure = BrokenOffError(f"{label(self.source)} broke off its reply. Check the camera.")
        except _FAILURES as error:
            failure = self._explain(error)
        raise failure

    def _follow(self, url: str, headers: dict[str, str]) -> httpx.Response:
        """Each step logs in for itself, because a Digest answer holds only for one path."""
        for _ in range(_MOST_REDIRECTS):
            self._check_time()
            request = self._client.build_request("GET", url, headers=headers)
            if self._login and self._is_camera(request.url):
                reply = self._login.send(self._client, request)
            else:
                reply = self._client.send(request, stream=True)
            if reply.next_request is None:
                return reply
            reply.close()
            url = str(reply.next_request.url)
        raise SourceError(f"{label(self.source)} redirects without end. Check the path.")

    def _is_camera(self, url: httpx.URL) -> bool:
        """The password goes to no other host, and never from HTTPS down to HTTP."""
        own = httpx.URL(self.url)
        return url.host == own.host and url.scheme in (own.scheme, "https")

    def _check_time(self) -> None:
        if self._stopping.is_set() or time.monotonic() > self._deadline_s:
            raise explain(self.source, TimeoutError())

    def _explain(self, error: BaseException) -> SourceError:
        if not isinstance(error, OSError):
            return SourceError(not_a_video(self.source))
        if isinstance(error, ssl.SSLError):
            return SourceError(
                f"No encrypted connection to {label(self.source)}. Check the scheme and the port."
            )
        return explain(self.source, error)
