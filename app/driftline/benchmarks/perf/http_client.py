"""The protocol over HTTP/1.1, on blocking sockets that stay open.

The client often shares its cores with the server, and a general HTTP library would spend more on
a request than a small model does.
"""

import json
import socket
import ssl
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from io import BufferedReader
from typing import Any
from urllib.parse import quote

from driftline.benchmarks.perf.client import NEEDS_TOKEN, TIMEOUT_S, Endpoint, Reply, ServerError
from driftline.benchmarks.perf.model import ModelInfo, PerfRequest
from driftline.domain.errors import ConfigError
from driftline.outputs.tls import client_context
from driftline.outputs.traces.summary import printable

_OVERLOADED = (429, 503)
_LINE_BYTES = 65536


class HttpConnection:
    def __init__(self, address: Endpoint, tls: ssl.SSLContext | None) -> None:
        self._address = address
        self._tls = tls
        self._open: tuple[socket.socket, BufferedReader] | None = None

    def infer(self, message: bytes) -> Reply:
        status, body, reply = self.exchange(message)
        if status != 200 and not reply.refused:
            raise _failure(status, body)
        return reply

    def exchange(self, message: bytes) -> tuple[int, bytes, Reply]:
        try:
            if self._open:
                with suppress(ConnectionError, ssl.SSLEOFError):
                    return self._exchange(message, *self._open)
                self.close()  # A server may close a connection between any two requests.
            self._open = self._connect()
            return self._exchange(message, *self._open)
        except ssl.SSLCertVerificationError as error:
            raise ServerError(
                f"Cannot trust {self._address}: {error.verify_message}. "
                "Name its certificate with --ca-file."
            ) from None
        except OSError as error:
            raise ServerError(
                f"No answer from {self._address}: {error.strerror or error}. "
                "Check that the server is running, and check -u and -i."
            ) from None
        except (ValueError, IndexError):
            raise ServerError(f"{self._address} does not speak HTTP. Check -u and -i.") from None

    def close(self) -> None:
        for each in self._open or ():
            each.close()
        self._open = None

    def _connect(self) -> tuple[socket.socket, BufferedReader]:
        link = socket.create_connection((self._address.host, self._address.port), TIMEOUT_S)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            link = self._tls.wrap_socket(link, server_hostname=self._address.host)
        return link, link.makefile("rb")

    def _exchange(
        self, message: bytes, link: socket.socket, reader: BufferedReader
    ) -> tuple[int, bytes, Reply]:
        start_ns = time.monotonic_ns()
        with suppress(ConnectionError):  # A refusal can come before the body has gone.
            link.sendall(message)
        sent_ns = time.monotonic_ns()
        first = reader.peek(1)
        answered_ns = time.monotonic_ns()
        if not first:
            raise ConnectionResetError("it closed the connection")
        if not first.startswith(b"H"):
            raise ValueError
        status = int(reader.readline(_LINE_BYTES).split()[1])
        headers = {}
        while line := reader.readline(_LINE_BYTES).strip():
            name, _, value = line.lower().partition(b":")
            headers[name] = value.strip()
        body = b"" if status == 204 else _read_body(reader, headers)
        reply = Reply(start_ns, sent_ns, answered_ns, time.monotonic_ns(), status in _OVERLOADED)
        if headers.get(b"connection") == b"close":
            self.close()
        return status, body, reply


class HttpClient:
    def __init__(self, address: Endpoint, model: str, version: str = "") -> None:
        self._address = address
        self._model = f"/v2/models/{quote(model, safe='')}"
        if version:
            self._model += f"/versions/{quote(version, safe='')}"
        try:
            self._tls = client_context(ca_file=address.ca_file) if address.secure else None
        except OSError:
            raise ConfigError(f"Cannot read {address.ca_file}. Name a PEM certificate.") from None
        self._control = self.connect()

    def describe(self) -> ModelInfo:
        metadata = self.call("GET", self._model)
        config = self.call("GET", f"{self._model}/config", optional=True)
        try:
            return ModelInfo.described_by(metadata, config or {})
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ServerError(f"{self._address} is not an inference server. Check -u.") from None

    def statistics(self) -> Sequence[Mapping[str, Any]] | None:
        answer = self.call("GET", f"{self._model}/stats", optional=True)
        return answer.get("model_stats") if isinstance(answer, dict) else None

    def register(self, kind: str, region: str, description: Mapping[str, Any]) -> None:
        self.call("POST", f"/v2/{kind}sharedmemory/region/{region}/register", description)

    def unregister(self, kind: str, region: str) -> None:
        self.call("POST", f"/v2/{kind}sharedmemory/region/{region}/unregister")

    def encode(self, request: PerfRequest) -> bytes:
        inputs = []
        data = []
        for name, tensor in request.inputs.items():
            entry: dict[str, Any] = {"name": name, "datatype": tensor.datatype}
            if place := request.input_places.get(name):
                entry["parameters"] = place.parameters()
            else:
                entry["parameters"] = {"binary_data_size": len(tensor.data)}
                data.append(tensor.data)
            inputs.append(entry | {"shape": tensor.shape})
        described: dict[str, Any] = {"inputs": inputs, "parameters": dict(request.parameters)}
        if request.output_places:
            places = request.output_places.items()
            described["outputs"] = [{"name": n, "parameters": p.parameters()} for n, p in places]
        else:
            described["parameters"]["binary_data_output"] = True
        head = json.dumps(described).encode()
        headers = {
            "content-type": "application/octet-stream",
            "inference-header-content-length": str(len(head)),
        }
        return self._message("POST", f"{self._model}/infer", headers, b"".join([head, *data]))

    def connect(self) -> HttpConnection:
        return HttpConnection(self._address, self._tls)

    def close(self) -> None:
        self._control.close()

    def call(self, method: str, path: str, body: Any = None, *, optional: bool = False) -> Any:
        """The reply's JSON. An `optional` route is an extension that a server may lack."""
        data = b"" if body is None else json.dumps(body).encode()
        message = self._message(method, path, {"content-type": "application/json"}, data)
        status, answer, _ = self._control.exchange(message)
        if optional and status in (400, 404, 501):
            return None
        if status >= 300:
            raise _failure(status, answer)
        try:
            return json.loads(answer or "null")
        except ValueError:
            raise ServerError(f"{self._address} is not an inference server. Check -u.") from None

    def _message(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> bytes:
        address = self._address
        named = {"host": address, **address.headers, **headers, "content-length": len(body)}
        lines = [f"{method} {address.prefix}{path} HTTP/1.1"]
        lines += [f"{name}: {value}" for name, value in named.items()]
        return "\r\n".join([*lines, "", ""]).encode() + body


def _read_body(reader: BufferedReader, headers: Mapping[bytes, bytes]) -> bytes:
    if b"content-length" in headers:
        size = int(headers[b"content-length"])
        if len(body := reader.read(size)) < size:
            raise ConnectionResetError("its reply broke off")
        return body
    if headers.get(b"transfer-encoding") != b"chunked":
        return reader.read()
    chunks = []
    while size := int(reader.readline(_LINE_BYTES).partition(b";")[0], 16):
        chunks.append(reader.read(size + 2)[:-2])
    while reader.readline(_LINE_BYTES).strip():
        pass
    return b"".join(chunks)


def _failure(status: int, body: bytes) -> ServerError:
    if status == 401:
        return ServerError(NEEDS_TOKEN)
    text = body[:300].decode(errors="replace")
    with suppress(ValueError, KeyError, TypeError):
        text = str(json.loads(body)["error"])
    return ServerError(f"The server answered {status}: {printable(text)}")
