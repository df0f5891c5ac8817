"""Lets a new camera start from the student of one that looks alike."""

from collections.abc import Sequence

from driftline.adaptation.examples import FrameExample
from driftline.adaptation.lighting import lighting_distances, lighting_of
from driftline.domain.arrays import Floats
from driftline.execution.dispatcher import Steps
from driftline.inference.student import Weights
from driftline.learning.student_rounds import try_out

_TRIED = 4
_WORTH_BORROWING = 0.5
"""The agreement that a stranger needs here. Below it, learning from nothing may well be quicker."""


def best_lender(
    lenders: Sequence[tuple[Floats, Weights]], examples: Sequence[FrameExample]
) -> Steps[Weights | None]:
    """Of those with the nearest looks, the one that does best on a new camera's first labels."""
    lighting = lighting_of(examples[0].pixels()[0])
    nearest = sorted(
        lenders, key=lambda lender: float(lighting_distances(lighting, lender[0]).min())
    )
    best = None
    to_beat = _WORTH_BORROWING
    for _, weights in nearest[:_TRIED]:
        tally, _ = yield from try_out(weights, examples)
        if tally.count and tally.value >= to_beat:
            best = weights
            to_beat = tally.value
    return best
