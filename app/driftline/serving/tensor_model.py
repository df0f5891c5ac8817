"""A network that takes tensors: its place in the scheduler, and its batches on the workers."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from driftline.concurrency.tasks import in_thread
from driftline.domain.errors import ModelError
from driftline.domain.manifests import InstanceGroup
from driftline.domain.serving import BYTES, RequestError, ServedConfig, Tensor
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.model_store import ModelStore
from driftline.execution.request_work import Call, RequestWork
from driftline.execution.terms import RequestOptions, run_part, terms_for, with_batching
from driftline.inference.backends.interface import summarise
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import ModelSpec, Variant
from driftline.serving import warm_up
from driftline.serving.compiling import Compiled, compile_model
from driftline.serving.model import Model

_UNIT_NS = 1_000_000
_TAIL = 1.3
_COST = CostCurve(item_ns=_UNIT_NS * _TAIL, tail=_TAIL)
"""Of a unit item. What a real one costs depends on its shape, and is measured for each."""
_GAIN = 0.25
_QUICK_NS = 300_000_000
_MOST_SHAPES = 1024


class Batcher:
    """Runs batches on any thread, and keeps what an item of each shape costs."""

    def __init__(self, compiled: Compiled) -> None:
        self.scales: dict[str, float] = {}
        self._compiled = compiled
        self._config = compiled.config
        by_name = {spec.name: spec for spec in self._config.inputs}
        self._inputs = [by_name[each.name] for each in compiled.signature.inputs]
        self._places = {each.name: n for n, each in enumerate(compiled.signature.outputs)}

    def work_for(self, model: str, inputs: Mapping[str, Tensor]) -> RequestWork:
        tensors = [inputs[spec.name] for spec in self._inputs]
        first = bool(self._config.max_batch)
        shape = ";".join(str(tensor.shape[first:]) for tensor in tensors)
        items = len(tensors[0]) if first else 1
        return RequestWork(model, tensors, items, shape, self.scales.get(shape))

    def warm_up(self) -> None:
        for each, inputs in warm_up.samples(self._config):
            for _ in range(each.count):
                self.run([work := self.work_for("", inputs)])
                if work.error:
                    raise ModelError(
                        f"Model {self._config.name} failed on its model_warmup {each.name!r}: "
                        f"{summarise(work.error)}. Correct the model or the warm-up."
                    )
        # Zeros may well be no valid input, and then the first request shows the cost.
        if not self.scales and (inputs_of_zeros := warm_up.zeros(self._config)):
            self.run([work := self.work_for("", inputs_of_zeros)])
            if work.output_start_ns - work.input_end_ns < _QUICK_NS:
                # The first run allocates, which would make a quick model seem many times dearer.
                self.scales.clear()
                self.run([work])

    def run(self, works: Sequence[RequestWork]) -> None:
        try:
            self._run_together(works)
        except Exception as error:
            if len(works) == 1:
                works[0].error = error.with_traceback(None)
                return
            # One member's values may be at fault, and the others must not suffer for that.
            for work in works:
                self.run([work])

    def _run_together(self, works: Sequence[RequestWork]) -> None:
        items = sum(work.items for work in works)
        batch = bool(self._config.max_batch)
        tensors = []
        for index, spec in enumerate(self._inputs):
            parts = [work.payload[index] for work in works]
            tensor = parts[0] if len(parts) == 1 else np.concatenate(parts)
            tensor = _as_text(spec.name, tensor) if spec.datatype == BYTES else tensor
            tensors.append(_reshaped(tensor, spec.dims, spec.reshape, batch))
        start_ns = time.monotonic_ns()
        cpu_ns = time.thread_time_ns()
        answers = self._compiled.runner(*tensors)
        end_ns = time.monotonic_ns()
        cpu_ns = time.thread_time_ns() - cpu_ns
        self._note_cost(
            works[0].shape, (end_ns - start_ns if self._compiled.gpus else cpu_ns) / items
        )

        outputs = {}
        for spec in self._config.outputs:
            tensor = answers[self._places[spec.name]]
            if batch and tensor.shape[:1] != (items,):
                raise ModelError(
                    f"Model {self._config.name} gave {spec.name!r} the shape {list(tensor.shape)} "
                    f"for a batch of {items}. Set its max_batch_size to 0."
                )
            tensor = _as_bytes(tensor) if spec.datatype == BYTES else tensor
            is_reshaped = spec.reshape is not None
            own = spec.reshape or ()
            outputs[spec.name] = _reshaped(tensor, own, spec.dims if is_reshaped else None, batch)
        at = 0
        for work in works:
            rows = slice(at, at := at + work.items)
            work.result = {name: t[rows] for name, t in outputs.items()} if batch else outputs
            work.input_end_ns = start_ns
            work.output_start_ns = end_ns
        works[0].leads_items = items

    def _note_cost(self, shape: str, item_ns: float) -> None:
        """A cost that depends on the data may leap, and the cameras cannot wait for a mean."""
        measured = max(item_ns / _UNIT_NS, 1e-3)
        known = self.scales.get(shape, measured)
        if len(self.scales) >= _MOST_SHAPES:
            self.scales = {}
        self.scales[shape] = (
            measured if measured > 2 * known else known + _GAIN * (measured - known)
        )


class TensorModel(Model):
    def __init__(
        self, dispatcher: Dispatcher, compiled: Compiled, version: int, batcher: Batcher
    ) -> None:
        config = compiled.config
        super().__init__(dispatcher, config, version, compiled.target.backend)
        self._batcher = batcher
        devices = tuple(gpu.device for gpu in compiled.gpus)
        max_batch = max(config.max_batch or 0, 1) if config.batching else 1
        variant = Variant(str(compiled.target), 1.0, _COST)
        spec = ModelSpec(self._id, (variant,), max_batch, config.instances, devices=devices)
        dispatcher.serve_model(with_batching(spec, config.batching), batcher.run)

    async def infer(self, call: Call, options: RequestOptions) -> Mapping[str, Tensor]:
        work = self._batcher.work_for(self._id, call.inputs)
        await run_part(self._dispatcher, call, work, terms_for(call, options, self.config.batching))
        outputs: Mapping[str, Tensor] = work.result
        return outputs

    def _leave(self) -> None:
        super()._leave()
        # A failed request's traceback may hold this model in a cycle that a later load has frozen.
        del self._batcher


async def load_tensor_model(
    dispatcher: Dispatcher, models: ModelStore, config: ServedConfig, version: int
) -> TensorModel:
    """Raises `ModelError`."""
    instances = config.instances or (InstanceGroup(len(dispatcher.partitions)),)
    config = replace(config, instances=instances)

    def prepare() -> tuple[Compiled, Batcher]:
        callers = sum(group.count for group in instances)
        compiled = compile_model(config, version, models.cache_dir, callers)
        batcher = Batcher(compiled)
        batcher.warm_up()
        return compiled, batcher

    compiled, batcher = await in_thread(prepare)
    await dispatcher.gpus.open(compiled.gpus)
    return TensorModel(dispatcher, compiled, version, batcher)


def _reshaped(
    tensor: Tensor, dims: Sequence[int], wanted: Sequence[int] | None, batch: bool
) -> Tensor:
    """The free lengths of `dims` become those of `wanted`, in their order."""
    if wanted is None:
        return tensor
    free = iter([n for n, d in zip(tensor.shape[batch:], dims, strict=False) if d < 0])
    return tensor.reshape([*tensor.shape[:batch], *(next(free) if n < 0 else n for n in wanted)])


def _as_text(name: str, tensor: Tensor) -> Tensor:
    try:
        return np.array([each.decode() for each in tensor.flat], object).reshape(tensor.shape)
    except UnicodeDecodeError:
        raise RequestError(f"An ONNX model's strings are text. Send {name!r} as UTF-8.") from None


def _as_bytes(tensor: Tensor) -> Tensor:
    return np.array([each.encode() for each in tensor.flat], object).reshape(tensor.shape)
