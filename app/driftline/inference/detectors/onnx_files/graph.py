"""What an export's operators say of it, and the one change that some exports need."""

from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from driftline.inference.detectors.onnx_files.recognition import UnreadableError

SIZES_INPUT = "orig_target_sizes"


def read_graph(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        raise UnreadableError(
            "is not a whole ONNX file. Copy it again, or export the model as ONNX."
        ) from None
    if plugin := next((name for name in operators(model) if name.endswith("_TRT")), None):
        raise UnreadableError(
            f"holds {plugin}, which only TensorRT can run. Export it for ONNX Runtime: YOLOv7 "
            "with `--max-wh 640`, and YOLO-NAS with `engine=ExportTargetBackend.ONNXRUNTIME`."
        )
    return model


def operators(model: onnx.ModelProto) -> set[str]:
    return {node.op_type for node in model.graph.node}


def divides_by_255(model: onnx.ModelProto, picture: str) -> bool:
    """Whether that is the first thing done to the picture, so that it must not be done twice."""
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            constants[node.output[0]] = node.attribute[0].t
        elif picture in node.input and node.op_type in ("Cast", "Identity"):
            picture = node.output[0]
        elif picture in node.input and node.op_type in ("Mul", "Div"):
            factor = 255 if node.op_type == "Div" else 1 / 255
            tensors = (constants[name] for name in node.input if name in constants)
            inline = (each for each in tensors if each.data_location != TensorProto.EXTERNAL)
            return any(np.allclose(numpy_helper.to_array(each), factor, 0.01) for each in inline)
    return False


def write_without_sizes(source: Path, path: Path) -> None:
    """D-FINE scales its boxes to a second input. In this copy, that is the first one's shape.

    Backends, the race and int8 calibration then all deal with one input, as for any other detector.
    """
    model = onnx.load(source, format="protobuf")
    graph = model.graph
    (sizes,) = (value for value in graph.input if value.name == SIZES_INPUT)
    kind = sizes.type.tensor_type.elem_type
    graph.input.remove(sizes)
    for name, values in (("axes", [3, 2]), ("batch_axis", [0]), ("one", [1])):
        graph.initializer.append(numpy_helper.from_array(np.array(values), f"driftline_{name}"))
    steps = (
        ("Shape", [graph.input[0].name], "shape"),
        ("Gather", ["driftline_shape", "driftline_axes"], "size"),
        ("Gather", ["driftline_shape", "driftline_batch_axis"], "batch"),
        ("Concat", ["driftline_batch", "driftline_one"], "rows"),
        ("Expand", ["driftline_size", "driftline_rows"], "sizes"),
    )
    nodes = [
        helper.make_node(op, inputs, [f"driftline_{name}"], axis=0 if op == "Concat" else None)
        for op, inputs, name in steps
    ]
    nodes.append(helper.make_node("Cast", ["driftline_sizes"], [SIZES_INPUT], to=kind))
    for index, node in enumerate(nodes):
        graph.node.insert(index, node)
    onnx.save(model, path)
