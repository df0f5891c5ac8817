"""Fine-tunes a trunk's last block for one camera, one short step at a time.

The block's own weights stay frozen, and each of its layers learns a low-rank correction (LoRA, Hu
et al., 2021). That spares the weight gradients and the optimiser's pass over them, which together
cost more than a whole step may, and a version is a small file.
"""

import math
from collections.abc import Generator

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import nn
from torch.nn import functional

from driftline.domain.arrays import Floats, Image, Ints
from driftline.domain.errors import ModelError
from driftline.inference.backends.pytorch import TorchRunner, as_tensor
from driftline.inference.trunks.trunk import Trunk

_BATCH = 8
_FRONT_BATCH = 4
_SERVING_BATCH = 32
"""In crops. Those for training are small, so that a step fits between frames."""
_RANK = 8
_RATE = 2e-3
_LOGIT_SCALE = 8.0
_SMOOTHING = 0.1
"""Features of unit length need their logits scaled up. Labels are smoothed, as some are wrong."""


class _Corrected(nn.Module):
    """A frozen layer, plus a narrow one beside it that starts at zero."""

    def __init__(self, layer: nn.Conv2d | nn.Linear) -> None:
        super().__init__()
        self.layer = layer
        down: nn.Conv2d | nn.Linear
        up: nn.Conv2d | nn.Linear
        if isinstance(layer, nn.Linear):
            down = nn.Linear(layer.in_features, _RANK, bias=False)
            up = nn.Linear(_RANK, layer.out_features, bias=False)
        else:
            layout = (layer.kernel_size, layer.stride, layer.padding, layer.dilation)
            down = nn.Conv2d(layer.in_channels, _RANK, *layout, bias=False)  # type: ignore[arg-type]
            up = nn.Conv2d(_RANK, layer.out_channels, 1, bias=False)
        seeded = torch.Generator().manual_seed(down.weight.numel())
        nn.init.kaiming_uniform_(down.weight, math.sqrt(5), generator=seeded)
        nn.init.zeros_(up.weight)
        self.correction = nn.Sequential(down, up)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        corrected: torch.Tensor = self.layer(x) + self.correction(x)
        return corrected


def _split(trunk: Trunk) -> tuple[nn.Module, nn.Module, dict[str, nn.Parameter]]:
    """The front, the block with its corrections, and those corrections' parameters."""
    front, block = trunk.split()
    block.requires_grad_(False)
    for parent in list(block.modules()):
        for name, layer in list(parent.named_children()):
            # Subclasses pad or standardise in their own ways, which a plain twin would not match.
            if type(layer) in (nn.Conv2d, nn.Linear) and getattr(layer, "groups", 1) == 1:
                assert isinstance(layer, nn.Conv2d | nn.Linear)
                setattr(parent, name, _Corrected(layer))
    learned = {name: value for name, value in block.named_parameters() if value.requires_grad}
    if not learned:
        raise ModelError("This backbone's last block cannot be fine-tuned. Use another timm model.")
    block.to(memory_format=torch.channels_last)
    return front, block, learned


def _restore(learned: dict[str, nn.Parameter], data: bytes) -> None:
    try:
        saved = safetensors.torch.load(data)
    except SafetensorError as error:
        raise ModelError("This fine-tuned block is damaged. Use an earlier version.") from error
    if {n: v.shape for n, v in saved.items()} != {n: v.shape for n, v in learned.items()}:
        raise ModelError("This block was fine-tuned on another backbone. Train it again.")
    with torch.no_grad():
        for name, value in learned.items():
            value.copy_(saved[name])


class BlockTrainer:
    """`parent` is an earlier `snapshot`, whatever its classes were. For one thread at a time.

    The first trainer or `TunedBlock` of a trunk imports timm, so make it off the serving path.
    """

    def __init__(self, trunk: Trunk, parent: bytes | None, classes: int, seed: int = 0) -> None:
        front, self._block, self._learned = _split(trunk)
        if parent is not None:
            _restore(self._learned, parent)
        self._front = TorchRunner(front)
        self._rng = np.random.default_rng(seed)
        # It only gives the block a gradient. What serves is a ridge head, fitted afterwards.
        self._head = nn.Parameter(torch.zeros(classes, trunk.dims[-1]))
        self._optimiser = torch.optim.Adam([*self._learned.values(), self._head], fused=True)

    def steps(
        self, crops: Image, class_indices: Ints, weights: Floats, epochs: int
    ) -> Generator[None, None, None]:
        """Trains as it is iterated, and yields wherever it may be put aside for a frame.

        Crops are drawn by their `weights`, with each class as likely as any other.
        """
        if not len(crops) == len(class_indices) == len(weights) or not weights.sum() > 0:
            raise ValueError("training needs crops, each with a class and a weight")
        if not 0 <= class_indices.min() <= class_indices.max() < len(self._head):
            raise ValueError(f"this trainer has classes 0 to {len(self._head) - 1}")
        parts = []
        for start in range(0, len(crops), _FRONT_BATCH):
            parts += self._front(crops[start : start + _FRONT_BATCH])
            yield
        maps = np.concatenate(parts)
        odds = weights / np.maximum(np.bincount(class_indices, weights), 1e-9)[class_indices]
        steps = epochs * math.ceil(len(crops) / _BATCH)
        batches = self._rng.choice(len(crops), (steps, _BATCH), p=odds / odds.sum())
        for step, rows in enumerate(batches):
            loss = self._loss(maps[rows], class_indices[rows])
            yield
            loss.backward()  # type: ignore[no-untyped-call]
            self._optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
            self._optimiser.step()
            self._optimiser.zero_grad()
            yield

    def snapshot(self) -> bytes:
        """The corrections, in safetensors format."""
        return safetensors.torch.save(
            {name: value.detach().contiguous() for name, value in self._learned.items()}
        )

    def _loss(self, maps: Floats, class_indices: Ints) -> torch.Tensor:
        # Features of unit length let one learning rate do for every backbone.
        features = functional.normalize(self._block(as_tensor(maps)))
        logits = _LOGIT_SCALE * features @ self._head.T
        wanted = as_tensor(class_indices).long()
        return functional.cross_entropy(logits, wanted, label_smoothing=_SMOOTHING)


class TunedBlock:
    """A trunk's last exit, as one camera has fine-tuned it. Safe on any thread."""

    def __init__(self, network: nn.Module, dim: int) -> None:
        self._runner = TorchRunner(network)
        self.dim = dim

    @classmethod
    def load(cls, trunk: Trunk, data: bytes) -> "TunedBlock":
        front, block, learned = _split(trunk)
        _restore(learned, data)
        return cls(nn.Sequential(front, block), trunk.dims[-1])

    def features(self, crops: Image) -> Floats:
        """N × `dim`, for N × size × size × 3 `crops`."""
        starts = range(0, len(crops), _SERVING_BATCH)
        parts = [self._runner(crops[n : n + _SERVING_BATCH])[0] for n in starts]
        return np.concatenate([np.zeros((0, self.dim), np.float32), *parts])
