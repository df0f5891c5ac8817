"""The protocol over gRPC. It needs the `triton` extra, so import it through `rpc_server`."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Any
from urllib.parse import unquote

import grpc
from google.protobuf import json_format
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from tritonclient.grpc import service_pb2

from driftline.api.access import forbidden
from driftline.api.request_check import Passes
from driftline.api.v2 import permissions, rpc_messages
from driftline.api.v2.budget import Reservation
from driftline.api.v2.converting import effort_of
from driftline.api.v2.cuda_memory import CudaRegion
from driftline.api.v2.service import Service
from driftline.api.v2.shared_memory import SystemRegion
from driftline.domain.errors import ModelError, NotFoundError, UserError
from driftline.domain.serving import DeadlineError, OverloadError, UnavailableError
from driftline.execution.request_work import Call
from driftline.storage.tokens import Role

log = logging.getLogger(__name__)

Answer = Callable[[Any, Role], Awaitable[dict[str, Any]]]
"""From a request, and the role of the token that it came with."""

_ADMINS = (Role.ADMIN,)
_READERS = (Role.ADMIN, Role.VIEWER)
_CALLERS = (Role.ADMIN, Role.INFERENCE)
_ANY_ROLE = tuple(Role)

_SERVICE = service_pb2.DESCRIPTOR.services_by_name["GRPCInferenceService"]
_STREAM_DEPTH = 512
_CODES = (
    (NotFoundError, grpc.StatusCode.NOT_FOUND),
    (OverloadError, grpc.StatusCode.UNAVAILABLE),
    (DeadlineError, grpc.StatusCode.UNAVAILABLE),
    (UnavailableError, grpc.StatusCode.FAILED_PRECONDITION),
    (ModelError, grpc.StatusCode.INTERNAL),
    (UserError, grpc.StatusCode.INVALID_ARGUMENT),
)
_GATE_CODES = {401: grpc.StatusCode.UNAUTHENTICATED, 403: grpc.StatusCode.PERMISSION_DENIED}
_LONGEST_DETAILS = 2000
"""A client drops a status whose details overfill its 8 kB of metadata."""


class RpcFront:
    """Every call is taken as a stream, so that a stranger's message is never read."""

    def __init__(self, service: Service, passes: Passes) -> None:
        self._service = service
        self._passes = passes

    def handler(self) -> Any:
        answers: dict[str, tuple[Collection[Role], Answer]] = {
            "ServerMetadata": (_ANY_ROLE, self._metadata),
            "ModelReady": (_ANY_ROLE, self._model_ready),
            "ModelMetadata": (_ANY_ROLE, self._model_metadata),
            "ModelConfig": (_ANY_ROLE, self._model_config),
            "ModelStatistics": (_ANY_ROLE, self._statistics),
            "RepositoryIndex": (_ANY_ROLE, self._index),
            "RepositoryModelLoad": (_ADMINS, self._load),
            "RepositoryModelUnload": (_ADMINS, self._unload),
        }
        for kind in ("system", "cuda"):
            prefix = f"{kind.title()}SharedMemory"
            answers[f"{prefix}Status"] = _READERS, partial(self._regions, kind)
            answers[f"{prefix}Register"] = _ADMINS, partial(self._register, kind)
            answers[f"{prefix}Unregister"] = _ADMINS, partial(self._unregister, kind)
        unary = grpc.stream_unary_rpc_method_handler
        methods = {name: unary(self._plain(name, *each)) for name, each in answers.items()}
        methods["ServerLive"] = unary(self._live)
        methods["ServerReady"] = unary(self._ready)
        methods["ModelInfer"] = unary(self._infer)
        methods["ModelStreamInfer"] = grpc.stream_stream_rpc_method_handler(self._stream)
        return grpc.method_handlers_generic_handler(_SERVICE.full_name, methods)

    def _plain(self, name: str, roles: Collection[Role], answer: Answer) -> Any:
        method = _SERVICE.methods_by_name[name]

        async def handle(_: object, context: Any) -> bytes:
            reply = getattr(service_pb2, method.output_type.name)()
            try:
                role = await self._admit(context, roles)
                request = rpc_messages.parse(method.input_type.name, await _read(context))
                if name.startswith("Model"):
                    permissions.check_model(role, request.name)
                json_format.ParseDict(await answer(request, role), reply)
            except Exception as error:
                await context.abort(*_explained(error))
            return bytes(reply.SerializeToString())

        return handle

    async def _infer(self, _: object, context: Any) -> bytes:
        call = Call("", "grpc", time.monotonic_ns())
        try:
            role = await self._admit(context, _CALLERS)
            with Reservation(self._service.budget) as reserved:
                data = await _read(context)
                call.receive_end_ns = time.monotonic_ns()
                size = len(data)
                try:
                    reserved.take(size)
                except OverloadError:
                    del data
                    raise
                finally:
                    # Even for a refusal, or its client would be back at once with the next.
                    await self._service.turns.take(size)
                return await self._reply(data, call, role, streamed=False)
        except Exception as error:
            await context.abort(*_explained(error))
            raise
        finally:
            self._service.finish(call)

    async def _stream(self, _: object, context: Any) -> None:
        """Its requests run at once, and are answered in their order."""
        room = asyncio.Semaphore(_STREAM_DEPTH)
        latest = None
        try:
            await self._admit(context, _CALLERS)
            async with asyncio.TaskGroup() as group:
                while (data := await context.read()) is not grpc.aio.EOF:
                    call = Call("", "grpc", now_ns := time.monotonic_ns(), now_ns)
                    # A stream may outlive its token.
                    role = await self._admit(context, _CALLERS)
                    await self._service.turns.take(len(data))
                    latest = group.create_task(self._streamed(context, data, call, role, latest))
                    latest.add_done_callback(lambda _: room.release())
                    await room.acquire()
        except Exception as error:
            first = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            if not isinstance(first, grpc.aio.BaseError):  # Otherwise the client has gone.
                await context.abort(*_explained(first))

    async def _streamed(
        self, context: Any, data: bytes, call: Call, role: Role, previous: asyncio.Task[None] | None
    ) -> None:
        """An answer may wait long for those before it, and its memory counts until it has gone."""
        with Reservation(self._service.budget) as reserved:
            try:
                reserved.take(len(data))
                reply = await self._reply(data, call, role, streamed=True)
            except Exception as error:
                reply = rpc_messages.write_stream_error(call, _explained(error)[1])
            del data
            reserved.overdraw(len(reply))
            if previous:
                await previous
            await context.write(reply)
        self._service.finish(call)

    async def _reply(self, data: bytes, call: Call, role: Role, *, streamed: bool) -> bytes:
        service = self._service
        read = partial(rpc_messages.read_request, data)
        request = await service.converter.run(read, effort_of(len(data)))
        call.request_id = request.id
        outputs = await service.infer(request, call, role)
        call.send_start_ns = time.monotonic_ns()
        tensors = [each.tensor for each in outputs if each.tensor is not None]
        strings = sum(tensor.size for tensor in tensors if tensor.dtype == object)
        effort = effort_of(sum(tensor.nbytes for tensor in tensors), strings)
        write = partial(rpc_messages.write_reply, call, outputs, streamed=streamed)
        return await service.converter.run(write, effort, may_refuse=False)

    async def _admit(self, context: Any, roles: Collection[Role]) -> Role:
        given = dict(context.invocation_metadata() or ()).get("authorization", "")
        # A peer is `ipv4:ADDRESS:PORT` or `ipv6:[ADDRESS]:PORT`. HTTP counts guesses by the same.
        address = unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")
        headers = [(b"authorization", given.encode(errors="replace"))]
        scope = {"type": "http", "headers": headers, "client": (address, 0)}
        token = await self._passes.identify(HTTPConnection(scope))
        if token is None:
            raise HTTPException(401, "Send the metadata `authorization: Bearer TOKEN`.")
        if token.role not in roles:
            raise forbidden(token.role)
        return token.role

    async def _live(self, _: object, _context: Any) -> bytes:
        return bytes(service_pb2.ServerLiveResponse(live=True).SerializeToString())

    async def _ready(self, _: object, _context: Any) -> bytes:
        reply = service_pb2.ServerReadyResponse(ready=self._service.models.is_ready)
        return bytes(reply.SerializeToString())

    async def _metadata(self, _request: Any, _: Role) -> dict[str, Any]:
        return self._service.metadata()

    async def _model_ready(self, request: Any, _: Role) -> dict[str, Any]:
        try:
            await self._service.models.get(request.name, request.version)
        except UserError:
            return {"ready": False}
        return {"ready": True}

    async def _model_metadata(self, request: Any, _: Role) -> dict[str, Any]:
        return await self._service.model_metadata(request.name, request.version)

    async def _model_config(self, request: Any, _: Role) -> dict[str, Any]:
        return {"config": await self._service.model_config(request.name, request.version)}

    async def _statistics(self, request: Any, role: Role) -> dict[str, Any]:
        return await self._service.statistics(request.name, request.version, role)

    async def _index(self, request: Any, role: Role) -> dict[str, Any]:
        return {"models": await self._service.index(role, ready_only=request.ready)}

    async def _load(self, request: Any, _: Role) -> dict[str, Any]:
        await self._service.load(request.model_name, rpc_messages.parameters_of(request.parameters))
        return {}

    async def _unload(self, request: Any, _: Role) -> dict[str, Any]:
        await self._service.models.unload(request.model_name)
        return {}

    async def _regions(self, kind: str, request: Any, _: Role) -> dict[str, Any]:
        regions = self._service.shared_memory.status(kind, request.name)
        return {"regions": {region["name"]: region for region in regions}}

    async def _register(self, kind: str, request: Any, _: Role) -> dict[str, Any]:
        self._service.shared_memory.register(
            kind,
            request.name,
            partial(SystemRegion, request.key, request.offset, request.byte_size)
            if kind == "system"
            else partial(CudaRegion, request.raw_handle, request.device_id, request.byte_size),
        )
        return {}

    async def _unregister(self, kind: str, request: Any, _: Role) -> dict[str, Any]:
        self._service.shared_memory.unregister(kind, request.name)
        return {}


async def _read(context: Any) -> bytes:
    data = await context.read()
    if data is grpc.aio.EOF:
        raise HTTPException(413, "No message came, or it was over --max-request-mb. Send less.")
    return bytes(data)


def _explained(error: BaseException) -> tuple[Any, str]:
    if isinstance(error, HTTPException):
        return _GATE_CODES.get(error.status_code, grpc.StatusCode.RESOURCE_EXHAUSTED), error.detail
    for kind, code in _CODES:
        if isinstance(error, kind):
            return code, str(error)[:_LONGEST_DETAILS]
    log.error("A request failed", exc_info=error)
    message = f"The request failed with {type(error).__name__}. The log has the details."
    return grpc.StatusCode.INTERNAL, message
