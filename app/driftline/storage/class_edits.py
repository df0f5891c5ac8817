"""Renames, merges and removes what people have taught, wherever its name is stored."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import Connection, delete, select, update

from driftline.domain.errors import ConflictError
from driftline.domain.lessons import Lesson, LessonKind
from driftline.domain.pipeline import UNKNOWN
from driftline.domain.relabelling import Relabelling, Rename
from driftline.storage.blob_rows import delete_rows
from driftline.storage.cameras import read_cameras, write_camera
from driftline.storage.class_filters import follow_in_filters
from driftline.storage.lessons import read_lessons, read_sources, write_lesson, write_sources
from driftline.storage.sample_rows import answer_values, question_values, sample_from
from driftline.storage.store import Store
from driftline.storage.tables import camera_models, lessons, models, samples


def relabel(
    store: Store,
    change: Relabelling,
    cameras: Collection[str],
    used_elsewhere: Collection[str],
) -> list[str]:
    """All of it in one transaction, on these cameras. Each must be started again afterwards.

    `used_elsewhere` has, in lower case, the names that mean something else too. Filters keep them.
    Returns the destinations whose filters the site file will put back.
    Raises `ConflictError` if a removal would leave something without a meaning.
    """
    with store.database.write() as connection:
        from_file = follow_in_filters(connection, change, cameras, used_elsewhere)
        _change_lessons(connection, change)
        # A student has an output for each object, so only a new name can be given to one.
        if change.lesson.kind is not LessonKind.OBJECT or (change.new and not change.is_merge):
            _change_models(connection, change, cameras)
        unused = _change_samples(connection, change, cameras)
    store.blobs.delete_all(unused)
    return from_file


def _change_lessons(connection: Connection, change: Relabelling) -> None:
    name = change.lesson.name
    stored = read_lessons(connection)
    specs = read_cameras(connection)
    upstream = None if change.lesson.kind is LessonKind.OBJECT else name
    for other in stored.values():
        if other.upstream == upstream and other.subject in change.old:
            if change.new is None:
                raise ConflictError(
                    f"The lesson {other.name!r} tells apart {other.subject!r}. Remove it first."
                )
            write_lesson(connection, replace(other, subject=change.new))
    if name not in stored:
        return
    if not change.is_whole:
        write_lesson(connection, replace(stored[name], classes=change.names(stored[name].classes)))
        return
    heir: Lesson | None = None
    if change.new in stored:
        heir = stored[change.new]
    elif change.new and not change.is_merge:
        heir = replace(stored[name], name=change.new)
        write_lesson(connection, heir)
    if heir:
        sources = read_sources(connection)
        write_sources(connection, {heir.name: sources[heir.name] + sources[name]})
    connection.execute(delete(lessons).filter_by(name=name))
    for spec in specs:
        kept = (heir if lesson.name == name else lesson for lesson in spec.lessons)
        own = tuple({lesson.name: lesson for lesson in kept if lesson}.values())
        regions = tuple(region for region in spec.regions if region.lesson != name)
        write_camera(connection, replace(spec, lessons=own, regions=regions))


def _change_models(connection: Connection, change: Relabelling, cameras: Collection[str]) -> None:
    is_object = change.lesson.kind is LessonKind.OBJECT
    stage = change.detect if is_object else change.lesson.name
    used = select(camera_models.c.model).filter_by(stage=stage)
    of_stage = models.c.id.in_(used.where(camera_models.c.camera.in_(cameras)))
    renames = [Rename(old, change.new or UNKNOWN, is_object) for old in change.old]
    for row in connection.execute(select(models).where(of_stage)).all():
        values = {"classes": change.names(row.classes), "renames": (row.renames or []) + renames}
        connection.execute(update(models).filter_by(id=row.id).values(values))


def _change_samples(
    connection: Connection, change: Relabelling, cameras: Collection[str]
) -> set[str]:
    """Returns the blobs to delete once that is committed."""
    unused: set[str] = set()
    for row in connection.execute(select(samples).where(samples.c.camera.in_(cameras))).all():
        sample = sample_from(row)
        if (new := change.sample(sample)) is None:
            unused |= delete_rows(connection, samples, samples.c.id == sample.id)[1]
        elif new != sample:
            values = question_values(new.question)
            if new.answer:
                values |= answer_values(new.answer, new.answered_at)
            connection.execute(update(samples).filter_by(id=sample.id).values(values))
    return unused
