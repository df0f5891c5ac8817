"""What a person's answer tells the detector."""

from dataclasses import dataclass

import numpy as np

from driftline.adaptation.labels import Labels, kind_names
from driftline.domain.arrays import Floats
from driftline.domain.boxes import as_box, iou
from driftline.domain.detections import Detections
from driftline.domain.pipeline import DetectStage
from driftline.domain.samples import NOT_AN_OBJECT, MarkedBox, Sample, SampleKind

_ASKED_IOU = 0.9  # The box that was asked about is one of those shown, but for rounding.


@dataclass(frozen=True, slots=True, eq=False)
class AnswerLabels:
    """In the sample's pixels."""

    labels: Labels
    rejected: Floats
    can_judge: bool
    """False where the person only confirmed a model's own box, which that model cannot lose on."""


def read_answer(sample: Sample, stage: DetectStage) -> AnswerLabels | None:
    """None if the answer says nothing about this stage's objects."""
    question = sample.question
    answer = sample.answer
    if answer is None:
        return None
    shown = np.array([marked.box for marked in question.boxes], np.float32).reshape(-1, 4)
    is_asked = np.zeros(len(shown), bool)
    if question.box is not None:
        is_asked = iou(shown, np.array([question.box]))[:, 0] > _ASKED_IOU
    is_wrong = np.isin(np.arange(len(shown)), answer.wrong)
    rejected = shown[is_wrong]
    if answer.label == NOT_AN_OBJECT and question.box is not None:
        is_wrong |= is_asked
        rejected = np.vstack([rejected, np.array(question.box, np.float32)])

    whole = question.kind is SampleKind.FRAME
    objects: list[tuple[MarkedBox, bool]] = [(marked, True) for marked in answer.missed]
    objects += [
        (marked, whole or bool(asked))
        for marked, asked, wrong in zip(question.boxes, is_asked, is_wrong, strict=True)
        if not wrong
    ]
    objects = [(marked, sure) for marked, sure in objects if marked.label in stage.labels]
    boxes = np.array([marked.box for marked, _ in objects], np.float32).reshape(-1, 4)
    sure = np.array([sure for _, sure in objects], bool)
    region = None
    if not whole:
        # Nobody has vouched for the rest of the frame.
        spoken_of = np.vstack([boxes[sure], rejected])
        if not len(spoken_of):
            return None
        region = as_box(np.hstack([spoken_of[:, :2].min(axis=0), spoken_of[:, 2:].max(axis=0)]))
    labels = np.array([stage.labels.index(marked.label) for marked, _ in objects], np.int64)
    found = Detections.untracked(boxes, np.ones(len(boxes), np.float32), labels)
    kinds = np.zeros((len(boxes), len(kind_names(stage))), np.float32)
    can_judge = whole or bool(len(rejected) or answer.missed)
    return AnswerLabels(Labels(found, sure, sure, kinds, region), rejected, can_judge)
