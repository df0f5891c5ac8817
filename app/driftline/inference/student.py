"""The small detector that each camera learns for itself.

It sees the picture and its difference from the camera's background, and marks the centres of
objects on a grid, each with a box (after CenterNet, Zhou et al., 2019).
"""

import math
from collections.abc import Mapping
from functools import cache
from typing import TypeAlias

import cv2
import numpy as np
import torch
from torch import nn

from driftline.domain.arrays import Floats, Ints
from driftline.domain.boxes import SAME_BOX_IOU
from driftline.domain.detections import Detections

Weights: TypeAlias = Mapping[str, torch.Tensor]
Size: TypeAlias = tuple[int, int]

PEAKS = "peaks"
"""The largest value of each of `StudentNet.activations`, for int8. All 0 means unknown."""
OBJECTS = "objects"
"""Beside the weights in a file, the names of its labels."""
ACTIVATIONS = 9

STRIDE = 8  # Pixels to a cell of its maps.
MAX_LOG_CELLS = 4.5  # Caps a box's side, so that an untrained net's cannot overflow.
REPORT_SCORE = 0.4
CONTINUE_SCORE = 0.3
"""The first starts a track. The second only continues one, where a false box is less likely."""

_CONTINUE_LOGIT = math.log(CONTINUE_SCORE / (1 - CONTINUE_SCORE))
_SQUARE = np.ones((3, 3), np.uint8)
_INPUT_PIXELS = 105_000  # More finds smaller objects, and costs more on every frame.
_MAX_ASPECT = 6.0
_MAX_OBJECTS = 200  # Bounds a frame's cost when a net sees objects everywhere.


def input_size(width: int, height: int) -> tuple[int, int]:
    """The size that a frame is scaled to: its own shape, at the same cost for every camera."""
    aspect = min(max(width / height, 1 / _MAX_ASPECT), _MAX_ASPECT)
    across = math.sqrt(_INPUT_PIXELS * aspect)
    return round(across / 16) * 16, round(across / aspect / 16) * 16


def _block(
    inputs: int, outputs: int, *, size: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    convolution = nn.Conv2d(
        inputs, outputs, size, stride, size // 2 * dilation, dilation, bias=False
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class StudentNet(nn.Module):
    """Takes pictures and backgrounds as N × H × W × 3 bytes, with sides that 16 divides.

    Gives N × (labels + 4) × H/8 × W/8: a logit for each label, then the box's offset from the
    cell's centre in pairs of cells, then the logarithm of its width and height in cells.
    """

    def __init__(self, labels: int) -> None:
        super().__init__()
        # Going straight to a quarter of the size skips the layers that cost most to train.
        self.appearance = nn.Conv2d(3, 32, 4, 4, bias=False)
        self.change = nn.Conv2d(3, 32, 4, 4, bias=False)
        self.stem = nn.Sequential(nn.BatchNorm2d(32), nn.ReLU(), _block(32, 48, stride=2))
        self.fine = _block(48, 48)
        self.down = _block(48, 64, stride=2)
        self.near = _block(64, 64)
        self.far = _block(64, 64, dilation=2)
        self.up = nn.Sequential(_block(64, 48, size=1), nn.Upsample(scale_factor=2.0))
        self.mix = _block(48, 48)
        self.head = nn.Conv2d(48, labels + 4, 1)
        self.register_buffer(PEAKS, torch.zeros(ACTIVATIONS))
        # Its own generator, since other threads draw from torch's.
        seeded = torch.Generator().manual_seed(0)
        for layer in (each for each in self.modules() if isinstance(each, nn.Conv2d)):
            nn.init.kaiming_uniform_(layer.weight, math.sqrt(5), generator=seeded)
        assert self.head.bias is not None
        with torch.no_grad():
            self.head.weight.mul_(0.1)
            self.head.bias.copy_(torch.tensor([-3.0] * labels + [0.0, 0.0, 1.0, 1.0]))

    def forward(self, picture: torch.Tensor, background: torch.Tensor) -> torch.Tensor:
        maps: torch.Tensor = self.head(self.activations(picture, background)[-1])
        return maps

    def activations(self, picture: torch.Tensor, background: torch.Tensor) -> list[torch.Tensor]:
        """All that passes between its layers, in order."""
        picture = picture.permute(0, 3, 1, 2).float()
        change = (picture - background.permute(0, 3, 1, 2).float()) * (1 / 32)
        cells = self.appearance((picture - 110) * (1 / 64)) + self.change(change)
        cells = self.stem[1](self.stem[0](cells))
        stem = self.stem[2](cells)
        fine = stem + self.fine(stem)
        down = self.down(fine)
        near = down + self.near(down)
        far = near + self.far(near)
        up = self.up(far)
        both = fine + up
        return [cells, stem, fine, down, near, far, up, both, self.mix(both)]


def label_count(weights: Weights) -> int:
    return len(weights["head.bias"]) - 4


def net_from(weights: Weights) -> StudentNet:
    net = StudentNet(label_count(weights))
    net.load_state_dict(weights)
    return net.to(memory_format=torch.channels_last).eval()


def decode(maps: Floats) -> Detections:
    """The objects, down to `CONTINUE_SCORE`, in one image's maps, in the student's pixels."""
    best = maps[0] if len(maps) == 5 else maps[:-4].max(axis=0)
    height, width = best.shape
    peaks = np.flatnonzero(best >= np.maximum(cv2.dilate(best, _SQUARE), _CONTINUE_LOGIT))
    if not len(peaks):
        return Detections.empty()
    peaks = peaks[np.argsort(-best.take(peaks))[:_MAX_OBJECTS]]

    # Every cell near a centre was trained to give the same box, so their mean is steadier.
    cells = _neighbours(width, height).take(peaks, axis=0)
    heat = 0.5 + 0.5 * np.tanh(best.take(cells) / 2)  # A sigmoid that cannot overflow.
    votes = heat * heat * heat
    near = maps[-4:].reshape(4, -1).take(cells, axis=1)
    near[:2] += _half_places(width, height).take(cells, axis=1)
    np.exp(np.minimum(near[2:], MAX_LOG_CELLS), out=near[2:])
    means = (near * votes).sum(axis=2) / votes.sum(axis=1)

    kept = []
    boxes = []
    for index, (half_x, half_y, across, down) in enumerate(means.T.tolist()):
        x, y = 2 * half_x, 2 * half_y
        x1, y1 = max(x + 0.5 - across / 2, 0) * STRIDE, max(y + 0.5 - down / 2, 0) * STRIDE
        x2 = min(x + 0.5 + across / 2, width) * STRIDE
        y2 = min(y + 0.5 + down / 2, height) * STRIDE
        if x2 - x1 >= 1 and y2 - y1 >= 1:
            kept.append(index)
            boxes.append((x1, y1, x2 - x1, y2 - y1))
    scores = heat[:, _SQUARE.size // 2].take(kept)
    alive = np.asarray(cv2.dnn.NMSBoxes(boxes, scores.tolist(), 0, SAME_BOX_IOU)).tolist()
    corners = [(x, y, x + w, y + h) for x, y, w, h in (boxes[row] for row in alive)]
    centres = peaks.take([kept[row] for row in alive])
    return Detections.untracked(
        np.array(corners, np.float32).reshape(-1, 4),
        scores.take(alive),
        maps[:-4].reshape(len(maps) - 4, -1).take(centres, axis=1).argmax(axis=0),
    )


@cache
def _half_places(width: int, height: int) -> Floats:
    """Each cell's column and row, in the pairs of cells that offsets are given in."""
    return np.indices((height, width), np.float32)[::-1].reshape(2, -1) / 2


@cache
def _neighbours(width: int, height: int) -> Ints:
    """For each cell, the nine around it. At an edge the nearest stand in for those beyond."""
    numbers = np.pad(np.arange(width * height).reshape(height, width), 1, mode="edge")
    return np.lib.stride_tricks.sliding_window_view(numbers, _SQUARE.shape).reshape(
        -1, _SQUARE.size
    )
