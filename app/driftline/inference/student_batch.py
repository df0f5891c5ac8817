"""Students with different weights, as one pass whose number of kernels does not grow with them.

Each convolution is a batched matrix product, with a matrix of weights for each picture. Unlike a
grouped convolution, that needs no new plan from cuDNN for each number of students.
"""

import torch
from torch import Tensor
from torch.nn import functional

from driftline.inference.student import Weights

_EPSILON = 1e-5  # Batch normalisation's.
_BLOCKS = ("stem.2", "fine", "down", "near", "far", "up.0", "mix")
"""In the order that `maps_of` runs them."""


def packed(weights: Weights) -> Tensor:
    """One vector of each layer's kernel and then its bias, with normalisation folded in."""
    first = torch.cat([weights["appearance.weight"] / 64, weights["change.weight"] / 32], dim=1)
    parts = _folded(first, weights, "stem.0")
    for name in _BLOCKS:
        parts += _folded(weights[f"{name}.0.weight"], weights, f"{name}.1")
    parts += [weights["head.weight"], weights["head.bias"]]
    return torch.cat([part.reshape(-1) for part in parts])


def _folded(kernel: Tensor, weights: Weights, norm: str) -> list[Tensor]:
    scale = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + _EPSILON).sqrt()
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    return [kernel * scale[:, None, None, None], bias]


def maps_of(students: Tensor, labels: int, pictures: Tensor, backgrounds: Tensor) -> Tensor:
    """What `StudentNet` gives, where each picture has its own `packed` row of `students`."""
    layer = _Layers(students)
    picture = pictures.permute(0, 3, 1, 2).float()
    both = torch.cat([picture - 110, picture - backgrounds.permute(0, 3, 1, 2)], dim=1)
    cells = layer(both, 32, size=4, stride=4).relu_()
    stem = layer(cells, 48, stride=2).relu_()
    fine = stem + layer(stem, 48).relu_()
    down = layer(fine, 64, stride=2).relu_()
    near = down + layer(down, 64).relu_()
    far = near + layer(near, 64, dilation=2).relu_()
    up = functional.interpolate(layer(far, 48, size=1).relu_(), scale_factor=2.0)
    return layer(layer(fine + up, 48).relu_(), labels + 4, size=1)


class _Layers:
    """Each call is the next convolution."""

    def __init__(self, students: Tensor) -> None:
        self._rest = students

    def __call__(
        self, maps: Tensor, outputs: int, *, size: int = 3, stride: int = 1, dilation: int = 1
    ) -> Tensor:
        count, inputs, height, width = maps.shape
        kernels = self._take(outputs * inputs * size * size).view(count, outputs, -1)
        biases = self._take(outputs)[:, :, None]
        # As one picture of many channels, since `unfold` launches a kernel for each picture.
        joined = maps.reshape(1, count * inputs, height, width)
        padding = dilation if size == 3 else 0
        windows = functional.unfold(joined, size, dilation, padding, stride)
        sums = torch.baddbmm(biases, kernels, windows.view(count, inputs * size * size, -1))
        return sums.view(count, outputs, height // stride, width // stride)

    def _take(self, length: int) -> Tensor:
        taken = self._rest[:, :length]
        self._rest = self._rest[:, length:]
        return taken
