"""Accuracy, from people's answers to randomly drawn samples."""

from collections.abc import Iterable

from driftline.domain.samples import Sample, SampleKind
from driftline.domain.scores import Measure, Score


def audit_score(audits: Iterable[Sample]) -> Score | None:
    """F1 over the objects in whole frames. Over crops this is the share of right guesses.

    None where the answers hold no evidence, as with frames that are rightly empty.
    """
    right = errors = count = 0
    for audit in audits:
        question = audit.question
        answer = audit.answer
        if answer is None:
            continue
        if question.kind is SampleKind.FRAME:
            wrong = len(set(answer.wrong) & set(range(len(question.boxes))))
            right += len(question.boxes) - wrong
            errors += wrong + len(answer.missed)
            count += len(question.boxes) + len(answer.missed)
        elif question.guess is not None:
            count += 1
            if answer.label == question.guess:
                right += 1
            else:
                errors += 2  # A false guess, and a true class missed.
    return Score(2 * right / (2 * right + errors), count, Measure.ACCURACY) if count else None
