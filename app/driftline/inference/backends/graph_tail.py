"""Adds operators and names to the end of an ONNX model, for use outside Driftline."""

import json
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from driftline.inference.backends.interface import Array

Shape: TypeAlias = Sequence[int | str]


class GraphTail:
    """A value is known by its name. Anything else given in its place becomes a constant."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._graph = model.graph
        self._inputs = [value.name for value in self._graph.input]
        self.results = [value.name for value in self._graph.output]
        """The outputs that the model had."""
        del self._graph.input[:], self._graph.output[:]

    def input(self, name: str, dtype: type[np.generic], shape: Shape) -> str:
        """It takes the place of the model's next input, if there is one."""
        if self._inputs:
            old = self._inputs.pop(0)
            for node in self._graph.node:
                node.input[:] = [name if each == old else each for each in node.input]
        self._graph.input.append(_described(name, dtype, shape))
        return name

    def __call__(
        self, operator: str, *inputs: str | Array | float | Sequence[int], **attributes: object
    ) -> str:
        names = [x if isinstance(x, str) else self._constant(np.asarray(x)) for x in inputs]
        output = f"tail.{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, names, [output], output, **attributes))
        return output

    def output(self, name: str, value: str, dtype: type[np.generic], shape: Shape) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(_described(name, dtype, shape))

    def finish(self, metadata: Mapping[str, object]) -> bytes:
        """Each entry of the metadata is stored as JSON."""
        entries = {key: json.dumps(value, ensure_ascii=False) for key, value in metadata.items()}
        helper.set_model_props(self._model, entries)
        return bytes(self._model.SerializeToString())

    def _constant(self, array: Array) -> str:
        name = f"tail.constant_{len(self._graph.initializer)}"
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name


def _described(name: str, dtype: type[np.generic], shape: Shape) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)
