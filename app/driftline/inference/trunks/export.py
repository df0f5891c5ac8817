"""A camera's classifier as one ONNX file, for use outside Driftline."""

from collections.abc import Sequence

import numpy as np
import onnx

from driftline.adaptation.ridge import GEOMETRY, Head
from driftline.domain.errors import ModelError
from driftline.domain.pipeline import REGIONS, ClassifyStage
from driftline.inference.backends.graph_tail import GraphTail
from driftline.inference.trunks.colours import write_colour_shares
from driftline.inference.trunks.crops import crop_margin
from driftline.inference.trunks.trunk import Trunk


def classifier_to_onnx(
    stage: ClassifyStage, trunk: Trunk, exit: int, head: Head, classes: Sequence[str]
) -> bytes:
    """The trunk as far as `exit`, in f32 whatever it serves in, followed by a head.

    `crops` (N × size × size × 3 RGB bytes) and `geometry` (N × 9) give `probabilities`. The
    metadata names their columns, and says how the stage prepares its crops.
    """
    if not 0 <= exit < len(trunk.dims):
        raise ValueError(f"this trunk has exits 0 to {len(trunk.dims) - 1}, not {exit}")
    if head.matrix.shape != (trunk.dims[exit] + GEOMETRY, len(classes)):
        raise ValueError(f"this is no head for {len(classes)} classes on exit {exit}")
    if (path := trunk.networks[exit].onnx) is None:
        raise ModelError(
            "This classifier's backbone runs only in torch, so it cannot be exported to ONNX. "
            "Use another timm model as its `source`."
        )
    op = GraphTail(onnx.load(path))
    crops = op.input("crops", np.uint8, ["batch", trunk.size, trunk.size, 3])
    geometry = op.input("geometry", np.float32, ["batch", GEOMETRY])
    logits = op("Gemm", op("Concat", op.results[exit], geometry, axis=1), head.matrix, head.bias)
    if kernel := head.colours:
        cosines = op("MatMul", write_colour_shares(op, crops, trunk.size), kernel.centres.T)
        likeness = op("Exp", op("Mul", op("Sub", cosines, 1.0), 2 * kernel.gain))
        logits = op("Add", logits, op("MatMul", likeness, kernel.matrix))
    op.output("probabilities", op("Softmax", logits, axis=1), np.float32, ["batch", len(classes)])
    return op.finish(
        {
            "classes": list(classes),
            "size": trunk.size,
            "margin": crop_margin(stage),
            "equalise": stage.taught,
            "uses_geometry": stage.upstream != REGIONS,
        }
    )
