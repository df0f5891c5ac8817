"""The protocol over gRPC, with the stubs that `tritonclient` ships. Import it only when used."""

import base64
import time
from collections.abc import Mapping, Sequence
from queue import SimpleQueue
from typing import Any

import grpc
from google.protobuf.json_format import MessageToDict
from tritonclient.grpc import service_pb2, service_pb2_grpc

from driftline.benchmarks.perf.client import (
    NEEDS_TOKEN,
    TIMEOUT_S,
    Connection,
    Endpoint,
    Reply,
    ServerError,
)
from driftline.benchmarks.perf.model import ModelInfo, PerfRequest
from driftline.domain.errors import ConfigError
from driftline.outputs.traces.summary import printable

_SERVICE = "/inference.GRPCInferenceService"
_OPTIONS = (
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
)
_OVERLOAD_SIGNS = ("overloaded", "maximum queue size", "timeout expired")
"""An error on a stream has no status code, and gRPC gives a lost server that of a busy one."""


class GrpcClient:
    def __init__(self, address: Endpoint, model: str, version: str, streaming: bool) -> None:
        self._address = address
        self._streaming = streaming
        self._model = {"name": model, "version": version}
        self._metadata = tuple(address.headers.items())
        if address.secure:
            try:
                roots = address.ca_file.read_bytes() if address.ca_file else None
            except OSError as error:
                raise ConfigError(f"Cannot read {address.ca_file}: {error.strerror}.") from None
            credentials = grpc.ssl_channel_credentials(roots)
            self._channel = grpc.secure_channel(f"dns:///{address}", credentials, _OPTIONS)
        else:
            self._channel = grpc.insecure_channel(f"dns:///{address}", _OPTIONS)
        self._stub = service_pb2_grpc.GRPCInferenceServiceStub(self._channel)

    def describe(self) -> ModelInfo:
        metadata = self._call("ModelMetadata", self._model)
        config = self._call("ModelConfig", self._model, optional=True)
        return ModelInfo.described_by(metadata, config.get("config", {}))

    def statistics(self) -> Sequence[Mapping[str, Any]] | None:
        return self._call("ModelStatistics", self._model, optional=True).get("model_stats")

    def register(self, kind: str, region: str, description: Mapping[str, Any]) -> None:
        fields = {"name": region, **description}
        if "raw_handle" in fields:
            fields["raw_handle"] = base64.b64decode(fields["raw_handle"]["b64"])
        self._call(f"{kind.title()}SharedMemoryRegister", fields)

    def unregister(self, kind: str, region: str) -> None:
        self._call(f"{kind.title()}SharedMemoryUnregister", {"name": region})

    def encode(self, request: PerfRequest) -> bytes:
        name, version = self._model.values()
        message = service_pb2.ModelInferRequest(model_name=name, model_version=version)
        _fill(message.parameters, request.parameters)
        for name, tensor in request.inputs.items():
            entry = message.inputs.add(name=name, datatype=tensor.datatype, shape=tensor.shape)
            if place := request.input_places.get(name):
                _fill(entry.parameters, place.parameters())
            else:
                message.raw_input_contents.append(tensor.data)
        for name, place in request.output_places.items():
            _fill(message.outputs.add(name=name).parameters, place.parameters())
        return bytes(message.SerializeToString())

    def connect(self) -> Connection:
        return (_Streaming if self._streaming else _Unary)(self._channel, self._address)

    def close(self) -> None:
        self._channel.close()

    def _call(
        self, method: str, fields: Mapping[str, Any], *, optional: bool = False
    ) -> dict[str, Any]:
        message = getattr(service_pb2, f"{method}Request")(**fields)
        try:
            answer = getattr(self._stub, method)(message, TIMEOUT_S, self._metadata)
        except grpc.RpcError as error:
            if optional and error.code() is grpc.StatusCode.UNIMPLEMENTED:
                return {}
            raise _failure(error, self._address) from None
        return dict(MessageToDict(answer, preserving_proto_field_name=True))


class _Unary:
    def __init__(self, channel: Any, address: Endpoint) -> None:
        self._address = address
        self._metadata = tuple(address.headers.items())
        self._infer = channel.unary_unary(f"{_SERVICE}/ModelInfer")

    def infer(self, message: bytes) -> Reply:
        start_ns = time.monotonic_ns()
        try:
            answer = self._infer(message, TIMEOUT_S, self._metadata)
        except grpc.RpcError as error:
            if not _is_overload(error.details() or ""):
                raise _failure(error, self._address) from None
            end_ns = time.monotonic_ns()
            return Reply(start_ns, start_ns, end_ns, end_ns, refused=True)
        answered_ns = time.monotonic_ns()
        service_pb2.ModelInferResponse.FromString(answer)
        return Reply(start_ns, start_ns, answered_ns, time.monotonic_ns())

    def close(self) -> None:
        """The channel is the client's."""


class _Streaming:
    def __init__(self, channel: Any, address: Endpoint) -> None:
        self._address = address
        self._messages: SimpleQueue[bytes | None] = SimpleQueue()
        self._answers = channel.stream_stream(f"{_SERVICE}/ModelStreamInfer")(
            iter(self._messages.get, None), metadata=tuple(address.headers.items())
        )

    def infer(self, message: bytes) -> Reply:
        start_ns = time.monotonic_ns()
        self._messages.put(message)
        try:
            answer = next(self._answers)
        except grpc.RpcError as error:
            raise _failure(error, self._address) from None
        except StopIteration:
            raise ServerError(f"{self._address} ended the stream. Check its log.") from None
        answered_ns = time.monotonic_ns()
        problem = service_pb2.ModelStreamInferResponse.FromString(answer).error_message
        if problem and not _is_overload(problem):
            raise ServerError(f"The server answered: {printable(problem)}")
        return Reply(start_ns, start_ns, answered_ns, time.monotonic_ns(), bool(problem))

    def close(self) -> None:
        self._messages.put(None)
        self._answers.cancel()


def _fill(parameters: Any, values: Mapping[str, str | int | bool]) -> None:
    kinds = {bool: "bool_param", int: "int64_param", str: "string_param"}
    for name, value in values.items():
        setattr(parameters[name], kinds[type(value)], value)


def _is_overload(message: str) -> bool:
    return any(sign in message.lower() for sign in _OVERLOAD_SIGNS)


def _failure(error: Any, address: Endpoint) -> ServerError:
    details = printable(error.details() or "")
    if error.code() is grpc.StatusCode.UNAUTHENTICATED:
        return ServerError(NEEDS_TOKEN)
    if error.code() is grpc.StatusCode.UNAVAILABLE:
        return ServerError(
            f"No answer from {address}: {details.rstrip('.')}. "
            "Check that the server is running, and that -u names its --grpc-port."
        )
    return ServerError(f"The server answered {error.code().name}: {details}")
