"""OpenVINO: usually the fastest on a CPU. It is optional, so import this through the registry."""

from collections.abc import Mapping
from queue import LifoQueue
from types import MappingProxyType
from typing import Any

import numpy as np
import openvino as ov

from driftline.domain.errors import ModelError
from driftline.domain.manifests import BackendName
from driftline.inference.backends.interface import Array, OnnxModel, Runner, describe, summarise

_SETTINGS: Mapping[str, object] = MappingProxyType(
    {
        # With exactly one stream of one thread, a blocking call computes on the caller's thread.
        "NUM_STREAMS": 1,
        "INFERENCE_NUM_THREADS": 1,
        "ENABLE_CPU_PINNING": False,
        # Left alone it picks bf16 or f16 on some processors, and outputs stop agreeing.
        "INFERENCE_PRECISION_HINT": "f32",
        # Kernels are kept for each input shape, at 4 MB a shape for DETR. The default is 5,000.
        "CPU_RUNTIME_CACHE_CAPACITY": 512,
    }
)


class OpenVinoRunner:
    """A stream serves one call at a time, so each simultaneous caller needs a compiled copy."""

    def __init__(self, core: Any, graph: Any, callers: int) -> None:
        # Last in, first out: the copy used last is the one whose weights are in the CPU's cache.
        self._idle: LifoQueue[Any] = LifoQueue()
        for _ in range(callers):
            self._idle.put(core.compile_model(graph, "CPU", dict(_SETTINGS)).create_infer_request())

    def __call__(self, *inputs: Array) -> list[Array]:
        arrays = [np.require(array, requirements=["C", "W"]) for array in inputs]
        request = self._idle.get()
        try:
            return list(request.infer(arrays, share_inputs=True).to_tuple())
        finally:
            self._idle.put(request)


class FixedRunner:
    """For inputs of one shape. Its own buffers spare each call OpenVINO's look at its arguments.

    It is compiled for one item, and runs a batch as a loop: a CPU gains nothing from a batch of
    small pictures, and each change of shape costs as much as half an item.
    """

    def __init__(self, core: Any, graph: Any, callers: int) -> None:
        graph.reshape({port: [1, *port.partial_shape[1:]] for port in graph.inputs})
        self._idle: LifoQueue[tuple[Any, list[Array], list[Array]]] = LifoQueue()
        for _ in range(callers):
            request = core.compile_model(graph, "CPU", dict(_SETTINGS)).create_infer_request()
            buffers = (
                [t.data for t in ts] for ts in (request.input_tensors, request.output_tensors)
            )
            self._idle.put((request, next(buffers), next(buffers)))

    def __call__(self, *inputs: Array) -> list[Array]:
        request, given, made = bound = self._idle.get()
        try:
            outputs = [np.empty((len(inputs[0]), *each.shape[1:]), each.dtype) for each in made]
            for index in range(len(inputs[0])):
                for buffer, array in zip(given, inputs, strict=True):
                    buffer[0] = array[index]
                request.infer(share_outputs=True)
                for array, buffer in zip(outputs, made, strict=True):
                    array[index] = buffer[0]
            return outputs
        finally:
            self._idle.put(bound)


class OpenVinoBackend:
    name: BackendName = "openvino"

    def __init__(self) -> None:
        self._core = ov.Core()
        # With its weights mapped, a file that is cut short would kill the process with SIGBUS.
        self._core.set_property({"ENABLE_MMAP": False})

    def read(self, model: OnnxModel) -> Any:
        """The editable graph of an ONNX model, or of a file in OpenVINO's own format."""
        try:
            return self._core.read_model(model)
        except RuntimeError as error:
            raise _refusal(describe(model), error) from error

    def compile_graph(self, graph: Any, *, callers: int = 1, by_item: bool = False) -> Runner:
        """`by_item` needs items of one shape, on the first axis of all inputs and outputs."""
        try:
            return (FixedRunner if by_item else OpenVinoRunner)(self._core, graph, callers)
        except RuntimeError as error:
            raise _refusal("the model", error) from error

    def compile_onnx(self, model: OnnxModel, *, callers: int = 1) -> Runner:
        return self.compile_graph(self.read(model), callers=callers)


def _refusal(what: str, error: Exception) -> ModelError:
    return ModelError(
        f"OpenVINO cannot load {what}: {summarise(error)}. "
        "Check that it is a whole ONNX file, or set the manifest's `backend` to onnxruntime."
    )
