"""What a person who knows a frame's true boxes would do with a question about it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from driftline.domain.boxes import SAME_BOX_IOU, Box, areas, as_box, iou, lie_within
from driftline.domain.samples import NOT_AN_OBJECT, Answer, MarkedBox, Question

_GOOD_IOU = 0.7  # A proposed box that fits less well is mended.
_TOUCHING_IOU = 0.1
_SLIP = 0.75  # In box sizes: how far from its object a box is drawn by mistake.

Choice = tuple[str, str | None]
"""An object, and perhaps one of its classes."""


def actions_for(
    question: Question,
    truth: Sequence[MarkedBox],
    classes: Mapping[str, Sequence[str]],
    *,
    usual_kind: str | None,
    least_area: float,
) -> list[Answer]:
    """The answer as it stands after each action. None where they cannot tell, and skip it.

    `classes` are those of each classify stage. A box under `least_area` is too small to reject.
    """
    if question.box is None:
        return []
    asked = np.array([question.box])
    boxes = np.array([each.box for each in truth]).reshape(-1, 4)
    overlap = iou(boxes, asked)[:, 0]
    is_touched = (overlap >= _TOUCHING_IOU) | lie_within(asked, boxes)[0]
    if not is_touched.any():
        return [Answer(NOT_AN_OBJECT)] if truth and areas(asked)[0] >= least_area else []
    meant = truth[int(np.where(is_touched, overlap, -1).argmax())]
    if question.stage in classes:
        if meant.kind is None or meant.kind not in classes[question.stage]:
            return []
        if overlap.max() >= SAME_BOX_IOU:
            return [Answer(meant.kind)]
        if not meant.label or question.guess is None:
            return []
        mended = Answer(question.guess, box=meant.box)
        return (
            [mended] if mended.label == meant.kind else [mended, replace(mended, label=meant.kind)]
        )
    if not meant.label or question.guess is None:
        return []
    if overlap.max() >= _GOOD_IOU:
        return [Answer(meant.label, kind=meant.kind)]
    mended = Answer(question.guess, box=meant.box)
    if mended.label == meant.label and meant.kind in (None, usual_kind):
        return [mended]
    return [mended, Answer(meant.label, box=meant.box, kind=meant.kind)]


def with_drawn_box(
    answer: Answer,
    question: Question,
    truth: Sequence[MarkedBox],
    *,
    last: Choice,
    least_area: float,
) -> list[Answer]:
    """The further actions that add the frame's largest other object that has no box that fits.

    As on the page, a new box is what they `last` chose, and any other class is one more action.
    """
    boxed = [*(each.box for each in question.boxes), *filter(None, [answer.box or question.box])]
    boxes = np.array([each.box for each in truth])
    is_missed = iou(boxes, np.array(boxed)).max(axis=1) < SAME_BOX_IOU
    sizes = areas(boxes) * (is_missed & np.array([bool(each.label) for each in truth]))
    if sizes.max() < least_area:
        return []
    meant = truth[sizes.argmax()]
    drawn = dict.fromkeys((MarkedBox(meant.box, *last), meant))
    return [replace(answer, missed=(each,)) for each in drawn]


def after(before: Answer, answer: Answer) -> Answer:
    """An action changes one part of an answer, so an earlier mistake in another part stays."""
    if before.missed:
        return replace(before, missed=(replace(answer.missed[0], box=before.missed[0].box),))
    if answer.missed:
        return replace(before, missed=answer.missed)
    return replace(answer, box=before.box)


def mistaken(
    answer: Answer,
    before: Answer | None,
    question: Question,
    classes: Mapping[str, Sequence[str]],
    rng: np.random.Generator,
) -> Answer:
    """The same sort of action, done wrong: a box that is off, another class, or the wrong key."""
    if before and before.missed:
        return before
    if answer.missed:
        (drawn,) = answer.missed
        return replace(answer, missed=(replace(drawn, box=_slipped(drawn.box, question, rng)),))
    if answer.box is not None and before is None:
        return replace(answer, box=_slipped(answer.box, question, rng))
    if answer.label == NOT_AN_OBJECT:
        return Answer(question.guess or answer.label)
    said = answer.kind or answer.label
    others = [x for names in classes.values() if said in names for x in names if x != said]
    if not others:
        return Answer(NOT_AN_OBJECT)
    other = others[rng.integers(len(others))]
    return replace(answer, kind=other) if answer.kind else replace(answer, label=other)


def _slipped(true_box: Box, question: Question, rng: np.random.Generator) -> Box:
    box = np.array(true_box)
    angle = rng.uniform(0, 2 * np.pi)
    shift = _SLIP * (box[2:] - box[:2]) * (np.cos(angle), np.sin(angle))
    return as_box(box + np.tile(np.clip(shift, -box[:2], question.size - box[2:]), 2))
