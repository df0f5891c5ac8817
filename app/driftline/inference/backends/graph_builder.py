"""Writes an ONNX graph by hand, one operator a call."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from onnx import helper, numpy_helper

from driftline.inference.backends.interface import OPSET, Array

_IR_VERSION = 8
_PAGE_BYTES = 4096


class GraphBuilder:
    """A value is known by its name. An array given in its place becomes a constant.

    Large constants go straight to the file `weights`, which must stay beside the model. Backends
    read that file once, where a protobuf would be copied several times on its way out and in again.
    """

    def __init__(self, weights: BinaryIO) -> None:
        self._weights = weights
        self._model = onnx.ModelProto(ir_version=_IR_VERSION)
        self._model.opset_import.add(version=OPSET)
        self._graph = self._model.graph
        self._graph.name = "driftline"

    def input(self, name: str, dtype: type[np.generic], shape: Sequence[int | str]) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def __call__(self, operator: str, *inputs: str | Array, **attributes: object) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, names, [output], output, **attributes))
        return output

    def finish(self, outputs: Mapping[str, Sequence[int | str]]) -> bytes:
        """The serialised model, whose outputs are these float values with these shapes."""
        for name, shape in outputs.items():
            value = helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            self._graph.output.append(value)
        return bytes(self._model.SerializeToString())

    def _constant(self, array: Array) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        if array.dtype.kind == "f":
            array = array.astype(np.float32, order="C", copy=False)
        if array.dtype != np.float32 or array.nbytes <= _PAGE_BYTES:
            self._graph.initializer.append(numpy_helper.from_array(array, name))
            return name
        offset = self._weights.seek(-self._weights.tell() % _PAGE_BYTES, 1)
        self._weights.write(array.data)
        tensor = self._graph.initializer.add(
            name=name,
            dims=array.shape,
            data_type=onnx.TensorProto.FLOAT,
            data_location=onnx.TensorProto.EXTERNAL,
        )
        place = {
            "location": Path(self._weights.name).name,
            "offset": offset,
            "length": array.nbytes,
        }
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return name
