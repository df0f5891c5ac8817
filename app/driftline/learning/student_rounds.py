"""The student's training and trials, in steps that fit between frames."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from driftline.adaptation.agreement import Tally, tally_boxes
from driftline.adaptation.examples import FrameExample, unpack
from driftline.adaptation.gate import Contest, Evidence
from driftline.adaptation.plan import RoundSize
from driftline.domain.pipeline import DetectStage
from driftline.execution.dispatcher import Steps
from driftline.inference.student import REPORT_SCORE, Weights
from driftline.inference.student_runner import UncompiledStudent
from driftline.inference.training.patches import PatchSampler
from driftline.inference.training.student_trainer import StudentTrainer


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    weights: Weights
    trained_until_s: float
    trained_tracks: frozenset[int]
    steps: int
    people_labels: int
    corrections: int
    """The progress of the training that corrections were owed, when its round began."""


def train(
    trainer: StudentTrainer, make_sampler: Callable[[], PatchSampler], setting: RoundSize
) -> Steps[Weights]:
    sampler = make_sampler()
    for _ in range(setting.steps):
        trainer.step(sampler.batch(setting.batch))
        yield
    return trainer.snapshot()


def try_out(
    weights: Weights | None,
    examples: Sequence[FrameExample],
    stage: DetectStage,
    left_out: Collection[int] = (),
) -> Steps[tuple[Tally, Tally]]:
    """A student's tally on all the labels, and on those that are off the tracks `left_out`."""
    everywhere = elsewhere = Tally()
    if weights is not None:
        student = UncompiledStudent(weights)
        for example in examples:
            found = student.detect(unpack(example.picture), unpack(example.background))
            found = found[found.scores >= REPORT_SCORE]
            if example.sample is None:
                found = found[~np.isin(found.labels, list(stage.untaught))]
            labels = example.as_taught or example.labels
            everywhere += tally_boxes(found, labels)
            elsewhere += tally_boxes(found, labels, left_out)
            yield
    return everywhere, elsewhere


def weigh(
    serving: Weights | None,
    candidate: Candidate,
    later: Sequence[FrameExample],
    trusted: Sequence[FrameExample],
    stage: DetectStage,
) -> Steps[Evidence]:
    theirs = yield from try_out(serving, later, stage, candidate.trained_tracks)
    ours = yield from try_out(candidate.weights, later, stage, candidate.trained_tracks)
    theirs_trusted, _ = yield from try_out(serving, trusted, stage)
    ours_trusted, _ = yield from try_out(candidate.weights, trusted, stage)
    later_contest, other_tracks = map(Contest, theirs, ours)
    return Evidence(later_contest, other_tracks, Contest(theirs_trusted, ours_trusted))
