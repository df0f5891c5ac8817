"""A site's lessons as they stand, and the cameras that have them on."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from starlette.concurrency import run_in_threadpool

from driftline.api.context import Context
from driftline.config.camera_pipeline import camera_pipeline
from driftline.config.names import quoted
from driftline.config.pipelines import MAX_STAGES, load_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError, ConflictError, NotFoundError, UserError
from driftline.domain.lessons import Lesson, LessonKind, with_classes
from driftline.domain.pipeline import REGIONS, ClassifyStage, Pipeline
from driftline.domain.status import CameraStatus


@dataclass(frozen=True, slots=True)
class Entry:
    """A pipeline's classify stage has one too, which is stored only once it is shared."""

    lesson: Lesson
    """With every class that people have added to a stage of its name."""
    fixed: tuple[str, ...] = ()
    """The further classes that pipeline files list."""
    sources: tuple[str, ...] = ()
    """The cameras whose answers are its examples."""
    holders: tuple[str, ...] = ()
    """Those whose pipeline file has its stage, whether or not they share it."""
    is_stored: bool = False

    @property
    def whole(self) -> Lesson:
        return replace(self.lesson, classes=(*self.fixed, *self.lesson.classes))

    @property
    def cameras(self) -> tuple[str, ...]:
        """All that may have answers or models that name its classes."""
        return tuple(dict.fromkeys((*self.sources, *self.holders)))


async def catalogue(context: Context) -> dict[str, Entry]:
    cameras = context.site.cameras()

    def read() -> dict[str, Entry]:
        sources = context.store.lessons.sources()
        entries = {
            name: Entry(lesson, sources=tuple(sources.get(name, ())), is_stored=True)
            for name, lesson in context.store.lessons.by_name().items()
        }
        files: dict[str, Pipeline] = {}
        for reference in {camera.spec.pipeline for camera in cameras}:
            with suppress(ConfigError):  # Its cameras say what is wrong with it.
                files[reference] = load_pipeline(reference)
        for camera in cameras:
            if pipeline := files.get(camera.spec.pipeline):
                entries |= _with_camera(entries, camera, pipeline)
        return {name: _without_fixed(entry) for name, entry in entries.items()}

    return await run_in_threadpool(read)


async def entry_named(context: Context, name: str) -> Entry:
    if entry := (await catalogue(context)).get(name):
        return entry
    raise NotFoundError(f"There is no lesson named {quoted(name)}. See the list of lessons.")


def has_on(spec: CameraSpec, name: str) -> bool:
    return any(lesson.name == name for lesson in spec.lessons)


async def switch_on(context: Context, specs: Sequence[CameraSpec], lesson: Lesson) -> None:
    """Store the lesson, and give the cameras these settings with it. Hold `editing_cameras`."""
    specs = [
        replace(spec, lessons=tuple({x.name: x for x in (*spec.lessons, lesson)}.values()))
        for spec in specs
    ]
    for spec in specs:
        await run_in_threadpool(_check_fit, spec, lesson)
    # Each reads the others' answers as it starts, so all must be sources by then.
    await run_in_threadpool(context.store.lessons.save, lesson, [spec.name for spec in specs])
    for spec in specs:
        if spec != context.camera(spec.name).spec:
            await context.site.update_camera(spec)


async def switch_off(context: Context, spec: CameraSpec, name: str) -> None:
    """Its regions stay, for when it is switched on again."""
    if has_on(spec, name):
        others = tuple(lesson for lesson in spec.lessons if lesson.name != name)
        await context.site.update_camera(replace(spec, lessons=others))


async def add_class(context: Context, camera: str, stage: str, name: str) -> None:
    """To the camera's stage, and to those that share it. None of them is started again."""
    await context.site.add_class(camera, stage, name)
    if not has_on(context.camera(camera).spec, stage):
        return
    lesson = (await run_in_threadpool(context.store.lessons.by_name))[stage]
    await run_in_threadpool(context.store.lessons.save, with_classes(lesson, {stage: [name]}))
    for other in context.site.cameras():
        if other.spec.name != camera and has_on(other.spec, stage):
            with suppress(UserError):  # Its stage rests, and takes the lesson's when it is back.
                await context.site.add_class(other.spec.name, stage, name)


def _with_camera(
    entries: Mapping[str, Entry], camera: CameraStatus, written: Pipeline
) -> dict[str, Entry]:
    classes = {stage.name: stage.classes for stage in camera.stages}
    found = {}
    for lesson in camera.spec.lessons:
        if entry := entries.get(lesson.name):
            found[lesson.name] = replace(entry, lesson=with_classes(entry.lesson, classes))
    for stage in written.classifiers:
        own = _lesson_of(stage, written)
        entry = entries.get(stage.name, Entry(own))
        if entry.lesson.kind is own.kind:
            found[stage.name] = replace(
                entry,
                lesson=with_classes(entry.lesson, classes),
                fixed=tuple(dict.fromkeys((*entry.fixed, *stage.classes))),
                holders=(*entry.holders, camera.spec.name),
            )
    return found


def _without_fixed(entry: Entry) -> Entry:
    added = tuple(name for name in entry.lesson.classes if name not in entry.fixed)
    return replace(entry, lesson=replace(entry.lesson, classes=added))


def _lesson_of(stage: ClassifyStage, pipeline: Pipeline) -> Lesson:
    if stage.upstream == REGIONS:
        return Lesson(stage.name, LessonKind.STATES)
    is_of_objects = pipeline.detect is not None and stage.upstream == pipeline.detect.name
    upstream = None if is_of_objects else stage.upstream
    return Lesson(stage.name, LessonKind.CLASSES, (), upstream, stage.select)


def _check_fit(spec: CameraSpec, lesson: Lesson) -> None:
    written = load_pipeline(spec.pipeline)
    camera = quoted(spec.name)
    if written.detect is None and lesson.kind is not LessonKind.STATES:
        raise ConflictError(
            f"The pipeline of {camera} has no detector, so it can learn only regions' states. "
            "Give it another pipeline first."
        )
    same = next((stage for stage in written.stages if stage.name == lesson.name), None)
    extends = isinstance(same, ClassifyStage) and _lesson_of(same, written).kind is lesson.kind
    if lesson.name == REGIONS or (same and not extends):
        raise ConflictError(
            f"{quoted(lesson.name)} means something else in the pipeline of {camera}. "
            "Choose another name."
        )
    if len(camera_pipeline(spec, written).stages) > MAX_STAGES:
        raise ConflictError(f"A camera has at most {MAX_STAGES} stages. Switch a lesson off first.")
