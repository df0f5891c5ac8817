"""Lets a new camera start from the student of one that looks alike."""

from collections.abc import Sequence
from typing import NamedTuple

from driftline.adaptation.examples import FrameExample
from driftline.adaptation.lighting import lighting_distances, lighting_of
from driftline.domain.arrays import Floats
from driftline.domain.pipeline import DetectStage
from driftline.execution.dispatcher import Steps
from driftline.inference.student import Weights
from driftline.learning.student_rounds import try_out

_TRIED = 4
"""Students that are tried, each on every frame, which must not hold up the first round for long."""
_WORTH_BORROWING = 0.5
"""The agreement that a stranger needs here. Below it, learning from nothing may well be quicker."""


class Lender(NamedTuple):
    """A serving student."""

    shape: object
    """What it finds."""
    lightings: Floats
    weights: Weights


def best_lender(
    lenders: Sequence[Lender], frames: Sequence[FrameExample], stage: DetectStage
) -> Steps[Weights | None]:
    """Of those with the nearest lighting, the one that does best on a new camera's first labels."""
    lighting = lighting_of(frames[0].pixels()[0])
    nearest = sorted(lenders, key=lambda x: float(lighting_distances(lighting, x.lightings).min()))
    best = None
    to_beat = _WORTH_BORROWING
    for lender in nearest[:_TRIED]:
        tally, _ = yield from try_out(lender.weights, frames, stage)
        if tally.count and tally.value >= to_beat:
            best = lender.weights
            to_beat = tally.value
    return best
