"""Learned models, and their versions."""

import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, insert, select, update

from driftline.domain.errors import NotFoundError
from driftline.domain.scores import Score
from driftline.domain.versions import Version, VersionState
from driftline.storage.blob_rows import delete_rows
from driftline.storage.blobs import BlobStore
from driftline.storage.database import Database
from driftline.storage.tables import camera_models, models, versions

_VERSIONS = TypeAdapter(list[Version])


@dataclass(frozen=True, slots=True)
class StoredModel:
    id: str
    """Random, and safe to use in a blob key."""
    pinned: bool
    classes: tuple[str, ...]
    """Those that people added, oldest first."""


class Models:
    """`model` is always a model's id. An unknown model or version raises `NotFoundError`."""

    def __init__(self, database: Database, blobs: BlobStore) -> None:
        self._database = database
        self._blobs = blobs

    def get_or_create(self, camera: str, pipeline: str, stage: str) -> StoredModel:
        """The model that this camera uses for this stage of the pipeline of that name."""
        use = {"camera": camera, "pipeline": pipeline, "stage": stage}
        with self._database.write() as connection:
            model = connection.scalar(select(camera_models.c.model).filter_by(**use))
            if model is None:
                model = uuid.uuid4().hex
                blank = {"pinned": False, "classes": [], "last_number": 0, "state": {}}
                connection.execute(insert(models).values(id=model, **blank))
                connection.execute(insert(camera_models).values(model=model, **use))
            return _stored(_model_row(connection, model))

    def pin(self, model: str, pinned: bool) -> None:
        with self._database.write() as connection:
            _change(connection, model, pinned=pinned)

    def add_class(self, model: str, name: str) -> tuple[str, ...]:
        """Add a class unless it is there already. Returns all that people have added."""
        with self._database.write() as connection:
            classes = tuple(dict.fromkeys([*_model_row(connection, model).classes, name]))
            _change(connection, model, classes=classes)
        return classes

    def load_state(self, model: str) -> dict[str, Any]:
        """The learner's own JSON document. Empty until it is first saved."""
        with self._database.read() as connection:
            return dict(_model_row(connection, model).state)

    def states(self) -> list[tuple[StoredModel, dict[str, Any]]]:
        """Every model, with its document."""
        with self._database.read() as connection:
            return [(_stored(row), row.state) for row in connection.execute(select(models))]

    def save_state(self, model: str, state: Mapping[str, Any]) -> None:
        """Replace the document. Put the blobs that it names first."""
        with self._database.write() as connection:
            _change(connection, model, state=dict(state))

    def add_version(
        self,
        model: str,
        *,
        condition: int,
        state: VersionState,
        created_at: float,
        weights_key: str,
        parent: int | None = None,
        before: Score | None = None,
        after: Score | None = None,
        people_labels: int = 0,
    ) -> Version:
        """Record weights that are already in the blob store, under a number never used before.

        Adding a `SERVING` version retires the one that served, in the same transaction.
        """
        with self._database.write() as connection:
            number = _model_row(connection, model).last_number + 1
            _change(connection, model, last_number=number)
            if state is VersionState.SERVING:
                _retire_serving(connection, model)
            connection.execute(
                insert(versions).values(
                    model=model,
                    number=number,
                    condition=int(condition),
                    state=state.value,
                    created_at=created_at,
                    weights_key=weights_key,
                    parent=parent,
                    score_before=_score_json(before),
                    score_after=_score_json(after),
                    people_labels=int(people_labels),
                )
            )
            return _find_version(connection, model, number)

    def set_state(self, model: str, number: int, state: VersionState) -> Version:
        """Making a version `SERVING` retires the one that served, atomically."""
        with self._database.write() as connection:
            if state is VersionState.SERVING:
                _retire_serving(connection, model)
            connection.execute(
                update(versions).filter_by(model=model, number=number).values(state=state.value)
            )
            return _find_version(connection, model, number)

    def version(self, model: str, number: int) -> Version:
        with self._database.read() as connection:
            return _find_version(connection, model, number)

    def serving(self, model: str) -> Version | None:
        with self._database.read() as connection:
            found = _versions(connection, model, versions.c.state == VersionState.SERVING.value)
        return found[0] if found else None

    def versions(self, model: str) -> list[Version]:
        """Newest first."""
        with self._database.read() as connection:
            return _versions(connection, model)

    def prune(self, model: str, *, newest: int, keep: Collection[int] = ()) -> list[Version]:
        """Delete retired, rejected and damaged versions with their weights, and return them.

        Spares the `newest` of those, and the numbers in `keep`, such as each condition's best.
        """
        ended = (VersionState.RETIRED, VersionState.REJECTED, VersionState.DAMAGED)
        with self._database.write() as connection:
            old = _versions(connection, model, versions.c.state.in_(ended))[newest:]
            doomed = [version for version in old if version.number not in keep]
            numbered = versions.c.number.in_([version.number for version in doomed])
            _, keys = delete_rows(connection, versions, versions.c.model == model, numbered)
        # After the commit: a crash may leave a stray file, but never a version without weights.
        self._blobs.delete_all(keys)
        return doomed


def _model_row(connection: Connection, model: str) -> Row[Any]:
    row = connection.execute(select(models).filter_by(id=model)).first()
    if row is None:
        raise NotFoundError(f"There is no model {model!r}.")
    return row


def _stored(row: Row[Any]) -> StoredModel:
    return StoredModel(row.id, row.pinned, tuple(row.classes))


def _change(connection: Connection, model: str, **values: object) -> None:
    _model_row(connection, model)
    connection.execute(update(models).filter_by(id=model).values(values))


def _retire_serving(connection: Connection, model: str) -> None:
    serving = update(versions).filter_by(model=model, state=VersionState.SERVING.value)
    connection.execute(serving.values(state=VersionState.RETIRED.value))


def _find_version(connection: Connection, model: str, number: int) -> Version:
    found = _versions(connection, model, versions.c.number == number)
    if not found:
        raise NotFoundError(f"This model has no version {number}. Choose one from its list.")
    return found[0]


def _versions(connection: Connection, model: str, *where: ColumnElement[bool]) -> list[Version]:
    scores = versions.c.score_before.label("before"), versions.c.score_after.label("after")
    query = select(versions, *scores).filter_by(model=model).where(*where)
    rows = connection.execute(query.order_by(versions.c.number.desc())).mappings()
    return _VERSIONS.validate_python([dict(row) for row in rows])


def _score_json(score: Score | None) -> dict[str, Any] | None:
    if score is None:
        return None
    return {"value": float(score.value), "count": int(score.count), "measure": score.measure.value}
