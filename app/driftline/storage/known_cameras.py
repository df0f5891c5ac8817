"""The names under which something is kept for a camera."""

from sqlalchemy import select

from driftline.storage.store import Store
from driftline.storage.tables import camera_models, cameras


def known_names(store: Store) -> set[str]:
    """Also those of cameras that were only run, or were removed, whose models stay."""
    with store.database.read() as connection:
        return set(connection.scalars(select(cameras.c.name).union(select(camera_models.c.camera))))
