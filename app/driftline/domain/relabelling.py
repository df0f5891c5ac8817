"""What becomes of answers when a taught name is changed, merged into another or removed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from driftline.domain.lessons import Lesson, LessonKind
from driftline.domain.samples import Answer, MarkedBox, Reason, Sample, SampleKind


class Rename(NamedTuple):
    """One that a model's stored versions have yet to take."""

    old: str
    new: str
    is_object: bool


def renamed(names: Iterable[str], renames: Iterable[Rename]) -> tuple[str, ...]:
    for old, new, _ in renames:
        names = [new if name == old else name for name in names]
    return tuple(names)


@dataclass(frozen=True, slots=True)
class Relabelling:
    lesson: Lesson
    old: tuple[str, ...]
    """Some of the lesson's `names`."""
    new: str | None
    """None removes them."""
    is_merge: bool = False
    """Whether `new` is in use already."""
    is_whole: bool = False
    """Whether the lesson goes, or as an object takes the new name."""
    detect: str = "detect"
    """The detect stage, which keeps a sample's drawn boxes once its own crop has been removed."""

    def names(self, names: Iterable[str]) -> tuple[str, ...]:
        changed = (self.new if name in self.old else name for name in names)
        return tuple(dict.fromkeys(name for name in changed if name))

    def sample(self, sample: Sample) -> Sample | None:
        """None if nothing is left of what it taught."""
        question = sample.question
        is_object = self.lesson.kind is LessonKind.OBJECT
        names_it = is_object or question.stage == self.lesson.name
        boxes = [self._marked(marked) for marked in question.boxes]
        question = replace(question, boxes=tuple(marked for marked in boxes if marked))
        if names_it and question.guess in self.old:
            question = replace(question, guess=self.new)
        if (answer := sample.answer) is None:
            return replace(sample, question=question)
        places = [index for index, marked in enumerate(boxes) if marked]
        answer = replace(
            answer,
            missed=tuple(marked for each in answer.missed if (marked := self._marked(each))),
            wrong=tuple(places.index(index) for index in answer.wrong if index in places),
            kind=self._kind(answer.kind),
        )
        if names_it and question.kind is SampleKind.CROP and answer.label in self.old:
            if self.new is None:
                return _without_its_crop(replace(sample, question=question), answer, self.detect)
            answer = replace(answer, label=self.new)
        return replace(sample, question=question, answer=answer)

    def _kind(self, kind: str | None) -> str | None:
        return self.new if self.lesson.kind is LessonKind.CLASSES and kind in self.old else kind

    def _marked(self, marked: MarkedBox) -> MarkedBox | None:
        if self.lesson.kind is LessonKind.OBJECT and marked.label in self.old:
            return replace(marked, label=self.new) if self.new else None
        return replace(marked, kind=self._kind(marked.kind))


def _without_its_crop(sample: Sample, answer: Answer, detect: str) -> Sample | None:
    """The other boxes that were drawn on its frame still hold."""
    if not answer.missed:
        return None
    first, *others = answer.missed
    question = replace(
        sample.question, stage=detect, box=first.box, track=None, guess=None, reason=Reason.TAUGHT
    )
    answer = Answer(first.label, tuple(others), answer.wrong, kind=first.kind)
    return replace(sample, question=question, answer=answer)
