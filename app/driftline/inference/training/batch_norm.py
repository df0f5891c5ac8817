"""Batch normalisation that is safe to train on a part of a GPU.

With channels last, torch trains it with cuDNN's persistent kernels. Their blocks wait for each
other, so they stall unless all fit on the multiprocessors at once (PyTorch's issue 80259), and a
partition has only some of those. torch's own kernels never wait, and are what the CPU runs anyway.
"""

import torch
from torch import Tensor, nn


class _NativeBatchNorm(nn.BatchNorm2d):
    def forward(self, maps: Tensor) -> Tensor:
        assert self.momentum is not None and self.num_batches_tracked is not None
        self.num_batches_tracked.add_(int(self.training))
        learned = self.weight, self.bias, self.running_mean, self.running_var
        return torch.native_batch_norm(maps, *learned, self.training, self.momentum, self.eps)[0]


def use_native_batch_norm(net: nn.Module) -> None:
    """Replaces those of a new net. The switch for cuDNN would reach every thread's models."""
    for name, layer in list(net.named_modules()):
        if isinstance(layer, nn.BatchNorm2d):
            net.set_submodule(name, _NativeBatchNorm(layer.num_features))
