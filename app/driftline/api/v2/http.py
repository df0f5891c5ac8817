"""The protocol over HTTP. It is plain ASGI, since a framework costs more than a small model."""

import asyncio
import base64
import json
import logging
import re
import time
import zlib
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from driftline.api.problems import is_v2
from driftline.api.v2 import http_bodies, permissions
from driftline.api.v2.budget import Reservation
from driftline.api.v2.converting import Effort
from driftline.api.v2.cuda_memory import CudaRegion
from driftline.api.v2.messages import Parameters, text, whole_number
from driftline.api.v2.service import Service
from driftline.api.v2.shared_memory import MemoryRegion, SystemRegion
from driftline.api.v2.turns import Turns
from driftline.domain.errors import NotFoundError, UserError
from driftline.domain.serving import DeadlineError, OverloadError, RequestError
from driftline.execution.request_work import Call
from driftline.storage.tokens import Role

log = logging.getLogger(__name__)

_MODEL = re.compile(r"/v2/models/(.+?)(?:/versions/([^/]+))?(?:/(infer|ready|config|stats))?")
_LOADING = re.compile(r"/v2/repository/models/(.+)/(load|unload)")
_MEMORY = re.compile(r"/v2/(system|cuda)sharedmemory(?:/region/(.+))?/(status|register|unregister)")
_INDEX = "/v2/repository/index"
_JSON_LENGTH = "inference-header-content-length"
_ANY_COMPRESSION = zlib.MAX_WBITS | 32


class HttpFront:
    """Answers all that is under `/v2`, and passes the rest on."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not is_v2(scope["path"]):
            return await self._app(scope, receive, send)
        call = Call("", "http", time.monotonic_ns())
        try:
            await self._answer(scope, receive, send, call)
        except ClientDisconnect:
            pass
        except Exception as error:
            status, message = _explained(error)
            retry = [(b"retry-after", b"1")] * isinstance(error, OverloadError)
            await _send(send, [json.dumps({"error": message}).encode()], status, retry)
        self._service.finish(call)
        return None

    async def _answer(self, scope: Scope, receive: Receive, send: Send, call: Call) -> None:
        method = scope["method"]
        path = scope["path"]
        model = _MODEL.fullmatch(path)
        turns = self._service.turns
        if method == "POST" and model and model[3] == "infer":
            with Reservation(self._service.budget) as reserved:
                body = await _read(_chunks(receive, turns), reserved)
                body = await self._unpacked(Headers(scope=scope), body, reserved)
                call.receive_end_ns = time.monotonic_ns()
                return await self._infer(scope, receive, send, model, body, call)
        if method == "POST":
            answer = await self._post(scope, receive)
        elif method in ("GET", "HEAD"):
            answer = await self._get(scope, model)
        else:
            raise HTTPException(405, "The inference protocol uses only GET and POST.")
        return await _send(send, [json.dumps(answer).encode()])

    async def _infer(
        self,
        scope: Scope,
        receive: Receive,
        send: Send,
        model: re.Match[str],
        body: bytearray,
        call: Call,
    ) -> None:
        service = self._service
        stated = Headers(scope=scope).get(_JSON_LENGTH, str(len(body)))
        if not re.fullmatch("[0-9]{1,12}", stated) or int(stated) > len(body):
            raise RequestError(
                "Inference-Header-Content-Length must be the length of the body's JSON, in bytes."
            )
        names = unquote(model[1]), model[2] or ""
        read = partial(http_bodies.read_request, *names, body, int(stated))
        request = await service.converter.run(read, http_bodies.request_effort(int(stated)))
        try:
            async with asyncio.timeout(None) as patience:
                watching = asyncio.create_task(_give_up_on_leaving(receive, patience))
                try:
                    outputs = await service.infer(request, call, _role(scope))
                finally:
                    watching.cancel()
        except TimeoutError:
            raise ClientDisconnect from None
        call.send_start_ns = time.monotonic_ns()
        write = partial(http_bodies.write_reply, request, call, outputs)
        effort = http_bodies.reply_effort(request, outputs)
        parts = await service.converter.run(write, effort, may_refuse=False)
        await _send(send, parts)

    async def _unpacked(
        self, headers: Headers, body: bytearray, reserved: Reservation
    ) -> bytearray:
        encoding = headers.get("content-encoding", "identity").lower()
        if encoding == "identity":
            return body
        if encoding not in ("gzip", "deflate"):
            raise HTTPException(415, "This Content-Encoding is not supported. Use gzip or deflate.")
        inflate = partial(_inflate, body, self._service.settings.max_request_bytes)
        body = await self._service.converter.run(inflate, Effort.COPYING)
        reserved.take(len(body))
        return body

    async def _get(self, scope: Scope, model: re.Match[str] | None) -> Any:
        path = scope["path"]
        service = self._service
        if path == "/v2":
            return service.metadata()
        if path == "/v2/health/live":
            return {"live": True}
        if path == "/v2/health/ready":
            if not service.models.is_ready:
                raise HTTPException(503, "The repository's models are still loading.")
            return {"ready": True}
        if path == "/v2/models/stats":
            return await service.statistics("", "", _role(scope))
        if (memory := _MEMORY.fullmatch(path)) and memory[3] == "status":
            return service.shared_memory.status(memory[1], unquote(memory[2] or ""))
        if model is None or model[3] == "infer":
            raise _no_route("GET")
        name = unquote(model[1])
        version = model[2] or ""
        permissions.check_model(_role(scope), name)
        if model[3] == "ready":
            await service.models.get(name, version)
            return {"name": name, "ready": True}
        if model[3] == "stats":
            return await service.statistics(name, version, _role(scope))
        describe = service.model_config if model[3] == "config" else service.model_metadata
        return await describe(name, version)

    async def _post(self, scope: Scope, receive: Receive) -> Any:
        path = scope["path"]
        service = self._service
        loading = _LOADING.fullmatch(path)
        memory = _MEMORY.fullmatch(path)
        # The health routes need no token, and a stranger's body must not be read.
        if not (path == _INDEX or loading or (memory and memory[3] != "status")):
            raise _no_route("POST")
        body = b"".join([chunk async for chunk in _chunks(receive, service.turns)])
        fields = http_bodies.read_object(body.strip() or b"{}")
        if loading and loading[2] == "load":
            await service.load(unquote(loading[1]), http_bodies.parameters_of(fields))
        elif loading:
            await service.models.unload(unquote(loading[1]))
        elif memory and memory[3] == "unregister":
            service.shared_memory.unregister(memory[1], unquote(memory[2] or ""))
        elif memory:
            name = unquote(memory[2] or "")
            service.shared_memory.register(memory[1], name, partial(_region, memory[1], fields))
        else:
            return await service.index(_role(scope), ready_only=bool(fields.get("ready")))
        return {}


def _role(scope: Scope) -> Role:
    """Of the token that `RequestCheck` admitted. The health routes have none."""
    role: Role = scope["state"]["token"].role
    return role


def _region(kind: str, fields: Parameters) -> MemoryRegion:
    size = whole_number(fields, "byte_size")
    if kind == "system":
        return SystemRegion(text(fields, "key"), whole_number(fields, "offset"), size)
    handle = b""
    with suppress(KeyError, TypeError, ValueError):
        handle = base64.b64decode(fields["raw_handle"]["b64"])
    return CudaRegion(handle, whole_number(fields, "device_id"), size)


def _no_route(method: str) -> Exception:
    return NotFoundError(f"Driftline's inference protocol has no such {method} route.")


def _explained(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, OverloadError | DeadlineError):
        return 503, str(error)
    if isinstance(error, UserError):
        return 404 if isinstance(error, NotFoundError) else 400, str(error)
    log.error("A request failed", exc_info=error)
    return 500, f"The request failed with {type(error).__name__}. The log has the details."


def _inflate(body: bytearray, limit_bytes: int) -> bytearray:
    inflater = zlib.decompressobj(_ANY_COMPRESSION)
    with suppress(zlib.error):
        data = inflater.decompress(body, limit_bytes + 1)
        if len(data) > limit_bytes:
            raise HTTPException(413, f"Unpacked, the body is over {limit_bytes >> 20} MiB.")
        if inflater.eof:
            return bytearray(data)
    raise RequestError("The body cannot be unpacked. Check its Content-Encoding.")


async def _chunks(receive: Receive, turns: Turns) -> AsyncIterator[bytes]:
    while (message := await receive())["type"] == "http.request":
        await turns.take(len(chunk := message.get("body", b"")))
        yield chunk
        if not message.get("more_body"):
            return
    raise ClientDisconnect


async def _read(chunks: AsyncIterator[bytes], reserved: Reservation) -> bytearray:
    body = bytearray()
    try:
        async for chunk in chunks:
            reserved.take(len(chunk))
            body += chunk
    except OverloadError:
        body.clear()
        reserved.release()
        # After the reply, uvicorn would read the rest as fast as it came, without taking turns.
        async for _ in chunks:
            pass
        raise
    return body


async def _give_up_on_leaving(receive: Receive, patience: asyncio.Timeout) -> None:
    """A client that has timed out must not leave its request in the queue."""
    while (await receive())["type"] != "http.disconnect":
        pass
    patience.reschedule(0)


async def _send(
    send: Send, parts: Sequence[bytes], status: int = 200, extra: Iterable[tuple[bytes, bytes]] = ()
) -> None:
    """`parts` are the JSON, then any binary tensors."""
    body = b"".join(parts)
    headers = [(b"content-length", b"%d" % len(body)), *extra]
    if len(parts) == 1:
        headers.append((b"content-type", b"application/json"))
    else:
        headers.append((b"content-type", b"application/octet-stream"))
        headers.append((_JSON_LENGTH.encode(), b"%d" % len(parts[0])))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
