"""Turns people's answers into frames for the student to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.corrections import read_answer
from driftline.adaptation.examples import FrameExample
from driftline.adaptation.lighting import lighting_of
from driftline.analytics.templates import to_grey
from driftline.analytics.vetoes import Vetoes
from driftline.domain.arrays import Floats, Image
from driftline.domain.pipeline import DetectStage
from driftline.domain.samples import Sample
from driftline.execution.dispatcher import Steps
from driftline.inference.student import input_size
from driftline.learning.answer_pictures import AnswerPictures
from driftline.learning.learner import HOLD_OUT_EVERY
from driftline.learning.slack import Slack
from driftline.media.pictures import resize

_MOST = {True: 200, False: 20}
"""Corrections that are kept, and answers that only confirm, which teach little that is new."""


@dataclass(frozen=True, slots=True, eq=False)
class FrameAnswer:
    example: FrameExample
    condition: int
    held_out: bool


@dataclass(eq=False)
class FrameAnswers:
    """The latest of them, by sample. They are made again from the database at each start."""

    _stage: DetectStage
    _pictures: AnswerPictures
    _bank: ConditionBank
    _slack: Slack

    def __post_init__(self) -> None:
        self.vetoes = Vetoes()
        self._answers: dict[int, FrameAnswer] = {}

    def examples(self, condition: int, *, held_out: bool) -> list[FrameExample]:
        answers = self._answers.values()
        return [a.example for a in answers if a.condition == condition and a.held_out == held_out]

    async def read(self, samples: Sequence[Sample]) -> bool:
        """Returns whether a correction was given or taken back."""
        made = await self._slack.run(self._make(samples))
        corrected = False
        for sample in samples:
            self.vetoes.withdraw(sample.id)
            if old := self._answers.pop(sample.id, None):
                corrected |= old.example.by_person
        for sample, example, grey, rejected, lighting in made:
            corrected |= example.by_person
            self.vetoes.add(sample.id, grey, rejected)
            earlier = sum(k < sample.id and a.example.by_person for k, a in self._answers.items())
            is_drawn = sample.id % HOLD_OUT_EVERY == 0 and earlier >= HOLD_OUT_EVERY - 1
            # An imported daytime frame must not veto every student for the night.
            condition = sample.question.condition or self._bank.nearest(lighting)
            held_out = example.by_person and is_drawn
            self._answers[sample.id] = FrameAnswer(example, condition, held_out)
        for judges, most in _MOST.items():
            kept = [key for key, a in self._answers.items() if a.example.by_person == judges]
            for key in kept[:-most]:
                del self._answers[key]
        return corrected

    def _make(
        self, samples: Sequence[Sample]
    ) -> Steps[list[tuple[Sample, FrameExample, Image, Floats, Floats]]]:
        """Each with its grey picture, the boxes that were rejected in that, and its lighting."""
        read = [(s, said) for s in samples if (said := read_answer(s, self._stage))]
        made = []
        for judges, most in _MOST.items():
            for sample, said in [each for each in read if each[1].can_judge == judges][-most:]:
                yield
                question = sample.question
                size = input_size(question.width, question.height)
                scale = size[0] / question.width, size[1] / question.height
                if (picture := self._pictures.get(question.image_key)) is None:
                    continue
                picture = resize(picture, size)
                stored = self._pictures.get(key) if (key := question.background_key) else None
                background = picture if stored is None else resize(stored, size)
                example = FrameExample.of(picture, background, said.labels.placed(scale))
                example.sample = sample.id
                example.by_person = judges
                rejected = said.rejected * (scale * 2)
                made.append((sample, example, to_grey(picture), rejected, lighting_of(picture)))
        return made
