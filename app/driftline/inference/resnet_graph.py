"""timm's plain ResNets (He et al., 2016) as ONNX operators, written straight from their weights.

Both default models are built on one, and a first start would otherwise wait for timm to be
imported and traced. Tests hold the result to timm's own outputs.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto
from safetensors import safe_open

from driftline.domain.arrays import Floats
from driftline.inference.backends.graph_builder import GraphBuilder
from driftline.inference.backends.interface import Array

_EPSILON = 1e-5


class Checkpoint:
    """The tensors of a safetensors file, read one at a time."""

    def __init__(self, path: Path) -> None:
        self._file: Any = safe_open(path, "numpy")
        self.names: frozenset[str] = frozenset(self._file.keys())  # type: ignore[no-untyped-call]

    def get(self, name: str) -> Array:
        return np.asarray(self._file.get_tensor(name))

    def numbered(self, prefix: str, leaf: str) -> list[str]:
        """`prefix`.0, `prefix`.1 and so on, for as long as the checkpoint has them."""
        found: list[str] = []
        while f"{prefix}.{len(found)}.{leaf}" in self.names:
            found.append(f"{prefix}.{len(found)}")
        return found


def normalised(op: GraphBuilder, pictures: str, gain: Floats, offset: Floats) -> str:
    """From N × H × W × 3 bytes to N × 3 × H × W floats."""
    x = op("Transpose", op("Cast", pictures, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    return op("Add", op("Mul", x, gain.reshape(1, 3, 1, 1)), offset.reshape(1, 3, 1, 1))


class ResNetWriter:
    """`prefix` is what stands before timm's own names in the checkpoint."""

    def __init__(self, op: GraphBuilder, weights: Checkpoint, prefix: str = "") -> None:
        self._op = op
        self._weights = weights
        self._prefix = prefix

    def stages(self, x: str) -> Iterator[str]:
        """The output of each of the four stages. One that is not asked for is not written."""
        op = self._op
        prefix = self._prefix
        x = op("Relu", self._conv(x, f"{prefix}conv1", f"{prefix}bn1", stride=2))
        x = op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage in range(1, 5):
            blocks = self._weights.numbered(f"{prefix}layer{stage}", "conv1.weight")
            for block in blocks:
                x = self._residual_block(x, block, 2 if stage > 1 and block == blocks[0] else 1)
            yield x

    def _residual_block(self, x: str, name: str, stride: int) -> str:
        op = self._op
        names = self._weights.names
        strides = (1, stride, 1) if f"{name}.conv3.weight" in names else (stride, 1)
        y = x
        for n, step in enumerate(strides, 1):
            y = self._conv(op("Relu", y) if n > 1 else y, f"{name}.conv{n}", f"{name}.bn{n}", step)
        if f"{name}.downsample.0.weight" in names:
            x = self._conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return op("Relu", op("Add", y, x))

    def _conv(self, x: str, name: str, norm: str, stride: int) -> str:
        """A convolution, with the frozen batch norm that follows folded into it."""
        get = self._weights.get
        scale = get(f"{norm}.weight") / np.sqrt(get(f"{norm}.running_var") + _EPSILON)
        bias = get(f"{norm}.bias") - get(f"{norm}.running_mean") * scale
        kernel = get(f"{name}.weight") * scale[:, None, None, None]
        pads = [kernel.shape[-1] // 2] * 4
        return self._op("Conv", x, kernel, bias, strides=[stride] * 2, pads=pads)
