"""An optimiser that gets the most out of a few hundred steps.

Muon (Jordan et al., 2024) orthogonalises each convolution's update, so that no direction of it
learns more slowly than the others. Everything else is left to AdamW.
"""

from collections.abc import Sequence
from typing import cast

import torch
from torch.optim.adamw import adamw

_MATRIX_RATE = 0.02
_OTHER_RATE = 0.004
_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.01
"""All for one step. Higher rates shake up what was learned, and lower ones need more steps."""


class Muon:
    def __init__(self, matrices: Sequence[torch.Tensor], others: Sequence[torch.Tensor]) -> None:
        self._matrices = matrices
        self._momenta = [torch.zeros_like(matrix) for matrix in matrices]
        self._others = list(others)
        self._means = [torch.zeros_like(each) for each in others]
        self._mean_squares = [torch.zeros_like(each) for each in others]
        self._step_counts = [torch.zeros(()) for _ in others]

    def state(self) -> list[torch.Tensor]:
        """All that it carries from step to step, which must be where the weights are."""
        return [*self._momenta, *self._means, *self._mean_squares, *self._step_counts]

    def step(self, pace: float) -> None:
        """Apply the gradients at `pace` times the full learning rate, and clear them."""
        rate = _MATRIX_RATE * pace
        with torch.no_grad():
            self._step_others(_OTHER_RATE * pace)
            for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
                assert matrix.grad is not None
                momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
                ahead = matrix.grad.lerp(momentum, _MOMENTUM).reshape(len(matrix), -1)
                matrix.mul_(1 - rate * _WEIGHT_DECAY)
                matrix.add_(_orthogonalise(ahead).view(matrix.shape), alpha=-rate)
                matrix.grad = None

    def _step_others(self, rate: float) -> None:
        # The class `AdamW` would import torch's compiler, which takes seconds and is never used.
        adamw(
            self._others,
            [cast(torch.Tensor, each.grad) for each in self._others],
            self._means,
            self._mean_squares,
            [],
            self._step_counts,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.99,
            lr=rate,
            weight_decay=_WEIGHT_DECAY,
            eps=1e-8,
            maximize=False,
        )
        for each in self._others:
            each.grad = None


def _orthogonalise(update: torch.Tensor) -> torch.Tensor:
    """Four Newton–Schulz iterations, which bring every singular value near to 1."""
    update = update / (update.norm() + 1e-7)
    for _ in range(4):
        gram = update @ update.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        update = torch.addmm(update, polynomial, update, beta=3.4445)
    return update
