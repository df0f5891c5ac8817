"""What the protocol's calls do. HTTP and gRPC only carry them."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

from driftline import __version__
from driftline.api.settings import V2Settings
from driftline.api.v2 import describing, permissions
from driftline.api.v2.budget import Budget, Reservation
from driftline.api.v2.converting import Converter, Effort, effort_of, from_values, top_classes
from driftline.api.v2.messages import InferRequest, Input, Output, Parameters, text, whole_number
from driftline.api.v2.shared_memory import SharedMemory, Span
from driftline.api.v2.turns import Turns
from driftline.config.names import quoted
from driftline.domain.errors import UserError
from driftline.domain.serving import (
    BYTES,
    DATATYPES,
    RequestError,
    ServedConfig,
    Tensor,
    TensorSpec,
)
from driftline.domain.tensor_bytes import from_bytes, to_bytes
from driftline.execution.request_work import Call
from driftline.execution.terms import RequestOptions
from driftline.serving.checks import Declared, check_declared
from driftline.serving.repository import Repository
from driftline.storage.tokens import Role

_HELD_BYTES = 512 << 20
_VALUE_TEXT_BYTES = 32
_IDLE = 0.999
_EXTENSIONS = (
    "binary_tensor_data",
    "classification",
    "model_configuration",
    "model_repository",
    "schedule_policy",
    "statistics",
)


class _Wanted(NamedTuple):
    spec: TensorSpec
    classes: int
    span: Span | None
    parameters: Parameters


class Service:
    """Used on the event loop only. Refusals are `UserError`s."""

    def __init__(self, models: Repository, settings: V2Settings) -> None:
        self.models = models
        self.settings = settings
        self.shared_memory = SharedMemory(enabled=settings.shared_memory)
        self.converter = Converter(lambda: models.slack_share() < _IDLE)
        self.turns = Turns(self._slack_cores)
        self.budget = Budget(max(_HELD_BYTES, 2 * settings.max_request_bytes))

    def metadata(self) -> dict[str, Any]:
        shared = ("system_shared_memory", "cuda_shared_memory") * self.settings.shared_memory
        return {"name": "driftline", "version": __version__, "extensions": [*_EXTENSIONS, *shared]}

    async def model_metadata(self, name: str, version: str) -> dict[str, Any]:
        model = await self.models.get(name, version)
        return describing.metadata(model, [model.version] if version else model.config.versions)

    async def model_config(self, name: str, version: str) -> dict[str, Any]:
        return describing.configuration(await self.models.get(name, version))

    async def statistics(self, name: str, version: str, role: Role) -> dict[str, Any]:
        """Without a name, of all that are loaded."""
        if version:
            return describing.statistics([await self.models.get(name, version)])
        models = (await self.models.versions(name)).values() if name else self.models.loaded()
        described = describing.statistics(models)
        return {"model_stats": permissions.listed_for(role, described["model_stats"])}

    async def index(self, role: Role, *, ready_only: bool) -> list[dict[str, str]]:
        listings = await self.models.index()
        wanted = (each._asdict() for each in listings if each.state == "READY" or not ready_only)
        return permissions.listed_for(role, wanted)

    async def load(self, name: str, parameters: Parameters) -> None:
        if unknown := parameters.keys() - {"config"}:
            raise RequestError(
                f"Driftline does not support the parameter {quoted(min(unknown))}. "
                "Put a model's files in the repository, and load it by its name."
            )
        await self.models.load(name, text(parameters, "config") or None)

    async def infer(self, request: InferRequest, call: Call, role: Role) -> list[Output]:
        """Fills in `call`. Once the reply has been sent, pass that to `finish`."""
        permissions.check_request(role, request)
        model = await self.models.get(request.model, request.version)
        call.model = request.model
        call.version = model.version
        call.request_id = request.id
        try:
            with model.in_use(), Reservation(self.budget) as reserved:
                config = model.config
                asked = request.parameters
                options = RequestOptions(
                    whole_number(asked, "priority"), whole_number(asked, "timeout")
                )
                wanted = self._wanted(config, request.outputs)
                call.inputs = await self._inputs(config, request.inputs, reserved)
                call.outputs = await model.infer(call, options)
                pack = partial(_outputs, wanted, call.outputs, bool(config.max_batch))
                effort = _effort(wanted, call.outputs)
                return await self.converter.run(pack, effort, may_refuse=False)
        except BaseException as error:
            call.error = str(error) if isinstance(error, UserError) else type(error).__name__
            raise
        finally:
            model.statistics.count(call)

    def finish(self, call: Call) -> None:
        call.send_end_ns = time.monotonic_ns()
        if call.version and (observer := self.models.dispatcher.observer) is not None:
            call.send_start_ns = call.send_start_ns or call.send_end_ns
            observer.call(call)

    def _slack_cores(self) -> float:
        return self.models.slack_share() * len(self.models.dispatcher.partitions)

    def _wanted(self, config: ServedConfig, asked: list[tuple[str, Parameters]]) -> list[_Wanted]:
        specs = {spec.name: spec for spec in config.outputs}
        wanted = []
        for name, parameters in asked or [(name, {}) for name in specs]:
            if (spec := specs.pop(name, None)) is None:
                names = ", ".join(repr(each.name) for each in config.outputs)
                raise RequestError(
                    f"The output {quoted(name)} is unknown, or is asked for twice. "
                    f"Model {config.name} has {names}."
                )
            classes = whole_number(parameters, "classification")
            wanted.append(_Wanted(spec, classes, self.shared_memory.span(parameters), parameters))
        return wanted

    async def _inputs(
        self, config: ServedConfig, inputs: Sequence[Input], reserved: Reservation
    ) -> dict[str, Tensor]:
        check_declared(config, [Declared(each.name, each.datatype, each.shape) for each in inputs])
        spans = [self.shared_memory.span(each.parameters) for each in inputs]
        size = values = 0
        for each, span in zip(inputs, spans, strict=True):
            if (each.raw is not None) + (each.values is not None) + (span is not None) != 1:
                raise RequestError(
                    f"The input {each.name!r} has no data, or has it twice. "
                    "Send it as values, as bytes or in shared memory."
                )
            reserved.take(span.size if span else 0)
            size += span.size if span else len(each.raw or b"")
            if each.values is not None or each.datatype == BYTES:
                values += max(prod(each.shape), each.text_bytes // _VALUE_TEXT_BYTES)
        return await self.converter.run(partial(_tensors, inputs, spans), effort_of(size, values))


def _tensors(inputs: Sequence[Input], spans: Sequence[Span | None]) -> dict[str, Tensor]:
    tensors = {}
    for each, span in zip(inputs, spans, strict=True):
        if each.values is not None:
            tensors[each.name] = from_values(each.name, each.datatype, each.shape, each.values)
        else:
            data = span.read() if span else each.raw or b""
            tensors[each.name] = from_bytes(each.name, each.datatype, each.shape, data)
    return tensors


def _effort(wanted: Sequence[_Wanted], tensors: Mapping[str, Tensor]) -> Effort:
    size = values = 0
    for spec, classes, span, _ in wanted:
        tensor = tensors[spec.name]
        size += tensor.nbytes if span else 0
        values += tensor.size if classes or (span and tensor.dtype == object) else 0
    return effort_of(size, values)


def _outputs(wanted: Sequence[_Wanted], tensors: Mapping[str, Tensor], batch: bool) -> list[Output]:
    outputs = []
    for spec, classes, span, parameters in wanted:
        tensor = tensors[spec.name]
        if classes:
            tensor = top_classes(spec.name, tensor, classes, spec.labels, batch)
        output = Output(spec.name, DATATYPES[tensor.dtype], tensor.shape, tensor)
        if span:
            span.write(spec.name, data := to_bytes(tensor))
            output.tensor = None
            output.parameters = {
                "shared_memory_region": parameters["shared_memory_region"],
                "shared_memory_byte_size": len(data),
                **({"shared_memory_offset": span.offset} if span.offset else {}),
            }
        outputs.append(output)
    return outputs
