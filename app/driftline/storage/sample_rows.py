"""Samples to rows and back. Numbers are made plain, since they often come from numpy."""

from typing import Any

from sqlalchemy import Row

from driftline.domain.samples import Answer, MarkedBox, Question, Reason, Sample, SampleKind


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
    }


def answer_values(answer: Answer | None, at: float | None) -> dict[str, Any]:
    if answer is None:
        return {"answer": None, "answered_at": None, "skipped": False}
    stored = {
        "label": answer.label,
        "missed": [_marked_json(marked) for marked in answer.missed],
        "wrong": [int(index) for index in answer.wrong],
    }
    return {"answer": stored, "answered_at": at, "skipped": False}


def sample_from(row: Row[Any]) -> Sample:
    question = Question(
        camera=row.camera,
        stage=row.stage,
        kind=SampleKind(row.kind),
        reason=Reason(row.reason),
        asked_at=row.asked_at,
        frame=row.frame,
        image_key=row.image_key,
        width=row.width,
        height=row.height,
        box=None if row.box is None else tuple(row.box),
        boxes=tuple(map(_marked, row.boxes)),
        track=row.track,
        guess=row.guess,
        guess_score=row.guess_score,
        priority=row.priority,
        condition=row.condition,
        background_key=row.background_key,
    )
    answer = None if row.answer is None else _answer(row.answer)
    return Sample(row.id, question, answer, row.answered_at)


def _answer(stored: dict[str, Any]) -> Answer:
    return Answer(stored["label"], tuple(map(_marked, stored["missed"])), tuple(stored["wrong"]))


def _marked_json(marked: MarkedBox) -> dict[str, Any]:
    return {"box": [float(side) for side in marked.box], "label": marked.label, "kind": marked.kind}


def _marked(stored: dict[str, Any]) -> MarkedBox:
    return MarkedBox(tuple(stored["box"]), stored["label"], stored["kind"])
