"""Gives stored versions the names that people have changed since they were trained.

That waits for a camera's next start, since one that runs may yet store a version with old names.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection, select, update

from driftline.domain.errors import NotFoundError
from driftline.domain.relabelling import Rename
from driftline.storage.blobs import new_key
from driftline.storage.reading import read_blob
from driftline.storage.store import Store
from driftline.storage.tables import camera_models, models, versions

Renames = Sequence[Rename]
"""In the order of the changes."""


def has_renames(store: Store, camera: str) -> bool:
    return bool(store.run(_read_pending, camera))


def apply_renames(store: Store, camera: str, rename: Callable[[Renames, bytes], bytes]) -> None:
    """For a camera that is stopped. A crash leaves each model with all old names or all new."""
    for model, renames in store.run(_read_pending, camera).items():
        keys = {}
        for version in store.models.versions(model):
            with suppress(NotFoundError):  # It is listed as damaged when it is next needed.
                data = read_blob(store.blobs, version.weights_key, partial(rename, renames))
                keys[version.weights_key] = new_key(f"weights/{model}", ".bin")
                store.blobs.put(keys[version.weights_key], data)
        store.run(_swap_weights, camera, model, keys, len(renames))
        store.blobs.delete_all(keys)


def _swap_weights(
    store: Store, camera: str, model: str, keys: Mapping[str, str], applied: int
) -> None:
    with store.database.write() as connection:
        for old, new in keys.items():
            change = update(versions).filter_by(model=model, weights_key=old)
            connection.execute(change.values(weights_key=new))
        later = _pending(connection, camera)[model][applied:]
        connection.execute(update(models).filter_by(id=model).values(renames=later or None))


def _read_pending(store: Store, camera: str) -> dict[str, Renames]:
    with store.database.read() as connection:
        return _pending(connection, camera)


def _pending(connection: Connection, camera: str) -> dict[str, Renames]:
    own = select(camera_models.c.model).filter_by(camera=camera)
    query = select(models).where(models.c.id.in_(own), models.c.renames.is_not(None))
    return {row.id: [Rename(*x) for x in row.renames] for row in connection.execute(query)}
