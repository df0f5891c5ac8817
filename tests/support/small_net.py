"""A network that needs only torch, for the tests that run on a bare GPU machine too."""

import numpy as np
import torch
from torch import nn


class SmallNet(nn.Module):
    """Two inputs, one of them bytes, and two outputs."""

    def __init__(self, seed=0, width=8):
        super().__init__()
        torch.manual_seed(seed)
        self.body = nn.Sequential(
            nn.Conv2d(3, width, 3, padding=1),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1),
        )
        self.body[1].running_mean.normal_()

    def forward(self, pictures, offsets):
        maps = self.body(pictures.float() / 255 + offsets)
        return maps, maps.mean((2, 3))

    def answer(self, *inputs):
        with torch.no_grad():
            return [output.numpy() for output in self.eval()(*map(torch.tensor, inputs))]


def small_inputs(batch=1, side=16, seed=0):
    rng = np.random.default_rng(seed)
    shape = (batch, 3, side, side)
    return [rng.integers(256, size=shape, dtype=np.uint8), rng.random(shape, np.float32)]
