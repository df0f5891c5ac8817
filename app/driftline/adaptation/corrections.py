"""What a person's answer tells the detector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftline.adaptation.labels import Labels, kind_names
from driftline.domain.arrays import Floats
from driftline.domain.boxes import SAME_OBJECT_IOU, Box, as_box, iou, lie_within
from driftline.domain.detections import Detections
from driftline.domain.pipeline import DetectStage
from driftline.domain.samples import (
    NOT_AN_OBJECT,
    Answer,
    MarkedBox,
    Question,
    Reason,
    Sample,
    SampleKind,
)

_ASKED_IOU = 0.9  # The box that was asked about is one of those shown, but for rounding.


@dataclass(frozen=True, slots=True)
class Statement:
    """What a person said of one box."""

    box: Box
    label: str | None
    """An object or `NOT_AN_OBJECT`. None where they gave only a class to a model's box."""
    kind: str | None = None
    stage: str | None = None
    """The one that `kind` is a class of, if the answer says."""
    track: int | None = None
    corrects: bool = True
    """False where the detector had reported just that."""


@dataclass(frozen=True, slots=True, eq=False)
class AnswerLabels:
    """In the sample's pixels."""

    labels: Labels
    can_judge: bool
    """False where the person only confirmed a model's own box, which that model cannot lose on."""

    @staticmethod
    def nothing(stage: DetectStage) -> "AnswerLabels":
        return AnswerLabels(Labels.doubtful(Detections.empty(), stage), False)

    @property
    def rejected(self) -> Floats:
        return self.labels.empty


def statements_of(sample: Sample, stage: DetectStage) -> list[Statement]:
    """The boxes that the person spoke of. Any that they merely left alone are not among them."""
    question = sample.question
    if (answer := sample.answer) is None:
        return []
    said = [Statement(drawn.box, drawn.label, drawn.kind) for drawn in answer.missed]
    asked = _about_crop(question, answer, stage)
    # An imported object is both the crop and a drawn box.
    if asked and not any((asked.box, asked.label) == (each.box, each.label) for each in said):
        said.insert(0, asked)
    drawn = _boxes([each for each in said if each.label != NOT_AN_OBJECT and each.corrects])
    wrong = _boxes([question.boxes[index] for index in answer.wrong])
    is_mended = (iou(wrong, drawn) >= SAME_OBJECT_IOU) | lie_within(wrong, drawn)
    is_mended |= lie_within(drawn, wrong).T
    said += [Statement(as_box(box), NOT_AN_OBJECT) for box in wrong[~is_mended.any(axis=1)]]
    return [each for each in said if each.label in (None, NOT_AN_OBJECT, *stage.labels)]


def read_answer(sample: Sample, stage: DetectStage) -> AnswerLabels | None:
    """None if the answer says nothing about this stage's objects."""
    question = sample.question
    if (answer := sample.answer) is None:
        return None
    said = statements_of(sample, stage)
    whole = question.kind is SampleKind.FRAME
    asked = _asked_index(question)
    crop = _about_crop(question, answer, stage)
    replaced = {*answer.wrong, asked if crop and crop.label else None}
    objects = [
        (MarkedBox(each.box, each.label, each.kind), True)
        for each in said
        if each.label and each.label != NOT_AN_OBJECT
    ]
    objects += [
        (marked, whole or index == asked)
        for index, marked in enumerate(question.boxes)
        if marked.label in stage.labels and index not in replaced
    ]
    boxes = _boxes([marked for marked, _ in objects])
    sure = np.array([sure for _, sure in objects], bool)
    rejected = _boxes([each for each in said if each.label == NOT_AN_OBJECT])
    region = None
    if not whole:
        # Nobody has vouched for the rest of the frame.
        spoken_of = np.vstack([boxes[sure], rejected])
        if not len(spoken_of):
            return None
        region = as_box(np.hstack([spoken_of[:, :2].min(axis=0), spoken_of[:, 2:].max(axis=0)]))
    labels = np.array([stage.labels.index(marked.label) for marked, _ in objects], np.int64)
    found = Detections.untracked(boxes, np.ones(len(boxes), np.float32), labels)
    names = kind_names(stage)
    kinds = np.array([[marked.kind == name for name in names] for marked, _ in objects], np.float32)
    kinds = kinds.reshape(len(boxes), len(names))
    can_judge = whole or any(each.corrects for each in said)
    return AnswerLabels(Labels(found, sure, sure, kinds, region, rejected), can_judge)


def shown_as(question: Question, box: Box, stage: DetectStage) -> str | None:
    """The object that the detector had reported at a box of the question's picture."""
    if question.reason is Reason.CORRECTED and question.guess in stage.labels:
        return question.guess
    overlap = iou(_boxes(question.boxes), np.array([box]))[:, 0]
    is_shown = overlap.max(initial=0) >= SAME_OBJECT_IOU
    return question.boxes[int(overlap.argmax())].label if is_shown else None


def _about_crop(question: Question, answer: Answer, stage: DetectStage) -> Statement | None:
    if question.box is None:
        return None
    index = _asked_index(question)
    shown = None if index is None else question.boxes[index].label
    box = answer.box or question.box
    if answer.label == NOT_AN_OBJECT:
        return Statement(question.box, NOT_AN_OBJECT, track=question.track)
    if question.stage == stage.name:
        # An event's correction stores the box under its new label, and its guess tells.
        corrects = bool(answer.box) or shown != answer.label or question.guess not in (None, shown)
        return Statement(box, answer.label, answer.kind, None, question.track, corrects)
    label = shown if answer.box else None
    return Statement(box, label, answer.label, question.stage, question.track, label is not None)


def _asked_index(question: Question) -> int | None:
    if question.box is None or not question.boxes:
        return None
    overlap = iou(_boxes(question.boxes), np.array([question.box]))[:, 0]
    return int(overlap.argmax()) if overlap.max() > _ASKED_IOU else None


def _boxes(boxed: Sequence[Statement | MarkedBox]) -> Floats:
    return np.array([each.box for each in boxed], np.float32).reshape(-1, 4)
