"""A camera's classifier as one ONNX file, for use outside Driftline."""

import json
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from driftline.adaptation.ridge import GEOMETRY
from driftline.domain.arrays import Floats
from driftline.domain.errors import ModelError
from driftline.inference.trunks.trunk import Trunk


def classifier_to_onnx(
    trunk: Trunk, exit: int, matrix: Floats, bias: Floats, classes: Sequence[str]
) -> bytes:
    """The trunk as far as `exit`, in f32 whatever it serves in, followed by a ridge head.

    `crops` (N × size × size × 3 RGB bytes) and `geometry` (N × 9) give `probabilities`. The
    metadata entry `classes` names their columns, as a JSON list.
    """
    if not 0 <= exit < len(trunk.dims):
        raise ValueError(f"this trunk has exits 0 to {len(trunk.dims) - 1}, not {exit}")
    if (matrix.shape, bias.shape) != ((trunk.dims[exit] + GEOMETRY, len(classes)), (len(classes),)):
        raise ValueError(f"this is no head for {len(classes)} classes on exit {exit}")
    if (path := trunk.networks[exit].onnx) is None:
        raise ModelError(
            "This classifier's backbone runs only in torch, so it cannot be exported to ONNX. "
            "Use another timm model as its `source`."
        )
    model = onnx.load(path)
    graph = model.graph
    pictures = graph.input[0].name
    features = graph.output[exit].name
    for node in graph.node:
        node.input[:] = ["crops" if name == pictures else name for name in node.input]
    graph.initializer.extend(
        numpy_helper.from_array(values.astype(np.float32), name)
        for name, values in (("head.matrix", matrix), ("head.bias", bias))
    )
    graph.node.extend(
        [
            helper.make_node("Concat", [features, "geometry"], ["head.inputs"], axis=1),
            helper.make_node("Gemm", ["head.inputs", "head.matrix", "head.bias"], ["head.logits"]),
            helper.make_node("Softmax", ["head.logits"], ["probabilities"], axis=1),
        ]
    )
    value = helper.make_tensor_value_info
    del graph.input[:], graph.output[:]
    graph.input.append(value("crops", TensorProto.UINT8, ["batch", trunk.size, trunk.size, 3]))
    graph.input.append(value("geometry", TensorProto.FLOAT, ["batch", GEOMETRY]))
    graph.output.append(value("probabilities", TensorProto.FLOAT, ["batch", len(classes)]))
    helper.set_model_props(model, {"classes": json.dumps(list(classes), ensure_ascii=False)})
    return bytes(model.SerializeToString())
