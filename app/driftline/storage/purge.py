"""Finds and deletes what removed cameras have left behind."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement, Connection, Table, delete, exists, func, select, update

from driftline.domain.errors import ConflictError
from driftline.domain.lessons import Lesson, shared_part, with_classes
from driftline.domain.samples import NOT_AN_OBJECT, Reason, Sample
from driftline.storage import tables
from driftline.storage.blob_rows import condition_pictures, delete_rows
from driftline.storage.cameras import read_cameras
from driftline.storage.event_tables import (
    camera_memories,
    clips,
    event_counts,
    event_series,
    events,
    visits,
)
from driftline.storage.lessons import read_sources, write_sources
from driftline.storage.outbox import drop_camera
from driftline.storage.queries import distinct_values
from driftline.storage.sample_rows import answer_values, question_values, sample_from
from driftline.storage.store import Store
from driftline.storage.tables import camera_models, cameras, models, samples, versions

_HISTORY = (tables.frame_stats, tables.score_points, tables.marks)
_LISTED = (
    camera_models,
    samples,
    event_series,
    clips,
    camera_memories,
    tables.kept_drawings,
    *_HISTORY,
)
"""Each has an index that begins with the camera, and other tables have rows only if one does."""
_DETECT = "detect"
"""The detect stage's name in every bundled pipeline. Storage reads no pipeline file."""
_BATCH = 2000
"""Rows or blobs at a time, so that other cameras' writes get their turn."""


@dataclass(frozen=True, slots=True)
class RemovedCamera:
    name: str
    events: int
    labels: int
    questions: int
    versions: int


def removed_cameras(store: Store) -> list[RemovedCamera]:
    """By name. A camera that only `driftline run` has analysed is among them."""
    with store.database.read() as connection:
        names = {name for table in _LISTED for name in distinct_values(connection, table.c.camera)}
        names -= set(connection.scalars(select(cameras.c.name)))
        return [_counted(connection, name) for name in sorted(names)]


def purge(store: Store, camera: str) -> None:
    """Delete all that it stored, except what another camera uses too.

    One that is cut short leaves the camera listed, and can be repeated. Raises `ConflictError`
    if the site has a camera of that name, or gets one meanwhile.
    """
    with _writing(store, camera) as connection:
        _bequeath_examples(connection, camera)
        drop_camera(connection, camera)
        for table in (tables.frame_summaries, camera_memories, tables.kept_drawings):
            connection.execute(delete(table).filter_by(camera=camera))
    _drop_in_batches(store, camera, events, _of_series(events, camera))
    for table in (visits, clips, samples, *_HISTORY):
        _drop_in_batches(store, camera, table, table.c.camera == camera)
    _drop_models(store, camera)
    with _writing(store, camera) as connection:
        connection.execute(delete(event_counts).where(_of_series(event_counts, camera)))
        connection.execute(delete(event_series).filter_by(camera=camera))
    store.database.reclaim()


def _bequeath_examples(connection: Connection, camera: str) -> None:
    """What it taught a lesson goes to a camera that has that lesson on, as if it were imported."""
    sources = read_sources(connection)
    answered = select(samples).filter_by(camera=camera).where(samples.c.answered_at.is_not(None))
    for heir in read_cameras(connection):
        shared = [lesson for lesson in heir.lessons if camera in sources[lesson.name]]
        for sample in map(sample_from, connection.execute(answered).all() if shared else ()):
            part = shared_part(sample, [_as_answered(x, sample) for x in shared], _DETECT)
            if part.answer:
                question = replace(part.question, camera=heir.name, reason=Reason.IMPORTED)
                values = question_values(question) | answer_values(part.answer, part.answered_at)
                connection.execute(update(samples).filter_by(id=sample.id).values(values))
    others = {name: [x for x in had_it if x != camera] for name, had_it in sources.items()}
    write_sources(connection, others)


def _as_answered(lesson: Lesson, sample: Sample) -> Lesson:
    """A stage that extends a pipeline's has that one's classes too, which are not stored."""
    label = sample.answer.label if sample.answer else NOT_AN_OBJECT
    return with_classes(lesson, {} if label == NOT_AN_OBJECT else {sample.question.stage: [label]})


def _counted(connection: Connection, camera: str) -> RemovedCamera:
    def count(table: Table, *where: ColumnElement[bool]) -> int:
        return connection.scalar(select(func.count()).select_from(table).where(*where)) or 0

    asked = samples.c.camera == camera
    is_answered = samples.c.answered_at.is_not(None)
    return RemovedCamera(
        name=camera,
        events=count(events, _of_series(events, camera)),
        labels=count(samples, asked, is_answered),
        questions=count(samples, asked, ~is_answered),
        versions=count(versions, versions.c.model.in_(_own_models(connection, camera))),
    )


def _drop_in_batches(store: Store, camera: str, table: Table, own: ColumnElement[bool]) -> None:
    batch = table.c.id.in_(select(table.c.id).where(own).limit(_BATCH))
    count = _BATCH
    while count == _BATCH:
        with _writing(store, camera) as connection:
            count, unused = delete_rows(connection, table, batch)
        store.blobs.delete_all(unused)


def _drop_models(store: Store, camera: str) -> None:
    with _writing(store, camera) as connection:
        own = _own_models(connection, camera)
    # No row names these, so after a crash only the model's own row could lead to them again.
    for model in own:
        store.blobs.delete_all([*store.blobs.list(f"replay/{model}/"), f"crops/{model}.npz"])
    with _writing(store, camera) as connection:
        _, unused = delete_rows(connection, versions, versions.c.model.in_(own))
        connection.execute(delete(camera_models).filter_by(camera=camera))
        removal = delete(models).where(models.c.id.in_(own)).returning(models.c.state)
        unused.update(*map(condition_pictures, connection.scalars(removal)))
        others = connection.scalars(select(models.c.state))
        unused.difference_update(*map(condition_pictures, others))
    store.blobs.delete_all(unused)


def _own_models(connection: Connection, camera: str) -> set[str]:
    """Those that no other camera refers to."""
    used = select(camera_models.c.model)
    is_own = camera_models.c.camera == camera
    return set(connection.scalars(used.where(is_own).except_(used.where(~is_own))))


def _of_series(table: Table, camera: str) -> ColumnElement[bool]:
    return table.c.series.in_(select(event_series.c.id).filter_by(camera=camera))


@contextmanager
def _writing(store: Store, camera: str) -> Iterator[Connection]:
    with store.database.write() as connection:
        if connection.scalar(select(exists().where(cameras.c.name == camera))):
            raise ConflictError(
                f"The site has a camera named {camera!r}, which uses this data. Remove it first."
            )
        yield connection
