"""Trains a copy of a camera's student, one short step at a time."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from driftline.inference.cuda.device import Device
from driftline.inference.cuda.movable import MovableState
from driftline.inference.student import MAX_LOG_CELLS, STRIDE, StudentNet, Weights
from driftline.inference.training.batch_norm import use_native_batch_norm
from driftline.inference.training.muon import Muon
from driftline.inference.training.patches import Batch

_BOX_LOSS_WEIGHT = 2.0  # Against the heat maps' 1.
_WARM_UP_STEPS = 10  # A new optimiser has no momentum, so its first steps are noisy.
_SLOWING_STEPS = 500
_SLOWEST_PACE = 0.25
"""The pace falls with experience, but never so far that the model could not follow a change."""
_AVERAGING = 0.025  # A step's share in the served average, which so spans about 40 steps.


def mean_weights(models: Sequence[Weights]) -> Weights:
    """The parameter average of copies of one parent."""
    return {
        name: torch.stack([model[name] for model in models]).mean(0)
        if value.is_floating_point()
        else value
        for name, value in models[0].items()
    }


class StudentTrainer:
    """`experience` is the number of steps that `parent` has had in this condition.

    The learning rate falls with it, so a settled model is refined and not shaken up. Each
    step runs on the GPU whose partition it is called in, and on the CPU outside any.
    """

    def __init__(self, labels: int, parent: Weights | None, experience: int = 0) -> None:
        self._net = StudentNet(labels)
        use_native_batch_norm(self._net)
        if parent is not None:
            self._net.load_state_dict(parent)
        self._net.to(memory_format=torch.channels_last)
        # The running average of the weights is what serves: it is far steadier than the last step.
        self._average = deepcopy(self._net).eval()
        parameters = list(self._net.parameters())
        is_matrix = [p.ndim == 4 and p is not self._net.head.weight for p in parameters]
        self._optimiser = Muon(
            [p for p, matrix in zip(parameters, is_matrix, strict=True) if matrix],
            [p for p, matrix in zip(parameters, is_matrix, strict=True) if not matrix],
        )
        self._live = _floats(self._net)
        self._averaged = _floats(self._average)
        self._state = MovableState(
            [*_tensors(self._net), *_tensors(self._average), *self._optimiser.state()]
        )
        self._experience = experience
        self._steps = 0

    def step(self, batch: Batch) -> float:
        """Returns the batch's loss before the step."""
        self._steps += 1
        return float(self._state.run(partial(self._step, batch)))

    def snapshot(self) -> Weights:
        weights = self._average.state_dict()
        return {name: value.to("cpu", copy=True) for name, value in weights.items()}

    def _step(self, batch: Batch, device: Device) -> torch.Tensor:
        maps = self._net(device.put(batch.pictures), device.put(batch.backgrounds))
        loss = _loss(maps, batch, device)
        loss.backward()  # type: ignore[no-untyped-call]
        total = self._experience + self._steps
        pace = max((1 + total / _SLOWING_STEPS) ** -0.75, _SLOWEST_PACE)
        self._optimiser.step(pace * min(self._steps / _WARM_UP_STEPS, 1))
        with torch.no_grad():
            torch._foreach_lerp_(self._averaged, self._live, max(_AVERAGING, 5 / (total + 4)))
        return loss.detach()


def _tensors(net: StudentNet) -> list[torch.Tensor]:
    return list(net.state_dict(keep_vars=True).values())


def _floats(net: StudentNet) -> list[torch.Tensor]:
    return [value for value in _tensors(net) if value.is_floating_point()]


def _loss(maps: torch.Tensor, batch: Batch, device: Device) -> torch.Tensor:
    """Quality focal loss (Li et al., 2020) on the heat maps, and GIoU loss on the boxes."""
    heat = device.put(batch.heat)
    weights = device.put(batch.box_weights)
    logits = maps[:, :-4]
    errors = functional.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    errors = errors * (logits.sigmoid() - heat).square() * device.put(batch.care)[:, None]

    # Found on the host, which would otherwise have to wait for the device to learn how many.
    patch, row, column = device.put(np.stack(np.nonzero(batch.box_weights)))
    geometry = maps[patch, -4:, row, column]
    centres = (torch.stack([column, row], dim=1) + 0.5 + geometry[:, :2] * 2) * STRIDE
    halves = geometry[:, 2:].clamp(max=MAX_LOG_CELLS).exp() * (STRIDE / 2)
    low, high = centres - halves, centres + halves
    true_low, true_high = device.put(batch.boxes)[patch, row, column].chunk(2, dim=1)
    shared = _area((torch.minimum(high, true_high) - torch.maximum(low, true_low)).clamp(min=0))
    union = _area(high - low) + _area(true_high - true_low) - shared + 1e-6
    hull = _area(torch.maximum(high, true_high) - torch.minimum(low, true_low)) + 1e-6
    box_errors = (2 - shared / union - union / hull) * weights[patch, row, column]
    return (errors.sum() + _BOX_LOSS_WEIGHT * box_errors.sum()) / weights.sum().clamp(min=4)


def _area(sides: torch.Tensor) -> torch.Tensor:
    return sides[:, 0] * sides[:, 1]
