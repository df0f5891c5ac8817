"""The messages of inference over gRPC, to and from their bytes."""

from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf.message import DecodeError
from tritonclient.grpc import service_pb2

from driftline.api.v2.converting import sliced
from driftline.api.v2.messages import InferRequest, Input, Output, Parameters
from driftline.domain.serving import RequestError
from driftline.domain.tensor_bytes import to_bytes
from driftline.execution.request_work import Call

_CONTENTS = {
    "BOOL": "bool_contents",
    "INT64": "int64_contents",
    "UINT64": "uint64_contents",
    "FP32": "fp32_contents",
    "FP64": "fp64_contents",
    "BYTES": "bytes_contents",
    **{f"INT{bits}": "int_contents" for bits in (8, 16, 32)},
    **{f"UINT{bits}": "uint_contents" for bits in (8, 16, 32)},
}


def parse(kind: str, data: bytes) -> Any:
    try:
        return getattr(service_pb2, kind).FromString(data)
    except DecodeError:
        raise RequestError(f"The message is no {kind}. Use Triton's definitions.") from None


def parameters_of(given: Mapping[str, Any]) -> Parameters:
    chosen = ((key, each, each.WhichOneof("parameter_choice")) for key, each in given.items())
    return {key: getattr(each, field) for key, each, field in chosen if field}


def read_request(data: bytes) -> InferRequest:
    message = parse("ModelInferRequest", data)
    inputs = [
        Input(each.name, each.datatype, list(each.shape), parameters_of(each.parameters))
        for each in message.inputs
    ]
    raws = list(message.raw_input_contents)
    for each, given in zip(inputs, message.inputs, strict=True):
        if given.HasField("contents") and each.datatype in _CONTENTS:
            values = getattr(given.contents, _CONTENTS[each.datatype])
            each.values = sliced(values)
            each.text_bytes = len(data)
        elif raws and "shared_memory_region" not in each.parameters:
            each.raw = raws.pop(0)
    if raws:
        raise RequestError("There are more raw_input_contents than inputs. Send one for each.")
    outputs = [(each.name, parameters_of(each.parameters)) for each in message.outputs]
    parameters = parameters_of(message.parameters)
    return InferRequest(
        message.model_name, message.model_version, message.id, parameters, inputs, outputs
    )


def write_reply(call: Call, outputs: Sequence[Output], *, streamed: bool) -> bytes:
    envelope = service_pb2.ModelStreamInferResponse()
    reply = envelope.infer_response
    reply.model_name = call.model
    reply.model_version = str(call.version)
    reply.id = call.request_id
    for output in outputs:
        each = reply.outputs.add(name=output.name, datatype=output.datatype, shape=output.shape)
        for key, value in output.parameters.items():
            field = "string_param" if isinstance(value, str) else "int64_param"
            setattr(each.parameters[key], field, value)
    # Clients find an output's bytes by its position, so one in shared memory keeps its place.
    if any(output.tensor is not None for output in outputs):
        reply.raw_output_contents.extend(
            b"" if output.tensor is None else to_bytes(output.tensor) for output in outputs
        )
    if streamed:
        reply.parameters["triton_final_response"].bool_param = True
    return bytes((envelope if streamed else reply).SerializeToString())


def write_stream_error(call: Call, message: str) -> bytes:
    envelope = service_pb2.ModelStreamInferResponse(error_message=message)
    envelope.infer_response.id = call.request_id
    envelope.infer_response.parameters["triton_final_response"].bool_param = True
    return bytes(envelope.SerializeToString())
