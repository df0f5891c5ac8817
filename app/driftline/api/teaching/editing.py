"""Renaming, merging and removing what people have taught."""

from dataclasses import replace

from starlette.concurrency import run_in_threadpool

from driftline.api.context import Context
from driftline.api.teaching.catalogue import Entry, catalogue, entry_named
from driftline.config.names import check_class_name, quoted, suggestion, tidy
from driftline.domain.errors import ConflictError, NotFoundError
from driftline.domain.lessons import LessonKind
from driftline.domain.pipeline import REGIONS
from driftline.domain.relabelling import Relabelling
from driftline.storage.class_edits import relabel


async def change_class(
    context: Context, lesson: str, old: str, new: str | None, *, merge: bool = False
) -> list[str]:
    """None removes it. Returns the destinations whose filters the site file will put back."""
    async with context.editing_cameras:
        entry = await entry_named(context, lesson)
        if old in entry.fixed:
            raise ConflictError(
                f"{quoted(old)} is listed in a pipeline file. Only what was taught can be changed."
            )
        if old not in entry.lesson.names:
            advice = suggestion(old, entry.lesson.names)
            raise NotFoundError(f"{quoted(lesson)} has no {quoted(old)}. {advice}")
        is_object = entry.lesson.kind is LessonKind.OBJECT
        change = Relabelling(entry.lesson, (old,), None, is_whole=is_object)
        if new is not None:
            new = check_class_name(tidy(new))
            if new == old:
                return []
            await _check_target(context, entry, old, new, merge=merge)
            change = replace(change, new=new, is_merge=merge)
        return await _carry_out(context, entry, change)


async def remove_lesson(context: Context, name: str) -> list[str]:
    """Of a pipeline's own stage, only what people have added goes."""
    async with context.editing_cameras:
        entry = await entry_named(context, name)
        change = Relabelling(entry.lesson, entry.lesson.names, None, is_whole=True)
        return await _carry_out(context, entry, change)


async def _check_target(context: Context, entry: Entry, old: str, new: str, *, merge: bool) -> None:
    kind = entry.lesson.kind
    entries = await catalogue(context)
    cameras = [x for x in context.site.cameras() if x.spec.name in entry.cameras]
    stages = [stage for camera in cameras for stage in camera.stages]
    siblings = set(entry.whole.names)
    taken = {name for x in stages if x.upstream != REGIONS for name in x.classes}
    if kind is LessonKind.OBJECT:
        siblings |= {name for x in stages if x.kind == "detect" for name in x.classes}
        siblings |= {name for name, x in entries.items() if x.lesson.kind is kind}
        taken |= {REGIONS, *entries, *(stage.name for stage in stages)}
    siblings.discard(old)
    if merge and new not in siblings:
        advice = suggestion(new, sorted(siblings))
        raise NotFoundError(f"There is no {quoted(new)} to merge it into. {advice}")
    if not merge and new in siblings:
        raise ConflictError(
            f"There is already a {quoted(new)}. Merge into it, or choose another name."
        )
    used = siblings if kind is LessonKind.STATES else siblings | (taken - {old})
    if not merge and new.casefold() in {name.casefold() for name in used}:
        raise ConflictError(f"The name {quoted(new)} is in use. Choose another.")


async def _carry_out(context: Context, entry: Entry, change: Relabelling) -> list[str]:
    running = context.site.cameras()
    is_object = entry.lesson.kind is LessonKind.OBJECT
    cameras = set(entry.cameras)
    # What goes by the same name there is untouched, so an alert that names it must go on.
    elsewhere = {
        name.casefold()
        for camera in running
        for stage in camera.stages
        if camera.spec.name not in cameras
        or not (stage.kind == "detect" if is_object else stage.name == entry.lesson.name)
        for name in stage.classes
    }
    stages = (x for camera in running if camera.spec.name in cameras for x in camera.stages)
    detect = next((stage.name for stage in stages if stage.kind == "detect"), change.detect)
    change = replace(change, detect=detect)
    async with context.alerts.changing_filters():
        from_file = await run_in_threadpool(relabel, context.store, change, cameras, elsewhere)
    before = {camera.spec.name: camera.spec for camera in running}
    for spec in await run_in_threadpool(context.store.cameras.list):
        if spec.name in before and (spec.name in cameras or spec != before[spec.name]):
            await context.site.update_camera(spec)
    return from_file
