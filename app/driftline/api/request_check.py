"""The checks that every request passes before any route sees it.

They go by path and method, and refuse by default, so a new route is closed until it is listed.
"""

import asyncio
import re
import time
from urllib.parse import unquote

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftline.api.access import Access, forbidden
from driftline.api.problems import EXPECTED, explain, is_v2
from driftline.config.text_file import MIB
from driftline.storage.tokens import Role, Token

BODY_LIMIT_BYTES = MIB
IMPORT_LIMIT_BYTES = 256 * MIB

PUBLIC = frozenset(
    {
        "/healthz",
        "/v2/health/live",
        "/v2/health/ready",
        "/login",
        "/api/login",
        "/static/css/base.css",
        "/static/login/icon.svg",
        "/static/login/login.js",
        "/static/vendor/inter/inter-latin-wght-normal.woff2",
    }
)
_VIEWER_ACTIONS = re.compile(r"/api/logout|/v2/repository/index|/api/cameras/[^/]+/watch")
_ADMIN_READS = re.compile(r"/api/tokens|/api/cameras/[^/]+/(labels|stages/.+/onnx)", re.DOTALL)
_INFERENCE_READS = re.compile(r"/v2|/v2/models/.+")
_INFERENCE_ACTIONS = re.compile(r"/v2/models/.+/infer|/v2/repository/index")
_IMPORT = re.compile(r"/api/cameras/[^/]+/labels")
_PASS_S = 1.0

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Passes:
    """Remembers a good token for a second, so that a stream of inferences needs no database."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._tokens: dict[str, Token] = {}
        self._expiry = 0.0
        self._asking = asyncio.Lock()

    async def identify(self, connection: HTTPConnection) -> Token | None:
        if (now := time.monotonic()) > self._expiry:
            self._tokens = {}
            self._expiry = now + _PASS_S
        header = connection.headers.get("authorization", "")
        if token := self._tokens.get(header):
            return token
        # One at a time, or every client of a crowd would ask when their pass runs out.
        async with self._asking:
            tokens = self._tokens
            token = tokens.get(header) or await self._access.identify(connection)
            if token is not None and header.startswith("Bearer "):
                tokens[header] = token
            return token


class RequestCheck:
    def __init__(self, app: ASGIApp, access: Access, infer_limit_bytes: int) -> None:
        self._app = app
        self._access = access
        self._passes = Passes(access)
        self._infer_limit_bytes = infer_limit_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        scope["path"] = _keep_slashes_escaped(scope["raw_path"])
        connection = HTTPConnection(scope)
        app = self._app
        limit = IMPORT_LIMIT_BYTES if _IMPORT.fullmatch(scope["path"]) else BODY_LIMIT_BYTES
        if is_v2(scope["path"]) and scope["path"].endswith("/infer"):
            limit = self._infer_limit_bytes
        try:
            await self._admit(connection)
            _check_size(int(connection.headers.get("content-length", 0)), limit)
        except EXPECTED as error:
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close", "code": 1008})
            stranger = isinstance(error, HTTPException) and error.status_code == 401
            at_door = stranger and scope["path"] == "/"
            app = RedirectResponse("/login") if at_door else await explain(connection, error)
        return await app(scope, _limited(receive, limit), _with_headers(send))

    async def _admit(self, connection: HTTPConnection) -> None:
        path = connection.scope["path"]
        # A socket has no method, and is treated as a write.
        reads = connection.scope.get("method") in ("GET", "HEAD")
        if not reads:
            _check_origin(connection)
        if path in PUBLIC:
            return
        token = await (self._passes if is_v2(path) else self._access).identify(connection)
        if token is None:
            message = "Log in, or send the header `Authorization: Bearer TOKEN`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        if not _is_allowed(token.role, path, reads=reads):
            raise forbidden(token.role)
        connection.state.token = token


def _is_allowed(role: Role, path: str, *, reads: bool) -> bool:
    if role is Role.INFERENCE:
        return bool((_INFERENCE_READS if reads else _INFERENCE_ACTIONS).fullmatch(path))
    if role is Role.VIEWER:
        return not _ADMIN_READS.fullmatch(path) if reads else bool(_VIEWER_ACTIONS.fullmatch(path))
    return role is Role.ADMIN


def _keep_slashes_escaped(raw_path: bytes) -> str:
    """Let a name such as `a/b` stay one segment. `fields.InPath` undoes the escaping."""
    segments = raw_path.decode(errors="replace").split("/")
    return "/".join(unquote(part).replace("%", "%25").replace("/", "%2F") for part in segments)


def _check_origin(connection: HTTPConnection) -> None:
    origin = connection.headers.get("origin")
    host = connection.headers.get("host")
    if origin not in (None, f"http://{host}", f"https://{host}"):
        raise HTTPException(
            403,
            f"This request came from a page of {origin}, but its Host header says {host}. "
            "A proxy must pass that header on unchanged, with its port. "
            "In nginx, write `proxy_set_header Host $http_host;`.",
        )


def _check_size(size_bytes: int, limit_bytes: int) -> None:
    if size_bytes > limit_bytes:
        raise HTTPException(413, f"The body is over {limit_bytes // MIB} MiB. Send less at a time.")


def _limited(receive: Receive, limit_bytes: int) -> Receive:
    """A chunked body states no length, so it is counted as it comes."""
    received_bytes = 0

    async def counting() -> Message:
        nonlocal received_bytes
        message = await receive()
        received_bytes += len(message.get("body", b""))
        _check_size(received_bytes, limit_bytes)
        return message

    return counting


def _with_headers(send: Send) -> Send:
    async def adding(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in _HEADERS.items():
                headers.setdefault(name, value)
        await send(message)

    return adding
