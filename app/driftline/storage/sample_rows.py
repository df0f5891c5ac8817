"""Samples to rows and back. Numbers are made plain, since they often come from numpy."""

from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import BigInteger, Row, Text, case, cast, func

from driftline.domain.samples import Answer, MarkedBox, Question, Reason, Sample
from driftline.storage.tables import samples

_STORED_AT_MS = cast(cast(samples.c.answered_at * 1000, BigInteger), Text)
BATCH = func.coalesce(
    samples.c.batch, case((samples.c.reason == Reason.IMPORTED.value, _STORED_AT_MS))
)
"""The import that brought a sample. One without a name stored all its answers at one instant."""

_SAMPLE = TypeAdapter(Sample)


def question_values(question: Question) -> dict[str, Any]:
    return {
        "camera": question.camera,
        "stage": question.stage,
        "kind": question.kind.value,
        "reason": question.reason.value,
        "asked_at": float(question.asked_at),
        "frame": int(question.frame),
        "image_key": question.image_key,
        "width": int(question.width),
        "height": int(question.height),
        "box": None if question.box is None else [float(side) for side in question.box],
        "boxes": [_marked_json(marked) for marked in question.boxes],
        "track": None if question.track is None else int(question.track),
        "guess": question.guess,
        "guess_score": None if question.guess_score is None else float(question.guess_score),
        "priority": float(question.priority),
        "condition": int(question.condition),
        "background_key": question.background_key,
        "batch": question.batch,
        "features": question.features,
    }


def answer_values(answer: Answer | None, at: float | None) -> dict[str, Any]:
    if answer is None:
        return {"answer": None, "answered_at": None, "skipped": False}
    stored = {
        "label": answer.label,
        "missed": [_marked_json(marked) for marked in answer.missed],
        "wrong": [int(index) for index in answer.wrong],
        "box": None if answer.box is None else [float(side) for side in answer.box],
        "kind": answer.kind,
    }
    return {"answer": stored, "answered_at": at, "skipped": False}


def sample_from(row: Row[Any]) -> Sample:
    """One row holds both the sample's fields and its question's."""
    stored = row._asdict()
    return _SAMPLE.validate_python(stored | {"question": stored})


def _marked_json(marked: MarkedBox) -> dict[str, Any]:
    return {"box": [float(side) for side in marked.box], "label": marked.label, "kind": marked.kind}
