"""The ways to log in that a camera offers, so that one we lack is not called a wrong password."""

import re
import socket
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from http.client import HTTPException, parse_headers

from driftline.media.failures import LoginRefusedError, label
from driftline.media.sources import Source
from driftline.media.tls import tls_context

_NEXT_CHALLENGE = re.compile(r",\s*(?=(?:basic|digest)\s+\w+=)", re.IGNORECASE)
_ALGORITHM = re.compile(r'\balgorithm="?([\w-]{1,24})', re.IGNORECASE)
_RTSP_PORTS = {"rtsp": 554, "rtsps": 322}
_MOST_LINE_BYTES = 1024


def split_challenges(headers: Iterable[str]) -> list[str]:
    """One `WWW-Authenticate` header may hold several."""
    return [one.strip() for header in headers for one in _NEXT_CHALLENGE.split(header) if one]


def method_of(challenge: str) -> str:
    """`Basic`, `Digest MD5`, `Digest SHA-256` and so on."""
    scheme = challenge.partition(" ")[0][:24].capitalize()
    if scheme != "Digest":
        return scheme
    algorithm = _ALGORITHM.search(challenge)
    return f"Digest {algorithm[1].upper().removesuffix('-SESS') if algorithm else 'MD5'}"


def unsupported(source: Source, challenges: Sequence[str], advice: str = "") -> LoginRefusedError:
    return LoginRefusedError(
        f"{label(source)} asks for a login by {method_of(challenges[-1])}, which Driftline cannot "
        f"give here, so the password was not tried. Set the camera's Digest algorithm to MD5 alone"
        f"{advice}."
    )


def rtsp_challenges(source: Source, timeout_s: float) -> list[str]:
    """Ask without a login, since FFmpeg does not pass the answer on. Empty if that fails."""
    address = source.address
    assert address is not None
    host = address.host.strip("[]")
    port = address.port or _RTSP_PORTS[address.scheme]
    request = (
        f"DESCRIBE {address.scheme}://{address.place}{address.path} RTSP/1.0\r\n"
        "CSeq: 1\r\nAccept: application/sdp\r\n\r\n"
    )
    with suppress(OSError, HTTPException), ExitStack() as stack:
        link = stack.enter_context(socket.create_connection((host, port), timeout_s))
        if address.scheme == "rtsps":
            link = stack.enter_context(tls_context(source).wrap_socket(link, server_hostname=host))
        link.sendall(request.encode())
        reply = stack.enter_context(link.makefile("rb"))
        reply.readline(_MOST_LINE_BYTES)
        return split_challenges(parse_headers(reply).get_all("WWW-Authenticate", []))
    return []
