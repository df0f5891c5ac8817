"""Reads a camera's reply as leniently as video players do.

Firmware often gets HTTP slightly wrong, with a space in a header's name or a length of -1, and
httpx's own transport refuses the whole reply for that.
"""

import math
import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack
from http.client import HTTPConnection, HTTPSConnection
from io import BufferedReader

import httpx

_MOST_LINE_BYTES = 16384
_MOST_HEADERS = 200
_READ_BYTES = 65536
_STATUS = re.compile(rb"\s*(?:HTTP/\S+|ICY)\s+(\d{3})", re.IGNORECASE)
_FIELD = re.compile(rb"([\w-]+)\s*:\s*([^\0\r]*)")
_CHUNK_SIZE = re.compile(rb"[0-9a-f]+", re.IGNORECASE)


class CameraTransport(httpx.BaseTransport):
    """One connection for each request. Raises `OSError`, `HTTPException` and httpx's errors."""

    def __init__(self, tls: ssl.SSLContext, proxy: httpx.Proxy | None) -> None:
        self._tls = tls
        self._proxy = proxy

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        with ExitStack() as stack:
            file = stack.enter_context(self._send(request, stack).makefile("rb"))
            status, headers = _read_head(file)
            body = _Stream(file, headers, stack.pop_all())
        return httpx.Response(status, headers=headers, stream=body)

    def _send(self, request: httpx.Request, stack: ExitStack) -> socket.socket:
        url = request.url
        timeout_s = request.extensions["timeout"]["read"]
        if url.scheme not in ("http", "https") or not url.host:
            raise httpx.UnsupportedProtocol("not an HTTP address")
        host, port = _place(self._proxy.url if self._proxy else url)
        target = url.raw_path.decode()
        headers = dict(request.headers.raw)
        link: HTTPConnection
        if url.scheme == "https":
            link = HTTPSConnection(host, port, timeout=timeout_s, context=self._tls)
            if self._proxy:
                link.set_tunnel(*_place(url), headers=self._proxy_login())
        else:
            link = HTTPConnection(host, port, timeout=timeout_s)
            if self._proxy:
                target = f"http://{url.netloc.decode()}{target}"
                headers.update(httpx.Headers(self._proxy_login()).raw)
        stack.callback(link.close)
        fields = {name.decode(): headers[name] for name in headers}
        link.request(request.method, target, request.read() or None, fields)
        connected: socket.socket = link.sock
        return connected

    def _proxy_login(self) -> dict[str, str]:
        if not (self._proxy and self._proxy.auth):
            return {}
        flow = httpx.BasicAuth(*self._proxy.auth).auth_flow(httpx.Request("GET", self._proxy.url))
        return {"Proxy-Authorization": next(flow).headers["Authorization"]}


class _Stream(httpx.SyncByteStream):
    def __init__(self, file: BufferedReader, headers: httpx.Headers, owned: ExitStack) -> None:
        self._file = file
        self._headers = headers
        self._owned = owned

    def __iter__(self) -> Iterator[bytes]:
        if "chunked" in self._headers.get("Transfer-Encoding", "").lower():
            while size := self._chunk_size():
                yield from self._read(size)
        else:
            yield from self._read(float(self._headers.get("Content-Length", math.inf)))

    def close(self) -> None:
        self._owned.close()

    def _chunk_size(self) -> int:
        line = self._file.readline(_MOST_LINE_BYTES).strip()  # The last chunk's line end, if any.
        if not (size := _CHUNK_SIZE.match(line or self._file.readline(_MOST_LINE_BYTES))):
            raise httpx.RemoteProtocolError("a chunk is missing")
        return int(size[0], 16)

    def _read(self, left: float) -> Iterator[bytes]:
        while left and (data := self._file.read1(int(min(left, _READ_BYTES)))):
            left -= len(data)
            yield data
        if 0 < left < math.inf:
            raise httpx.RemoteProtocolError("the reply is cut short")


def _place(url: httpx.URL) -> tuple[str, int]:
    return url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)


def _read_head(file: BufferedReader) -> tuple[int, httpx.Headers]:
    """The status and the headers. A `Content-Length` is kept only if it can be the body's."""
    if not (status := _STATUS.match(file.readline(_MOST_LINE_BYTES))):
        raise httpx.RemoteProtocolError("not an HTTP reply")
    fields = []
    for _ in range(_MOST_HEADERS):
        line = file.readline(_MOST_LINE_BYTES).strip()
        if not line or line.startswith(b"--"):  # MJPEG's first boundary may follow at once.
            break
        if field := _FIELD.fullmatch(line):  # httpx refuses any other.
            fields.append((field[1], field[2]))
    headers = httpx.Headers(fields)
    is_endless = headers.get("Content-Type", "").lower().startswith("multipart/")
    length = re.match(r"[0-9]{1,18}\b", headers.pop("Content-Length", ""))
    if length and not is_endless:
        headers["Content-Length"] = length[0]
    return int(status[1]), headers
