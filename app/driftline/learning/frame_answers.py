"""Turns people's answers into frames for the student to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftline.adaptation.corrections import read_answer
from driftline.adaptation.examples import FrameExample
from driftline.adaptation.lighting import lighting_of
from driftline.analytics.templates import to_grey
from driftline.analytics.vetoes import Vetoes
from driftline.domain.pipeline import DetectStage
from driftline.domain.samples import Sample
from driftline.execution.dispatcher import Steps
from driftline.inference.student import input_size
from driftline.learning.labelled_frame import Desk
from driftline.learning.learner import HOLD_OUT_EVERY
from driftline.media.pictures import resize

_MOST_CORRECTIONS = 200
_MOST_CONFIRMATIONS = 20


@dataclass(frozen=True, slots=True, eq=False)
class FrameAnswer:
    example: FrameExample
    condition: int
    held_out: bool


class FrameAnswers:
    """The latest of them, by sample. They are made again from the database at each start."""

    def __init__(self, stage: DetectStage, desk: Desk) -> None:
        self.vetoes = Vetoes()
        self._stage = stage
        self._desk = desk
        self._answers: dict[int, FrameAnswer] = {}

    def examples(self, condition: int, *, held_out: bool) -> list[FrameExample]:
        return [
            answer.example
            for answer in list(self._answers.values())
            if answer.condition == condition and answer.held_out == held_out
        ]

    def read(self, samples: Sequence[Sample]) -> Steps[bool]:
        """Returns whether a correction was given or taken back."""
        corrected = False
        corrections = {sample.id: read_answer(sample, self._stage) for sample in samples}
        for sample_id in corrections:
            self.vetoes.withdraw(sample_id)
            if old := self._answers.pop(sample_id, None):
                corrected |= old.example.by_person
        for judges, most in ((True, _MOST_CORRECTIONS), (False, _MOST_CONFIRMATIONS)):
            alike = [s for s in samples if (c := corrections[s.id]) and c.can_judge == judges]
            for sample in alike[-most:]:
                self._add(sample)
                corrected |= judges
                yield
            kept = [key for key, a in self._answers.items() if a.example.by_person == judges]
            for key in kept[:-most]:
                del self._answers[key]
        return corrected

    def _add(self, sample: Sample) -> None:
        question = sample.question
        correction = read_answer(sample, self._stage)
        assert correction is not None
        size = input_size(question.width, question.height)
        scale = size[0] / question.width, size[1] / question.height
        if (picture := self._desk.pictures.get(question.image_key)) is None:
            return
        picture = resize(picture, size)
        stored = self._desk.pictures.get(key) if (key := question.background_key) else None
        background = picture if stored is None else resize(stored, size)
        self.vetoes.add(sample.id, to_grey(picture), correction.rejected * (scale * 2))
        example = FrameExample.of(picture, background, correction.labels.placed(scale))
        example.sample = sample.id
        example.by_person = correction.can_judge
        earlier = sum(key < sample.id and a.example.by_person for key, a in self._answers.items())
        is_drawn = sample.id % HOLD_OUT_EVERY == 0 and earlier >= HOLD_OUT_EVERY - 1
        # An imported daytime frame must not veto every student for the night.
        condition = question.condition or self._desk.bank.nearest(lighting_of(picture))
        self._answers[sample.id] = FrameAnswer(
            example, condition, correction.can_judge and is_drawn
        )
