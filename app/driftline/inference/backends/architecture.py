"""Compiles one network again and again with new weights, without tracing it again."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

import onnx
import torch
from torch import nn

from driftline.domain.manifests import BackendName
from driftline.inference.backends.export import trace
from driftline.inference.backends.interface import Array, Runner
from driftline.inference.backends.pytorch import TorchRunner
from driftline.inference.backends.registry import get_backend


class Architecture:
    """A module's graph, traced once. Every method is then safe on any thread, while serving."""

    def __init__(
        self, module: nn.Module, examples: Sequence[Array], *, backend: BackendName
    ) -> None:
        self.backend = get_backend(backend)
        self._module = deepcopy(module).eval()
        self._skeleton = onnx.load_from_string(
            trace(self._module, examples, {}, keep_weights_apart=True)
        )
        graph = self._skeleton.graph
        self._shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
        # A weight that is also an input could be overridden, so no backend would fold it.
        inputs = [value for value in graph.input if value.name not in self._shapes]
        del graph.input[:], graph.initializer[:]
        graph.input.extend(inputs)

    def compile(self, weights: Mapping[str, Array | torch.Tensor]) -> Runner:
        """Compile a copy of `weights`, a state dict."""
        if self.backend.name != "torch":
            return self.backend.compile_onnx(self.to_onnx(weights))
        module = deepcopy(self._module)
        tensors = {name: torch.tensor(array) for name, array in self._checked(weights).items()}
        module.load_state_dict(tensors, strict=False)
        return TorchRunner(module)

    def to_onnx(self, weights: Mapping[str, Array | torch.Tensor]) -> bytes:
        model = onnx.ModelProto()
        model.CopyFrom(self._skeleton)
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(array, name)
            for name, array in self._checked(weights).items()
        )
        return bytes(model.SerializeToString())

    def _checked(self, weights: Mapping[str, Array | torch.Tensor]) -> dict[str, Array]:
        arrays = {}
        for name, shape in self._shapes.items():
            value = weights.get(name)
            if value is None or tuple(value.shape) != shape:
                raise ValueError(f"these weights have no {name} of shape {shape}")
            arrays[name] = value.numpy(force=True) if isinstance(value, torch.Tensor) else value
        return arrays
