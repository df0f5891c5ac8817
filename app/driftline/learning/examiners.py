"""Asks a stage's versions about the things that people have labelled."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Protocol

from driftline.adaptation.claims import Claim, object_claims, read
from driftline.adaptation.crop_pool import CropExample
from driftline.adaptation.heads import Heads
from driftline.domain.boxes import as_box
from driftline.domain.pipeline import DetectStage
from driftline.domain.samples import NOT_AN_OBJECT, MarkedBox, Sample
from driftline.execution.dispatcher import Steps
from driftline.inference.student import REPORT_SCORE, input_size
from driftline.inference.student_objects import load_student
from driftline.inference.student_runner import UncompiledStudent
from driftline.learning import head_rounds
from driftline.learning.answer_pictures import AnswerPictures
from driftline.learning.crop_examples import CropExampleMaker
from driftline.learning.sittings import Sitting
from driftline.media.pictures import resize


class Examiner(Protocol):
    """`claims` and `examine` run off the event loop."""

    def claims(self, samples: Sequence[Sample]) -> list[Claim]: ...

    def examine(self, weights: bytes, claims: Sequence[Claim]) -> Steps[dict[Claim, str]]:
        """What that version makes of each claim, but those whose picture is lost."""

    def is_held_out(self, sample: int) -> bool: ...

    def served_before(self, sitting: Sitting) -> bool:
        """Whether the versions from before the sitting gave the results that people saw."""


@dataclass(frozen=True)
class StudentExaminer:
    _stage: DetectStage
    _pictures: AnswerPictures
    _is_held_out: Callable[[int], bool]

    def claims(self, samples: Sequence[Sample]) -> list[Claim]:
        """A pass is dear, so answers that only confirm are left out unless they are held out."""
        chosen = []
        for sample in samples:
            claims = object_claims(sample, self._stage.name, self._stage.labels)
            if self.is_held_out(sample.id) or any(each.shown != each.said for each in claims):
                chosen += claims
        return chosen

    def examine(self, weights: bytes, claims: Sequence[Claim]) -> Steps[dict[Claim, str]]:
        student = UncompiledStudent(load_student(weights, self._stage))
        readings: dict[Claim, str] = {}
        for question, of_one in groupby(claims, lambda claim: claim.sample.question):
            yield
            if (picture := self._pictures.get(question.image_key)) is None:
                continue
            size = input_size(question.width, question.height)
            stored = self._pictures.get(key) if (key := question.background_key) else None
            background = picture if stored is None else stored
            found = student.detect(resize(picture, size), resize(background, size))
            found = found[found.scores >= REPORT_SCORE]
            boxes = found.boxes * ((question.width / size[0], question.height / size[1]) * 2)
            labels = [self._stage.labels[label] for label in found.labels]
            marked = list(map(MarkedBox, map(as_box, boxes), labels))
            readings |= {claim: read(claim, marked) for claim in of_one}
        return readings

    def is_held_out(self, sample: int) -> bool:
        return self._is_held_out(sample)

    def served_before(self, sitting: Sitting) -> bool:
        return sitting.was_trusted


class HeadExaminer:
    """It reads the features that the stage has stored, so no picture is decoded."""

    def __init__(
        self,
        stage: str,
        maker: CropExampleMaker,
        classes: Collection[str],
        exit: int,
        examples: Sequence[CropExample],
        is_held_out: Callable[[CropExample], bool],
    ) -> None:
        self._stage = stage
        self._maker = maker
        self._classes = classes
        self._exit = exit
        self._examples = examples
        self._is_held_out = is_held_out
        self._crops: dict[Claim, CropExample] = {}
        self._held_out: set[int | None] = set()

    def claims(self, samples: Sequence[Sample]) -> list[Claim]:
        """A box that is no object is the detector's mistake, and is counted there."""
        stored: dict[int | None, list[CropExample]] = {}
        for example in self._examples:
            stored.setdefault(example.sample, []).append(example)
        for sample in samples:
            question = sample.question
            for box, said in self._maker.taught_boxes(sample, self._classes):
                crop = self._maker.crop_of(sample, box, stored.get(sample.id, ()))
                if crop and crop.label == said != NOT_AN_OBJECT:
                    is_asked = question.stage == self._stage and box == sample.box
                    claim = Claim(sample, box, said, question.guess if is_asked else None)
                    self._crops[claim] = crop
        self._held_out = {c.sample for c in self._crops.values() if self._is_held_out(c)}
        return list(self._crops)

    def examine(self, weights: bytes, claims: Sequence[Claim]) -> Steps[dict[Claim, str]]:
        yield
        crops = [self._crops[claim] for claim in claims]
        found = head_rounds.predict(Heads.from_bytes(weights), self._exit, crops)
        return dict(zip(claims, found, strict=True))

    def is_held_out(self, sample: int) -> bool:
        return sample in self._held_out

    def served_before(self, sitting: Sitting) -> bool:
        return True
