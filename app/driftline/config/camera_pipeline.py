"""The pipeline that a camera runs: its file's, with what it looks for and its lessons."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

from driftline.config.pipelines import load_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.detector_classes import find_class
from driftline.domain.lessons import Lesson, LessonKind
from driftline.domain.pipeline import REGIONS, ClassifyStage, DetectStage, ObjectSpec, Pipeline

_TAUGHT_THRESHOLD = 0.5
"""A pipeline file's default."""


def camera_pipeline(spec: CameraSpec, written: Pipeline | None = None) -> Pipeline:
    """`written` is its pipeline file, if that has been read already.

    A stage that nothing can reach is left out. It keeps its models, which go by its name.
    Blocks, and raises `ConfigError`.
    """
    written = written or load_pipeline(spec.pipeline)
    if spec.looks_for is None and not spec.lessons and not any(x.lesson for x in spec.regions):
        return written
    detect = written.detect and _detect(written.detect, written.classifiers, spec)
    stages = {stage.name: stage for stage in written.classifiers}
    for lesson in spec.lessons:
        if lesson.kind is not LessonKind.OBJECT:
            stage = stages.get(lesson.name) or _new_stage(lesson, written.detect)
            classes = tuple(dict.fromkeys((*stage.classes, *lesson.classes)))
            stages[lesson.name] = replace(stage, classes=classes)
    if written.detect:
        stages.pop(written.detect.name, None)
    own = {stage.name for stage in written.classifiers}
    placed = [_with_regions(stage, spec, is_own=stage.name in own) for stage in stages.values()]
    return replace(written, detect=detect, classifiers=_reachable(placed, detect))


def offered_objects(detect: DetectStage) -> dict[str, ObjectSpec]:
    """The file's objects, and the usual groups of its teacher's classes, such as `animal`."""
    general = _general().detect
    usual = general.objects if general and general.model.source == detect.model.source else ()
    objects = {spec.label: spec for spec in detect.objects}
    return objects | {spec.label: spec for spec in usual if spec.label not in objects}


@cache
def _general() -> Pipeline:
    return load_pipeline("general")


def _detect(
    stage: DetectStage, classifiers: Collection[ClassifyStage], spec: CameraSpec
) -> DetectStage | None:
    chosen = list(stage.objects)
    if (names := spec.looks_for) is not None:
        # With `vehicle`, cars are reported already, and what was taught about them must go on.
        working = (x for x in classifiers if x.upstream == stage.name and x.select in names)
        told_apart = {name for x in working for name in x.classes} - set(stage.labels)
        chosen = _chosen(stage, [name for name in names if name not in told_apart])
    objects = {each.label: each for each in chosen}
    for lesson in spec.lessons:
        if lesson.kind is LessonKind.OBJECT:
            objects.setdefault(lesson.name, ObjectSpec(lesson.name, (), _TAUGHT_THRESHOLD))
    found = tuple(objects.values())
    if found == stage.objects:
        return stage
    return replace(stage, objects=found, written=stage.objects) if found else None


def _chosen(stage: DetectStage, names: Collection[str]) -> list[ObjectSpec]:
    """A class that is ticked by itself, such as `dog`, leaves its group."""
    offered = offered_objects(stage)
    single = [name for name in names if name not in offered]
    objects = []
    for spec in offered.values():
        sources = tuple(name for name in spec.sources if find_class(name, single) is None)
        if spec.label in names and (sources or not spec.sources):
            objects.append(replace(spec, sources=sources))
    return objects + [ObjectSpec(name, (name,), None) for name in single]


def _new_stage(lesson: Lesson, detect: DetectStage | None) -> ClassifyStage:
    """With no teacher, so it sees colours."""
    upstream = lesson.upstream or (detect.name if detect else "")
    if lesson.kind is LessonKind.STATES:
        upstream = REGIONS
    model = _general().classifiers[0].model
    return ClassifyStage(lesson.name, model, upstream, lesson.subject, (), taught=False)


def _with_regions(stage: ClassifyStage, spec: CameraSpec, *, is_own: bool) -> ClassifyStage:
    """A region that was drawn for a lesson goes to that stage alone, and the rest to the file's."""
    if stage.upstream != REGIONS or (is_own and not any(each.lesson for each in spec.regions)):
        return stage
    wanted = (stage.name, None) if is_own else (stage.name,)
    return replace(stage, regions=tuple(x.name for x in spec.regions if x.lesson in wanted))


def _reachable(
    stages: Collection[ClassifyStage], detect: DetectStage | None
) -> tuple[ClassifyStage, ...]:
    """Each after its upstream stage."""
    found: dict[str, ClassifyStage] = {}

    def is_reached(stage: ClassifyStage) -> bool:
        if stage.upstream == REGIONS:
            return stage.regions != ()
        if detect and stage.upstream == detect.name:
            return stage.select in (None, *detect.labels)
        return stage.upstream in found

    while reached := next((x for x in stages if x.name not in found and is_reached(x)), None):
        found[reached.name] = reached
    return tuple(found.values())
