"""Turns people's answers into frames for the student to learn from."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.corrections import (
    AnswerLabels,
    Statement,
    read_answer,
    shown_as,
    statements_of,
)
from driftline.adaptation.examples import FrameExample
from driftline.adaptation.lighting import lighting_of
from driftline.analytics.templates import Template, is_scenery, to_grey
from driftline.analytics.vetoes import Vetoes
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import as_box
from driftline.domain.pipeline import DetectStage
from driftline.domain.samples import NOT_AN_OBJECT, Reason, Sample, SampleKind
from driftline.execution.dispatcher import Steps
from driftline.inference.student import input_size
from driftline.learning.answer_pictures import AnswerPictures
from driftline.learning.learner import HOLD_OUT_EVERY
from driftline.learning.slack import Slack
from driftline.media.pictures import resize

_MOST = {"box": 200, "class": 100, "confirmation": 60}
"""The answers that are kept, by what they correct. Each object of people's own has as many."""
_Group = tuple[str, frozenset[int]]
_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True, eq=False)
class Sighting:
    """One box that a person spoke of, in the student's pixels, with how it looked."""

    statement: Statement
    template: Template
    is_scenery: bool
    shown_as: str | None


@dataclass(frozen=True, slots=True, eq=False)
class FrameAnswer:
    sample: Sample
    example: FrameExample
    teaches: bool
    """Whether its frame tells the student anything."""
    sightings: tuple[Sighting, ...]
    """None where the picture is not this camera's own."""
    lighting: Floats
    group: _Group
    condition: int = 0
    held_out: bool = False

    @property
    def own_objects(self) -> frozenset[int]:
        """Those in it that only people teach."""
        return self.group[1]


@dataclass(eq=False)
class FrameAnswers:
    """The latest of them, by sample. They are made again from the database at each start."""

    _camera: str
    _stage: DetectStage
    _pictures: AnswerPictures
    _bank: ConditionBank
    _slack: Slack

    def __post_init__(self) -> None:
        self.vetoes = Vetoes()
        self.by_sample: dict[int, FrameAnswer] = {}
        self._answered: set[int] = set()
        self.corrected: frozenset[int] = frozenset()
        """The labels of the objects that people have boxed."""

    def examples(self, condition: int, *, held_out: bool) -> list[FrameExample]:
        answers = (each for each in self.by_sample.values() if each.teaches)
        return [
            a.example for a in answers if self._counts_in(a, condition) and a.held_out == held_out
        ]

    def corrections(self, condition: int) -> dict[str, float | None]:
        """When each was answered, by sample, as JSON has it.

        Of an object that only people teach, a confirmed box is as much news as a drawn one.
        """
        return {
            str(key): each.sample.answered_at
            for key, each in self.by_sample.items()
            if self._counts_in(each, condition)
            if each.example.by_person or each.own_objects
        }

    def stands(self, sample: int) -> bool:
        """Whether it is still answered, even if it is too old to be among these."""
        return sample in self._answered

    def is_held_out(self, sample: int) -> bool:
        return sample in self.by_sample and self.by_sample[sample].held_out

    async def read(self, samples: Sequence[Sample]) -> None:
        made = await self._slack.run(self._make(samples))
        answers = self.by_sample
        for sample in samples:
            self.vetoes.withdraw(sample.id)
            answers.pop(sample.id, None)
            self._answered.discard(sample.id)
        self._answered.update(sample.id for sample in samples if sample.answer)
        for answer, grey in made:
            key = answer.sample.id
            rejected = [x.statement for x in answer.sightings if x.statement.label == NOT_AN_OBJECT]
            self.vetoes.add(key, grey, np.array([each.box for each in rejected], np.float32))
            earlier = sum(k < key and _kind(a) == _kind(answer) for k, a in answers.items())
            is_drawn = key % HOLD_OUT_EVERY == 0 and earlier >= HOLD_OUT_EVERY - 1
            # An imported daytime frame must not veto every student for the night.
            condition = answer.sample.question.condition or self._bank.nearest(answer.lighting)
            held_out = answer.example.by_person and is_drawn
            answers[key] = replace(answer, condition=condition, held_out=held_out)
        for key in answers.keys() - _latest(list(answers), lambda key: answers[key].group):
            del answers[key]
        boxed = (a.example.labels for a in answers.values() if a.example.by_person)
        self.corrected = frozenset(n for labels in boxed for n in labels.objects)

    def _counts_in(self, answer: FrameAnswer, condition: int) -> bool:
        """No teacher would teach people's own objects again in each new light."""
        return answer.condition == condition or (bool(answer.own_objects) and not answer.held_out)

    def _make(self, samples: Sequence[Sample]) -> Steps[list[tuple[FrameAnswer, Image]]]:
        """Each with its grey picture."""
        read = [(sample, read_answer(sample, self._stage)) for sample in samples]
        read = [(sample, said) for sample, said in read if said or self._statements(sample)]
        made = []
        for sample, said in _latest(read, lambda each: self._group(*each)):
            yield
            if (picture := self._pictures.get(sample.question.image_key)) is not None:
                picture = resize(picture, input_size(*sample.question.size))
                made.append((self._answer(sample, said, picture), to_grey(picture)))
        return made

    def _answer(self, sample: Sample, said: AnswerLabels | None, picture: Image) -> FrameAnswer:
        question = sample.question
        size = picture.shape[1], picture.shape[0]
        scale = size[0] / question.width, size[1] / question.height
        stored = self._pictures.get(key) if (key := question.background_key) else None
        background = picture if stored is None else resize(stored, size)
        labels = (said or AnswerLabels.nothing(self._stage)).labels.placed(scale)
        # With a background, all that stands still is known to be no visitor.
        trained_on = labels if stored is None else replace(labels, region=None)
        example = FrameExample.of(picture, background, trained_on)
        example.as_taught = labels
        example.sample = sample.id
        example.by_person = said is not None and said.can_judge
        example.is_checked = question.kind is SampleKind.FRAME
        sightings = []
        for statement in self._statements(sample):
            box = np.array(statement.box, np.float32) * (scale * 2)
            stands = stored is not None and bool(is_scenery(picture, background, box[None])[0])
            placed = replace(statement, box=as_box(box))
            shown = shown_as(question, statement.box, self._stage)
            sightings.append(Sighting(placed, Template.cut(picture, box), stands, shown))
        lighting = lighting_of(picture)
        group = self._group(sample, said)
        return FrameAnswer(sample, example, bool(said), tuple(sightings), lighting, group)

    def _group(self, sample: Sample, said: AnswerLabels | None) -> _Group:
        """Many answers of one sort must not push out the few of another."""
        own = said.labels.objects & self._stage.untaught if said else frozenset()
        if said and said.can_judge:
            return "box", own
        is_confirmed = sample.answer is None or sample.answer.label == sample.question.guess
        return "confirmation" if is_confirmed else "class", own

    def _statements(self, sample: Sample) -> list[Statement]:
        question = sample.question
        is_own = question.camera == self._camera and question.reason is not Reason.IMPORTED
        return statements_of(sample, self._stage) if is_own else []


def _kind(answer: FrameAnswer) -> tuple[bool, frozenset[int]]:
    """An object's first few examples are all trained on."""
    return answer.example.by_person, answer.example.labels.objects


def _latest(items: Sequence[_Item], group_of: Callable[[_Item], _Group]) -> list[_Item]:
    """As many of each group as are kept, in their order."""
    counts: Counter[_Group] = Counter()
    kept = []
    for item in reversed(items):
        counts[group := group_of(item)] += 1
        if counts[group] <= _MOST[group[0]]:
            kept.append(item)
    return kept[::-1]
