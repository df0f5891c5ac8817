"""The student in 8-bit integers, written straight into an OpenVINO graph. Import it lazily."""

from typing import Any

import cv2
import numpy as np
import openvino as ov
import openvino.opset13 as ops

from driftline.domain.arrays import Floats
from driftline.inference.backends.int8 import integer_weights
from driftline.inference.backends.interface import Array, Runner
from driftline.inference.backends.open_vino import OpenVinoBackend
from driftline.inference.student import PEAKS, Weights

_EPSILON = 1e-5
_CELL = 4
"""The side of the first convolutions' kernels, and their stride."""


class Int8Student:
    """Called like any other runner of `StudentNet`. `weights` must hold its `PEAKS`."""

    def __init__(self, backend: OpenVinoBackend, weights: Weights, size: tuple[int, int]) -> None:
        # Read as 12 channels, four pixels in a row fill the integer kernels, with no copy.
        self._shape = (1, size[1], size[0] // _CELL, 3 * _CELL)
        graph = _Writer(weights).graph(self._shape)
        self._runner: Runner = backend.compile_graph(graph, by_item=True)

    def __call__(self, *inputs: Array) -> list[Array]:
        picture, background = (each[0] for each in inputs)
        change = cv2.addWeighted(picture, 0.5, background, -0.5, 128)
        return self._runner(picture.reshape(self._shape), change.reshape(self._shape))


class _Writer:
    def __init__(self, weights: Weights) -> None:
        self._weights = {name: value.numpy() for name, value in weights.items()}
        self._peaks = iter(self._weights[PEAKS].tolist())

    def graph(self, shape: tuple[int, ...]) -> Any:
        inputs = [ops.parameter(shape, np.uint8) for _ in range(2)]
        scale, bias = self._norm("stem.0")
        sums = []
        for given, name, gain, zero in zip(
            inputs, ("appearance", "change"), (1 / 64, 2 / 32), (110, 128), strict=True
        ):
            kernel = self._weights[f"{name}.weight"] * (scale * gain)[:, None, None, None]
            rows = kernel.transpose(0, 3, 1, 2).reshape(len(kernel), 3 * _CELL, _CELL, 1)
            integers, steps = integer_weights(rows)
            bias = bias - zero * (integers * steps).sum(axis=(1, 2, 3))
            x = _bytes(ops.transpose(ops.convert(given, "f32"), np.array([0, 3, 1, 2])), 255)
            sums.append(_convolve(x, integers, steps, (_CELL, 1)))
        x = self._rounded(ops.relu(ops.add(_biased(sums[0], bias), sums[1])))

        fine = self._rounded(self._block(x, "stem.2", stride=2))
        fine = self._rounded(ops.add(self._block(fine, "fine"), fine))
        coarse = self._rounded(self._block(fine, "down", stride=2))
        coarse = self._rounded(ops.add(self._block(coarse, "near"), coarse))
        coarse = self._rounded(ops.add(self._block(coarse, "far", dilation=2), coarse))
        up = ops.interpolate(
            self._rounded(self._block(coarse, "up.0")),
            np.array([2, 2], np.float32),
            "nearest",
            "scales",
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
            axes=np.array([2, 3]),
        )
        x = self._rounded(self._block(self._rounded(ops.add(fine, up)), "mix"))
        maps = _convolve(x, *integer_weights(self._weights["head.weight"]), (1, 1))
        return ov.Model([_biased(maps, self._weights["head.bias"])], inputs)

    def _block(self, x: Any, name: str, *, stride: int = 1, dilation: int = 1) -> Any:
        scale, bias = self._norm(f"{name}.1")
        kernel = self._weights[f"{name}.0.weight"] * scale[:, None, None, None]
        pad = kernel.shape[-1] // 2 * dilation
        x = _convolve(x, *integer_weights(kernel), (stride, stride), pad, dilation)
        return ops.relu(_biased(x, bias))

    def _norm(self, name: str) -> tuple[Floats, Floats]:
        weights = self._weights
        scale = weights[f"{name}.weight"] / np.sqrt(weights[f"{name}.running_var"] + _EPSILON)
        return scale, weights[f"{name}.bias"] - weights[f"{name}.running_mean"] * scale

    def _rounded(self, x: Any) -> Any:
        """The peaks are in the order of the calls."""
        return _bytes(x, max(next(self._peaks), 1e-3))


def _bytes(x: Any, highest: float) -> Any:
    limits = np.float32(0), np.float32(highest)
    return ops.fake_quantize(x, *limits, *limits, 256)


def _convolve(
    x: Any, integers: Array, steps: Array, strides: tuple[int, int], pad: int = 0, dilation: int = 1
) -> Any:
    kernel = ops.multiply(ops.convert(ops.constant(integers), "f32"), ops.constant(steps))
    return ops.convolution(x, kernel, strides, [pad] * 2, [pad] * 2, [dilation] * 2)


def _biased(x: Any, bias: Floats) -> Any:
    return ops.add(x, ops.constant(bias.astype(np.float32).reshape(1, -1, 1, 1)))
