"""An optimiser that gets the most out of a few hundred steps.

Muon (Jordan et al., 2024) orthogonalises each convolution's update, so that no direction of it
learns more slowly than the others. Everything else is left to AdamW.
"""

from collections.abc import Sequence

import torch

_MATRIX_RATE = 0.02
_OTHER_RATE = 0.004
_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.01
"""All for one step. Higher rates shake up what was learned, and lower ones need more steps."""


class Muon:
    def __init__(self, matrices: Sequence[torch.Tensor], others: Sequence[torch.Tensor]) -> None:
        self._matrices = matrices
        self._momenta = [torch.zeros_like(matrix) for matrix in matrices]
        self._adam = torch.optim.AdamW(
            others, _OTHER_RATE, betas=(0.9, 0.99), weight_decay=_WEIGHT_DECAY, fused=True
        )
        # It would make these in its first step, and be left with half if memory ran out there.
        for each in others:
            self._adam.state[each] = {
                "step": torch.zeros(()),
                "exp_avg": torch.zeros_like(each),
                "exp_avg_sq": torch.zeros_like(each),
            }

    def state(self) -> list[torch.Tensor]:
        """All that it carries from step to step, which must be where the weights are."""
        adam = [value for each in self._adam.state.values() for value in each.values()]
        return [*self._momenta, *adam]

    def step(self, pace: float) -> None:
        """Apply the gradients at `pace` times the full learning rate, and clear them."""
        self._adam.param_groups[0]["lr"] = _OTHER_RATE * pace
        self._adam.step()
        self._adam.zero_grad()
        rate = _MATRIX_RATE * pace
        with torch.no_grad():
            for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
                assert matrix.grad is not None
                momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
                ahead = matrix.grad.lerp(momentum, _MOMENTUM).reshape(len(matrix), -1)
                matrix.mul_(1 - rate * _WEIGHT_DECAY)
                matrix.add_(_orthogonalise(ahead).view(matrix.shape), alpha=-rate)
                matrix.grad = None


def _orthogonalise(update: torch.Tensor) -> torch.Tensor:
    """Four Newton–Schulz iterations, which bring every singular value near to 1."""
    update = update / (update.norm() + 1e-7)
    for _ in range(4):
        gram = update @ update.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        update = torch.addmm(update, polynomial, update, beta=3.4445)
    return update


def load_optimiser() -> None:
    """torch's first optimiser imports for over a second, which would make frames late."""
    torch.optim.AdamW([torch.zeros(1, requires_grad=True)])
