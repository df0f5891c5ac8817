"""Accuracy, from people's answers to randomly drawn samples."""

from collections.abc import Iterable, Sequence

import numpy as np

from driftline.domain.arrays import Floats
from driftline.domain.boxes import SAME_BOX_IOU, iou, match
from driftline.domain.samples import Answer, MarkedBox, Question, Sample, SampleKind
from driftline.domain.scores import Measure, Score


def audit_score(audits: Iterable[Sample]) -> Score | None:
    """F1 over the objects in whole frames. Over crops this is the share of right guesses.

    A mended box was right if it met the usual bar for a correct box. None where the answers hold
    no evidence, as with frames that are rightly empty.
    """
    right = 0
    errors = 0
    count = 0
    for audit in audits:
        question = audit.question
        answer = audit.answer
        if answer is None:
            continue
        if question.kind is SampleKind.FRAME:
            struck = [box for index, box in enumerate(question.boxes) if index in answer.wrong]
            close = _close_pairs(struck, answer.missed)
            right += len(question.boxes) - len(struck) + close
            errors += len(struck) + len(answer.missed) - 2 * close
            count += len(question.boxes) + len(answer.missed) - close
        elif question.guess is not None:
            count += 1
            if answer.label == question.guess and not _was_boxed_badly(question, answer):
                right += 1
            else:
                errors += 2  # A false guess, and a true class missed.
    return Score(2 * right / (2 * right + errors), count, Measure.ACCURACY) if count else None


def _close_pairs(struck: Sequence[MarkedBox], drawn: Sequence[MarkedBox]) -> int:
    labels = {marked.label for marked in struck}
    return sum(len(match(_boxes(struck, label), _boxes(drawn, label))[0]) for label in labels)


def _boxes(marked: Sequence[MarkedBox], label: str) -> Floats:
    return np.array([each.box for each in marked if each.label == label], np.float32).reshape(-1, 4)


def _was_boxed_badly(question: Question, answer: Answer) -> bool:
    """Only the detector, whose guess is the label of a reported box, is to blame for a box."""
    if answer.box is None or all(marked.label != question.guess for marked in question.boxes):
        return False
    return bool(iou(np.array([question.box]), np.array([answer.box]))[0, 0] < SAME_BOX_IOU)
