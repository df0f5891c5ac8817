"""Shares the slack between the stages that need it, and fits a round of training to a share."""

from dataclasses import dataclass

from driftline.adaptation.progress import Progress

_ROUND_S = 4.0
_STEPS = (40, 120)
"""A round is short, so that its gains serve soon, but long enough to be worth judging."""
_MOST_STEPS_A_FRAME = 15
"""With more, a few frames are learned by heart."""
_MOST_FRAMES = 96
"""Frames in a round, each of which is held decoded meanwhile."""
_PATCHES_A_FRAME = 8
_BATCH = 8
"""A frame counts as seen once when this many patches are cut from it. A step takes as many."""


@dataclass(frozen=True, slots=True)
class RoundSize:
    frames: int
    batch: int
    epochs: float

    @property
    def steps(self) -> int:
        return round(self.frames * _PATCHES_A_FRAME * self.epochs / self.batch)


def weight(progress: Progress, *, has_model: bool, by_impact: bool) -> float:
    """A stage's claim on the slack. Without `by_impact`, all that are retraining share equally."""
    if not has_model:
        return 0.5
    if by_impact and progress.impact is not None:
        return 0.5 + 2 * progress.impact
    return 0.15 if progress.learning else 0.05


def fit_round(frames: int, cores: float, patch_cost_s: float, gap_s: float) -> RoundSize:
    """The round that `cores` of slack can finish in a few seconds, so that gains serve soon.

    `gap_s` is the longest that a step may take.
    """
    batch = _BATCH
    while batch > 2 and batch * patch_cost_s > gap_s:
        batch //= 2
    affordable = cores * _ROUND_S / (patch_cost_s * _BATCH)
    full_steps = min(max(min(affordable, _MOST_STEPS_A_FRAME * frames), _STEPS[0]), _STEPS[1])
    frames = min(frames, _MOST_FRAMES, int(full_steps))
    return RoundSize(frames, batch, full_steps * _BATCH / (frames * _PATCHES_A_FRAME))
