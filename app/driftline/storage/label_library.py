"""Every answer that is stored: counted, listed and deleted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement, Connection, distinct, func, select

from driftline.domain.errors import NotFoundError
from driftline.domain.samples import Reason, Sample
from driftline.storage.blob_rows import delete_rows
from driftline.storage.sample_rows import BATCH, sample_from
from driftline.storage.samples import check_unchanged
from driftline.storage.store import Store
from driftline.storage.tables import samples

_ANSWERED = samples.c.answered_at.is_not(None)
_CLASS = func.coalesce(samples.c.answer["kind"].as_string(), samples.c.answer["label"].as_string())


@dataclass(frozen=True, slots=True)
class LabelFilter:
    """None lets everything through."""

    camera: str | None = None
    stage: str | None = None
    label: str | None = None
    """An answer's `kind` if it has one, and otherwise its `label`."""
    reason: Reason | None = None
    batch: str | None = None


@dataclass(frozen=True, slots=True)
class LabelTotal:
    camera: str
    stage: str
    label: str
    count: int


@dataclass(frozen=True, slots=True)
class StoredImport:
    batch: str
    camera: str
    at: float
    pictures: int


def totals(store: Store, camera: str | None) -> list[LabelTotal]:
    labels = select(samples.c.camera, samples.c.stage, _CLASS.label("name"))
    each = labels.where(*_matching(LabelFilter(camera))).subquery()
    counted = select(each, func.count()).group_by(*each.c).order_by(*each.c)
    with store.database.read() as connection:
        return [LabelTotal(*row) for row in connection.execute(counted)]


def page(store: Store, wanted: LabelFilter, offset: int, limit: int) -> tuple[int, list[Sample]]:
    """How many match, and some of them. The newest question is first, so a change moves none."""
    where = _matching(wanted)
    listed = select(samples).where(*where).order_by(samples.c.id.desc()).offset(offset).limit(limit)
    with store.database.read() as connection:
        total = connection.scalar(select(func.count()).select_from(samples).where(*where))
        return total or 0, [sample_from(row) for row in connection.execute(listed)]


def imports(store: Store, camera: str | None) -> list[StoredImport]:
    """The latest first."""
    columns = (BATCH.label("batch"), samples.c.camera, samples.c.asked_at, samples.c.image_key)
    each = select(*columns).where(BATCH.is_not(None), *_matching(LabelFilter(camera))).subquery()
    at = func.max(each.c.asked_at)
    listed = select(each.c.batch, each.c.camera, at, func.count(distinct(each.c.image_key)))
    grouped = listed.group_by(each.c.batch, each.c.camera).order_by(at.desc())
    with store.database.read() as connection:
        return [StoredImport(*row) for row in connection.execute(grouped)]


def delete_labels(store: Store, seen: Mapping[int, float | None]) -> list[Sample]:
    """All of them, or none if one has changed since its `answered_at` was `seen`.

    Returns those that were still there, without their answers.
    """
    with store.database.write() as connection:
        doomed, unused = _delete(connection, samples.c.id.in_(list(seen)))
        for sample in doomed:
            check_unchanged(sample, seen[sample.id])
    store.blobs.delete_all(unused)
    return _unanswered(doomed)


def delete_import(store: Store, batch: str) -> list[Sample]:
    """With those of its labels that were changed since. Returns them without their answers."""
    with store.database.write() as connection:
        doomed, unused = _delete(connection, BATCH.is_not_distinct_from(batch))
    if not doomed:
        raise NotFoundError("There is no such import. It may have been taken back already.")
    store.blobs.delete_all(unused)
    return _unanswered(doomed)


def _delete(connection: Connection, where: ColumnElement[bool]) -> tuple[list[Sample], set[str]]:
    doomed = [sample_from(row) for row in connection.execute(select(samples).where(where))]
    return doomed, delete_rows(connection, samples, where)[1]


def _unanswered(deleted: list[Sample]) -> list[Sample]:
    return [replace(sample, answer=None, answered_at=None) for sample in deleted]


def _matching(wanted: LabelFilter) -> list[ColumnElement[bool]]:
    pairs = (
        (samples.c.camera, wanted.camera),
        (samples.c.stage, wanted.stage),
        (_CLASS, wanted.label),
        (samples.c.reason, wanted.reason and wanted.reason.value),
        (BATCH, wanted.batch),
    )
    return [_ANSWERED, *(column == value for column, value in pairs if value is not None)]
