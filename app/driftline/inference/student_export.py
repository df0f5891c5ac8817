"""A camera's student as one ONNX file that gives boxes, for use outside Driftline."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto

from driftline.domain.boxes import SAME_BOX_IOU
from driftline.inference.backends.graph_tail import GraphTail
from driftline.inference.student import CONTINUE_SCORE, MAX_LOG_CELLS, REPORT_SCORE, STRIDE

_MOST_BOXES = 200


def with_boxes(net: bytes, size: tuple[int, int], labels: Sequence[str]) -> bytes:
    """The traced `net`, followed by what `student.decode` does."""
    width, height = size
    op = GraphTail(onnx.load_from_string(net))
    for name in ("picture", "background"):
        op.input(name, np.uint8, [1, height, width, 3])
    (maps,) = op.results
    count = len(labels)
    logits = op("Slice", maps, [0], [count], [1])
    best = op("ReduceMax", logits, axes=[1])
    heat = op("Sigmoid", best)
    is_peak = op("GreaterOrEqual", best, op("MaxPool", best, kernel_shape=[3, 3], pads=[1] * 4))
    scores = op("Reshape", op("Mul", heat, op("Cast", is_peak, to=TensorProto.FLOAT)), [1, 1, -1])
    boxes = _boxes(op, op("Slice", maps, [count], [count + 4], [1]), heat, size)
    limits = [_MOST_BOXES], np.array([SAME_BOX_IOU]), np.array([CONTINUE_SCORE])
    cells = op("Gather", op("NonMaxSuppression", boxes, scores, *limits), 2, axis=1)

    def kept(values: str, *shape: int) -> str:
        return op("Gather", op("Reshape", values, [-1, *shape]), cells)

    op.output("maps", maps, np.float32, [1, count + 4, height // STRIDE, width // STRIDE])
    op.output("boxes", kept(boxes, 4), np.float32, ["objects", 4])
    op.output("scores", kept(scores), np.float32, ["objects"])
    op.output("labels", kept(op("ArgMax", logits, axis=1)), np.int64, ["objects"])
    return op.finish(
        {"classes": list(labels), "width": width, "height": height, "threshold": REPORT_SCORE}
    )


def _boxes(op: GraphTail, geometry: str, heat: str, size: tuple[int, int]) -> str:
    """1 × cells × 4: each cell's box, as the mean of its own and its neighbours'."""

    def around(values: str) -> str:
        padded = op("Pad", values, [0, 0, 1, 1] * 2, mode="edge")
        return op("AveragePool", padded, kernel_shape=[3, 3])

    votes = op("Pow", heat, 3.0)

    def steadied(values: str) -> str:
        return op("Div", around(op("Mul", values, votes)), around(votes))

    middles = np.stack(np.meshgrid(*(np.arange(side // STRIDE) + 0.5 for side in size)))
    centres = steadied(op("Add", op("Mul", op("Slice", geometry, [0], [2], [1]), 2.0), middles))
    sides = op("Exp", op("Min", op("Slice", geometry, [2], [4], [1]), MAX_LOG_CELLS))
    halves = op("Mul", steadied(sides), 0.5)
    corners = op("Concat", op("Sub", centres, halves), op("Add", centres, halves), axis=1)
    rows = op("Transpose", op("Reshape", corners, [1, 4, -1]), perm=[0, 2, 1])
    pixels = op("Mul", rows, float(STRIDE))
    return op("Min", op("Max", pixels, 0.0), np.array(size * 2, np.float32))
