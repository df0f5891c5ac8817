"""Removes the oldest questions that nobody has answered."""

from sqlalchemy import select

from driftline.storage.blob_rows import delete_rows
from driftline.storage.store import Store
from driftline.storage.tables import samples


def drop_questions(store: Store, before: float, limit: int, since: float) -> int:
    """The oldest `limit` between those times, with their pictures. Says how many there were."""
    at = samples.c.asked_at
    old = select(samples.c.id).where(samples.c.answered_at.is_(None), at >= since, at < before)
    with store.database.write() as connection:
        doomed = samples.c.id.in_(old.order_by(at).limit(limit))
        count, unused = delete_rows(connection, samples, doomed)
    store.blobs.delete_all(unused)
    return count
