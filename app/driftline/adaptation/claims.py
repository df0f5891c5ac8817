"""Splits people's answers into claims that a model has right or wrong, and sums those up."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from driftline.domain.boxes import SAME_BOX_IOU, SAME_OBJECT_IOU, Box, iou
from driftline.domain.pipeline import UNKNOWN
from driftline.domain.proof import Comparison, Corrections, Mistake
from driftline.domain.samples import NOT_AN_OBJECT, MarkedBox, Reason, Sample, SampleKind
from driftline.domain.scores import paired_change

BADLY_BOXED = "badly boxed"


@dataclass(frozen=True, slots=True)
class Claim:
    sample: Sample = field(compare=False)
    box: Box
    said: str
    """A class, an object's label or `NOT_AN_OBJECT`."""
    shown: str | None
    """What was served there when the question was asked. None if that is not known."""
    mended: Box | None = None
    """The box that this one replaces."""
    sample_id: int = field(init=False)
    """Claims are keys, and a whole sample is slow to hash."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "sample_id", self.sample.id)


@dataclass(frozen=True, slots=True)
class Outcome:
    claim: Claim
    before: str | None
    now: str | None
    is_held_out: bool
    is_waiting: bool = False

    @property
    def was_right(self) -> bool:
        return self.before == self.claim.said

    @property
    def is_right(self) -> bool:
        return self.now == self.claim.said

    @property
    def is_correction(self) -> bool:
        return (self.claim.shown or self.before) != self.claim.said


def object_claims(sample: Sample, stage: str, labels: Collection[str]) -> list[Claim]:
    """What an answer says of the detect stage's objects. Naming a box's class says nothing."""
    question = sample.question
    answer = sample.answer
    if answer is None:
        return []
    rejected = [marked for index, marked in enumerate(question.boxes) if index in answer.wrong]
    objects = [(m.box, m.label, _nearest(m.box, rejected)) for m in answer.missed]
    mended = [old for _, _, old in objects]
    objects += [(m.box, NOT_AN_OBJECT, None) for m in rejected if m not in mended]
    if question.kind is SampleKind.FRAME:
        objects += [(m.box, m.label, None) for m in question.boxes if m not in rejected]
    elif question.box and sample.box:
        asked = _nearest(question.box, question.boxes)
        is_moved = sample.box != question.box or question.reason is Reason.MISSED
        old = asked if is_moved and asked and asked.box != sample.box else None
        if answer.label == NOT_AN_OBJECT:
            objects += [(question.box, NOT_AN_OBJECT, None)] * bool(
                asked or question.stage == stage
            )
        elif question.stage == stage:
            objects.append((sample.box, answer.label, old))
        elif old:
            objects.append((sample.box, old.label, old))
    claims = []
    for box, said, old in dict.fromkeys(objects):  # An imported one is there twice.
        if said == NOT_AN_OBJECT or said in labels:
            claim = Claim(sample, box, said, None, old.box if old else None)
            shown = None if question.reason is Reason.IMPORTED else read(claim, question.boxes)
            claims.append(replace(claim, shown=shown))
    return claims


def read(claim: Claim, found: Sequence[MarkedBox]) -> str:
    """What a detector that found these makes of the claim's box."""
    near = _nearest(claim.box, [m for m in found if m.label == claim.said])
    if (near := near or _nearest(claim.box, found)) is None:
        return NOT_AN_OBJECT
    overlap = _overlap(claim.box, near.box)
    if claim.said == NOT_AN_OBJECT:
        return near.label if overlap >= SAME_BOX_IOU else NOT_AN_OBJECT
    is_as_before = claim.mended is not None and _overlap(claim.mended, near.box) > overlap
    return BADLY_BOXED if overlap < SAME_BOX_IOU or is_as_before else near.label


def count_corrections(outcomes: Sequence[Outcome], *, held_out: bool) -> Corrections:
    chosen = [each for each in outcomes if each.is_correction and each.is_held_out == held_out]
    right = [each for each in chosen if each.is_right]
    already = sum(each.was_right for each in right)
    return Corrections(len(chosen), len(right) - already, already)


def compare_held_out(outcomes: Sequence[Outcome]) -> Comparison:
    pairs = [(each.was_right, each.is_right) for each in outcomes if each.is_held_out]
    both, gained, lost = map(pairs.count, ((True, True), (False, True), (True, False)))
    return Comparison(len(pairs), both + lost, both + gained, paired_change(gained, lost))


def mistakes(outcomes: Sequence[Outcome], *, corrections: bool) -> tuple[Mistake, ...]:
    """Corrections that are still wrong, or else other answers that have gone wrong."""
    return tuple(
        Mistake(
            each.claim.sample_id,
            each.claim.box,
            each.claim.sample.question.width,
            each.claim.sample.question.height,
            each.claim.said,
            each.now or UNKNOWN,
            each.is_held_out,
            each.is_waiting,
        )
        for each in outcomes
        if not each.is_right
        and each.is_correction == corrections
        and (corrections or each.was_right)
    )


def _overlap(one: Box, other: Box) -> float:
    return float(iou(np.array([one]), np.array([other]))[0, 0])


def _nearest(box: Box, others: Sequence[MarkedBox]) -> MarkedBox | None:
    if not others:
        return None
    overlaps = iou(np.array([box]), np.array([marked.box for marked in others]))[0]
    return others[int(overlaps.argmax())] if overlaps.max() >= SAME_OBJECT_IOU else None
