"""What a person's answer tells the detector."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from driftline.adaptation.labels import Labels, kind_names
from driftline.analytics.templates import Template
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import as_box, iou
from driftline.domain.detections import Detections
from driftline.domain.pipeline import DetectStage
from driftline.domain.samples import NOT_AN_OBJECT, MarkedBox, Sample, SampleKind

_MOST_VETOES = 200


@dataclass(frozen=True, slots=True, eq=False)
class Correction:
    """In the sample's pixels."""

    labels: Labels
    rejected: Floats
    can_judge: bool
    """False where the person only confirmed a model's own box, which that model cannot lose on."""


def read_answer(sample: Sample, stage: DetectStage) -> Correction | None:
    """None if the answer says nothing about this stage's objects."""
    question, answer = sample.question, sample.answer
    if answer is None:
        return None
    shown = np.array([marked.box for marked in question.boxes], np.float32).reshape(-1, 4)
    is_asked = np.zeros(len(shown), bool)
    if question.box is not None:
        is_asked = iou(shown, np.array([question.box]))[:, 0] > 0.9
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
    return Correction(Labels(found, sure, sure, kinds, region), rejected, can_judge)


class Vetoes:
    """Things that a person said are not objects, such as a sign that looks like a car."""

    def __init__(self) -> None:
        self._vetoes: deque[tuple[int, Floats, Template]] = deque(maxlen=_MOST_VETOES)

    def __bool__(self) -> bool:
        return bool(self._vetoes)

    def add(self, sample: int, grey: Image, boxes: Floats) -> None:
        self._vetoes.extend((sample, box, Template.cut(grey, box)) for box in boxes)

    def withdraw(self, sample: int) -> None:
        kept = (veto for veto in self._vetoes if veto[0] != sample)
        self._vetoes = deque(kept, maxlen=_MOST_VETOES)

    def apply(self, labels: Labels, grey: Image) -> Labels:
        """Without the labels that lie on such a thing, while it still looks the same."""
        keep = np.ones(len(labels.found), bool)
        for _, box, template in tuple(self._vetoes):
            on_it = iou(labels.found.boxes, box[None])[:, 0] > 0.5
            if on_it.any() and template.find(grey, box)[0] > 0.8:
                keep &= ~on_it
        return labels[keep]
