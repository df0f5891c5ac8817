"""How many examples each lesson has, and which it still needs."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeAlias

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from driftline.api.context import Context
from driftline.api.teaching.catalogue import Entry, catalogue, has_on
from driftline.domain.lessons import LessonKind, examples_in
from driftline.domain.samples import Sample
from driftline.domain.status import CameraStatus

WANTED = {LessonKind.OBJECT: 10, LessonKind.CLASSES: 5, LessonKind.STATES: 3}
"""Of each name. A region always looks much the same, and an object must be found anywhere."""
_NIGHT = "at night"
_DAY = "by day"

_Lights: TypeAlias = Mapping[tuple[str, int], str]
"""Night or day, by camera and condition."""


class ClassOut(BaseModel):
    name: str
    examples: int
    editable: bool
    """False for one that a pipeline file lists."""


class LessonOut(BaseModel):
    """An object is its own one class. `needs` says, in sentences, what to show it next."""

    name: str
    kind: LessonKind
    subject: str | None
    classes: list[ClassOut]
    wanted: int
    enough: bool
    needs: list[str]
    cameras: list[str]
    taught_on: list[str]


async def lessons_out(context: Context, only: str | None = None) -> list[LessonOut]:
    """A pipeline's stage is among them once people have taught it something."""
    entries = [x for name, x in (await catalogue(context)).items() if only in (None, name)]
    names = {camera for entry in entries for camera in entry.cameras}
    answered = await run_in_threadpool(
        lambda: {name: context.store.samples.answered(name) for name in names}
    )
    lights = {
        (model.camera, condition.number): _light(condition.name)
        for model in (await context.site.models() if entries else ())
        for condition in model.conditions
    }
    cameras = context.site.cameras()
    shown = await run_in_threadpool(lambda: [_out(x, answered, lights, cameras) for x in entries])
    return [
        out
        for entry, out in zip(entries, shown, strict=True)
        if only or entry.is_stored or entry.lesson.classes or out.taught_on
    ]


def _light(condition: str) -> str:
    """From a condition's description. A picture without colour is lit by infrared."""
    return _NIGHT if condition.startswith("dark") or "no colour" in condition else _DAY


def _out(
    entry: Entry,
    answered: Mapping[str, Sequence[Sample]],
    lights: _Lights,
    cameras: Sequence[CameraStatus],
) -> LessonOut:
    lesson = entry.whole
    examples = [
        (marked.label, camera, lights.get((camera, sample.question.condition)))
        for camera in entry.cameras
        for sample in answered[camera]
        for marked in examples_in(sample, lesson)
    ]
    counts = Counter(name for name, _, _ in examples)
    # The teacher supplies the examples of the classes that a file lists for objects.
    names = (
        entry.lesson.names if entry.fixed and lesson.kind is LessonKind.CLASSES else lesson.names
    )
    lacking = list(_lacking(entry, names, counts))
    on = [camera for camera in cameras if has_on(camera.spec, lesson.name)]
    unlit = _unlit(names, {(name, light) for name, _, light in examples if light})
    return LessonOut(
        name=lesson.name,
        kind=lesson.kind,
        subject=lesson.subject,
        classes=[
            ClassOut(name=name, examples=counts[name], editable=name not in entry.fixed)
            for name in lesson.names
        ],
        wanted=WANTED[lesson.kind],
        enough=not lacking,
        needs=[*(lacking or unlit), *_resting(entry, on)],
        cameras=[camera.spec.name for camera in on],
        taught_on=list(dict.fromkeys(camera for _, camera, _ in examples)),
    )


def _lacking(entry: Entry, names: Sequence[str], counts: Counter[str]) -> Iterator[str]:
    kind = entry.lesson.kind
    if kind is not LessonKind.OBJECT and len(entry.whole.classes) < 2:
        word = "state" if kind is LessonKind.STATES else "class"
        yield f"Show it another {word}: it needs two to tell apart."
    for name in names:
        more = WANTED[kind] - counts[name]
        if not counts[name]:
            yield f"No example of {name} yet."
        elif more > 0:
            yield f"{more} more of {name}, from other pictures."


def _unlit(names: Sequence[str], seen: Collection[tuple[str, str]]) -> list[str]:
    needs = []
    for light in (_DAY, _NIGHT) if seen else ():
        missing = [name for name in names if (name, light) not in seen]
        if missing and len(missing) == len(names):
            needs.append(f"None {light} yet.")
        else:
            needs += [f"No example of {name} {light} yet." for name in missing]
    return needs


def _resting(entry: Entry, cameras: Sequence[CameraStatus]) -> Iterator[str]:
    lesson = entry.lesson
    for camera in cameras if lesson.kind is not LessonKind.OBJECT else ():
        if not camera.stages or any(stage.name == lesson.name for stage in camera.stages):
            continue
        if lesson.kind is LessonKind.STATES:
            yield f"{camera.spec.name} has no region for it yet. Teach it one example there."
        else:
            yield f"{camera.spec.name} does not look for {lesson.subject}, so it rests there."
