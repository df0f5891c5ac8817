"""Trains a copy of a camera's student, one short step at a time."""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch.nn import functional

from driftline.inference.student import MAX_LOG_CELLS, STRIDE, StudentNet, Weights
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

    The learning rate falls with it, so a settled model is refined and not shaken up.
    """

    def __init__(self, labels: int, parent: Weights | None, experience: int = 0) -> None:
        self._net = StudentNet(labels)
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
        self._experience = experience
        self._steps = 0

    def step(self, batch: Batch) -> None:
        maps = self._net(torch.from_numpy(batch.pictures), torch.from_numpy(batch.backgrounds))
        _loss(maps, batch).backward()  # type: ignore[no-untyped-call]
        self._steps += 1
        total = self._experience + self._steps
        pace = max((1 + total / _SLOWING_STEPS) ** -0.75, _SLOWEST_PACE)
        self._optimiser.step(pace * min(self._steps / _WARM_UP_STEPS, 1))
        with torch.no_grad():
            torch._foreach_lerp_(self._averaged, self._live, max(_AVERAGING, 5 / (total + 4)))

    def snapshot(self) -> Weights:
        return {name: value.clone() for name, value in self._average.state_dict().items()}


def _floats(net: StudentNet) -> list[torch.Tensor]:
    return [value for value in net.state_dict().values() if value.is_floating_point()]


def _loss(maps: torch.Tensor, batch: Batch) -> torch.Tensor:
    """Quality focal loss (Li et al., 2020) on the heat maps, and GIoU loss on the boxes."""
    heat = torch.from_numpy(batch.heat)
    weights = torch.from_numpy(batch.box_weights)
    logits = maps[:, :-4]
    errors = functional.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    errors = errors * (logits.sigmoid() - heat).square() * torch.from_numpy(batch.care)[:, None]

    patch, row, column = torch.nonzero(weights, as_tuple=True)
    geometry = maps[patch, -4:, row, column]
    centres = (torch.stack([column, row], dim=1) + 0.5 + geometry[:, :2] * 2) * STRIDE
    halves = geometry[:, 2:].clamp(max=MAX_LOG_CELLS).exp() * (STRIDE / 2)
    low, high = centres - halves, centres + halves
    true_low, true_high = torch.from_numpy(batch.boxes)[patch, row, column].chunk(2, dim=1)
    shared = _area((torch.minimum(high, true_high) - torch.maximum(low, true_low)).clamp(min=0))
    union = _area(high - low) + _area(true_high - true_low) - shared + 1e-6
    hull = _area(torch.maximum(high, true_high) - torch.minimum(low, true_low)) + 1e-6
    box_errors = (2 - shared / union - union / hull) * weights[patch, row, column]
    return (errors.sum() + _BOX_LOSS_WEIGHT * box_errors.sum()) / weights.sum().clamp(min=4)


def _area(sides: torch.Tensor) -> torch.Tensor:
    return sides[:, 0] * sides[:, 1]
