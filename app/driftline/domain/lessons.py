"""What people have taught a site, and what one camera's answers say about it to another."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from driftline.domain.samples import Answer, MarkedBox, Sample, SampleKind


class LessonKind(StrEnum):
    OBJECT = "object"
    """One that the teacher does not know."""
    CLASSES = "classes"
    STATES = "states"
    """The classes of fixed regions."""


@dataclass(frozen=True, slots=True)
class Lesson:
    name: str
    """The object's label, or the stage's name. A pipeline's own stage of that name is extended."""
    kind: LessonKind
    classes: tuple[str, ...] = ()
    upstream: str | None = None
    """The classify stage of which `subject` is a class. None if it is an object."""
    subject: str | None = None
    """What the classes tell apart, such as `vehicle` or `truck`."""

    @property
    def names(self) -> tuple[str, ...]:
        """What an example of it may be called."""
        return (self.name,) if self.kind is LessonKind.OBJECT else self.classes


def marked_boxes(sample: Sample) -> Iterator[MarkedBox]:
    """Every box that an answer vouches for. A classify stage's crop has its class as `label`."""
    answer = sample.answer
    if answer is None:
        return
    if sample.question.kind is SampleKind.FRAME:
        boxes = enumerate(sample.question.boxes)
        yield from (marked for index, marked in boxes if index not in answer.wrong)
    elif box := sample.box:
        yield MarkedBox(box, answer.label, answer.kind)
    # An imported object is both the crop and a drawn box.
    yield from (x for x in answer.missed if (x.box, x.label) != (sample.box, answer.label))


def examples_in(sample: Sample, lesson: Lesson) -> list[MarkedBox]:
    """The boxes with which an answer teaches a lesson, each labelled with one of its `names`."""
    marked = list(marked_boxes(sample))
    if lesson.kind is LessonKind.OBJECT:
        return [MarkedBox(each.box, each.label) for each in marked if each.label == lesson.name]
    examples = []
    if marked and sample.question.stage == lesson.name and marked[0].label in lesson.classes:
        examples.append(MarkedBox(marked[0].box, marked[0].label))
    if lesson.kind is LessonKind.CLASSES:
        examples += [
            MarkedBox(x.box, x.kind) for x in marked if x.kind and x.kind in lesson.classes
        ]
    return examples


def shared_part(sample: Sample, lessons: Collection[Lesson], detect: str | None) -> Sample:
    """The sample as another camera may learn from it, with no answer if it teaches none of these.

    It becomes a crop, since its frame says nothing of what that camera should not report.
    `detect` is the name of that camera's detect stage.
    """
    question = replace(sample.question, boxes=(), track=None, condition=0, kind=SampleKind.CROP)
    objects = {lesson.name for lesson in lessons if lesson.kind is LessonKind.OBJECT and detect}
    stages = {name: x.name for x in lessons if x.kind is LessonKind.CLASSES for name in x.classes}
    marked = [
        replace(each, kind=each.kind if each.kind in stages else None)
        for each in marked_boxes(sample)
        if each.label in objects or each.kind in stages
    ]
    asked = next((lesson for lesson in lessons if lesson.name == question.stage), None)
    if asked and sample.answer and sample.answer.label in asked.classes:
        question = replace(question, box=sample.box)
        return replace(sample, question=question, answer=Answer(sample.answer.label, (*marked,)))
    if not marked:
        return Sample(sample.id, question)
    first, *others = marked
    if detect and first.label in objects:
        stage = detect
        answer = Answer(first.label, (*others,), kind=first.kind)
    else:
        assert first.kind is not None
        stage = stages[first.kind]
        answer = Answer(first.kind, (*others,))
    return replace(sample, question=replace(question, stage=stage, box=first.box), answer=answer)


def with_classes(lesson: Lesson, classes: Mapping[str, Collection[str]]) -> Lesson:
    """With the further classes that a camera's stage of its name has. `classes` is by stage."""
    further = classes.get(lesson.name, ()) if lesson.kind is not LessonKind.OBJECT else ()
    return replace(lesson, classes=tuple(dict.fromkeys((*lesson.classes, *further))))
