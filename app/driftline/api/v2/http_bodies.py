"""The bodies of inference over HTTP: JSON, followed by any binary tensors."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from driftline.api.v2.converting import Effort, effort_of, giving_way, sliced
from driftline.api.v2.messages import InferRequest, Input, Output, Parameters, text, whole_number
from driftline.domain.serving import RequestError, Tensor
from driftline.domain.tensor_bytes import to_bytes
from driftline.execution.request_work import Call

_SLICE_BYTES = 32_768

_DATA = re.compile(rb'"data"\s*:\s*(?=\[)')
_NO_BRACKETS = bytes.maketrans(b"[]", b"  ")
_NOT_JSON = (
    "The body is not valid JSON. With binary tensors, set Inference-Header-Content-Length to the "
    "length of the JSON that stands before them."
)


def read_object(body: bytes | bytearray) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        raise RequestError(_NOT_JSON) from None
    return _object(value, "The body")


def parameters_of(value: Parameters) -> Parameters:
    return _object(value.get("parameters") or {}, "'parameters'")


def request_effort(json_bytes: int) -> Effort:
    return Effort.CONVERTING if json_bytes > _SLICE_BYTES else Effort.LIGHT


def read_request(model: str, version: str, body: bytearray, json_bytes: int) -> InferRequest:
    header, arrays = _without_long_arrays(body, json_bytes)
    fields = read_object(header)
    rest = memoryview(body)[json_bytes:]
    inputs = []
    for given in _objects(fields, "inputs"):
        shape = given.get("shape")
        if not isinstance(shape, list) or any(type(length) is not int for length in shape):
            raise RequestError("An input's 'shape' must be a list of whole numbers.")
        each = Input(text(given, "name"), text(given, "datatype"), shape, parameters_of(given))
        if "binary_data_size" in each.parameters:
            size = whole_number(each.parameters, "binary_data_size")
            if size > len(rest):
                raise RequestError(
                    f"An input's binary_data_size is {size}, but the body has only {len(rest)} "
                    "bytes left. Send all its data."
                )
            each.raw = rest[:size]
            rest = rest[size:]
        if isinstance(data := given.get("data"), list):
            each.values = _flat_slices(data)
        elif isinstance(data, str) and data in arrays:
            start, end = arrays[data]
            each.values = _parsed_slices(body, start, end)
            each.text_bytes = end - start
        inputs.append(each)
    if rest:
        raise RequestError(
            f"The body has {len(rest)} bytes more than its inputs' binary_data_size. Remove them."
        )
    outputs = [(text(each, "name"), parameters_of(each)) for each in _objects(fields, "outputs")]
    return InferRequest(model, version, text(fields, "id"), parameters_of(fields), inputs, outputs)


def is_binary(request: InferRequest, output: Output) -> bool:
    default = request.parameters.get("binary_data_output", False)
    asked = next((each for name, each in request.outputs if name == output.name), {})
    return bool(asked.get("binary_data", default))


def reply_effort(request: InferRequest, outputs: Sequence[Output]) -> Effort:
    size = values = 0
    for each in outputs:
        if (tensor := each.tensor) is not None:
            size += tensor.nbytes
            values += 0 if is_binary(request, each) and tensor.dtype != object else tensor.size
    return effort_of(size, values)


def write_reply(request: InferRequest, call: Call, outputs: Sequence[Output]) -> list[bytes]:
    """The JSON, then each binary tensor."""
    described = []
    binaries = []
    for output in outputs:
        fields: dict[str, Any] = {"name": output.name, "datatype": output.datatype}
        fields["shape"] = output.shape
        data = ""
        if output.tensor is None:
            fields["parameters"] = output.parameters
        elif is_binary(request, output):
            binaries.append(to_bytes(output.tensor))
            fields["parameters"] = {"binary_data_size": len(binaries[-1])}
        else:
            data = f', "data": [{_values_text(output.tensor)}]'
        described.append(f"{json.dumps(fields)[:-1]}{data}}}")
    head = {"model_name": call.model, "model_version": str(call.version)}
    head |= {"id": request.id} if request.id else {}
    return [f'{json.dumps(head)[:-1]}, "outputs": [{", ".join(described)}]}}'.encode(), *binaries]


def _values_text(tensor: Tensor) -> str:
    parts = giving_way(sliced(tensor.reshape(-1)))
    return ", ".join(json.dumps(part.tolist(), default=bytes.decode)[1:-1] for part in parts)


def _object(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise RequestError(f"{what} must be a JSON object.")
    return value


def _objects(fields: Parameters, name: str) -> list[dict[str, Any]]:
    values = fields.get(name) or []
    if not isinstance(values, list):
        raise RequestError(f"{name!r} must be a list.")
    return [_object(each, f"Each of {name!r}") for each in values]


def _without_long_arrays(body: bytearray, length: int) -> tuple[bytes, dict[str, tuple[int, int]]]:
    """The JSON with a name in place of each long array of numbers, and where those arrays lie.

    Parsed in one piece, a picture's values would hold the GIL for tens of milliseconds.
    """
    pieces: list[bytes | bytearray] = []
    arrays = {}
    kept = 0
    at = 0
    while found := _DATA.search(body, at, length):
        start = at = found.end()
        limit = length
        for mark in b'"}':
            if (place := body.find(mark, start, limit)) >= 0:
                limit = place
        end = body.rfind(b"]", start, limit) + 1
        if end - start > _SLICE_BYTES and body.count(b"[", start, end) == body.count(
            b"]", start, end
        ):
            name = f"array at {start}"
            arrays[name] = start, end
            pieces += [body[kept:start], f'"{name}"'.encode()]
            kept = at = end
    return b"".join([*pieces, body[kept:length]]), arrays


def _parsed_slices(body: bytearray, start: int, end: int) -> Iterator[list[Any]]:
    while start < end:
        comma = body.find(b",", start + _SLICE_BYTES, end)
        stop = end if comma < 0 else comma
        try:
            yield json.loads(b"[" + body[start:stop].translate(_NO_BRACKETS) + b"]")
        except ValueError:
            raise RequestError(_NOT_JSON) from None
        start = stop + 1


def _flat_slices(data: list[Any]) -> Iterator[list[Any]]:
    while data and all(isinstance(each, list) for each in data):
        data = [value for each in data for value in each]
    yield from sliced(data)
