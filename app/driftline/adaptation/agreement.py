"""Scores a model's answers against labels."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from driftline.adaptation.labels import Labels
from driftline.domain.arrays import Mask
from driftline.domain.boxes import SAME_OBJECT_IOU, iou, match
from driftline.domain.detections import Detections
from driftline.domain.scores import Measure, Score

_MIN_SIDE = 6
"""In the student's pixels. Anything smaller is too small for it to be held to."""
_BALANCE_FLOOR = 0.1  # Of all labels, added to each class's count so that a lone one cannot decide.


@dataclass(frozen=True, slots=True)
class Tally:
    """A missed object and a false one are each half wrong, which makes `value` the F1 score."""

    right: float = 0.0
    wrong: float = 0.0
    labels: int = 0
    """The labelled objects behind it. `count` is less where objects were missed."""

    def __repr__(self) -> str:
        return f"{self.value:.2f} of {self.count:.0f}"

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.right + other.right, self.wrong + other.wrong, self.labels + other.labels)

    @property
    def count(self) -> float:
        return self.right + self.wrong

    @property
    def value(self) -> float:
        """With nothing to get wrong, a model is right."""
        return self.right / self.count if self.count else 1.0

    def score(self, measure: Measure = Measure.AGREEMENT) -> Score:
        return Score(self.value, round(self.count), measure)


def total(tallies: Iterable[Tally]) -> Tally:
    return sum(tallies, Tally())


def counted(labels: Labels) -> Mask:
    """The objects that a detector is held to."""
    boxes = labels.found.boxes
    return np.asarray(labels.sure & ((boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= _MIN_SIDE))


def tally_boxes(found: Detections, labels: Labels, left_out: Collection[int] = ()) -> Tally:
    """Objects on the tracks `left_out` count as doubtful ones do."""
    found = found[labels.covers(found.boxes)]
    truth = labels.found
    due = counted(labels) & np.array([t not in left_out for t in truth.tracks.tolist()], bool)
    ours, theirs = match(found.boxes, truth.boxes[due])
    ours = ours[found.labels[ours] == truth.labels[due][theirs]]
    extra = np.delete(found.boxes, ours, axis=0)
    false = np.count_nonzero(iou(extra, truth.boxes[~due]).max(axis=1, initial=0) < SAME_OBJECT_IOU)
    return Tally(len(ours), float(np.count_nonzero(due) - len(ours) + false) / 2, int(due.sum()))


def tally_classes(
    answers: Iterable[str], labels: Iterable[str], *, balanced: bool = False
) -> Tally:
    """With `balanced`, rare classes weigh more, so that giving one up does not pay."""
    pairs = list(zip(answers, labels, strict=True))
    if not pairs:
        return Tally()
    right = np.array([answer == label for answer, label in pairs])
    weights = np.ones(len(pairs))
    if balanced:
        _, index, counts = np.unique([p[1] for p in pairs], return_inverse=True, return_counts=True)
        weights = 1 / (counts[index] + _BALANCE_FLOOR * len(pairs))
    share = float(np.average(right, weights=weights))
    return Tally(share * len(pairs), (1 - share) * len(pairs), len(pairs))
