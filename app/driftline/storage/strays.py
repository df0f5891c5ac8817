"""Finds the blobs that nothing names, which a crash between a blob and its row leaves behind."""

from collections.abc import Collection, Iterator
from itertools import islice

from sqlalchemy import select

from driftline.storage.store import Store
from driftline.storage.tables import BLOB_KEY, metadata

_SWEPT = ("conditions/", "events/", "frames/", "probes/", "weights/")
"""Other blobs, such as replay frames, are found by their key and have no row."""
_BATCH = 500


def sweep(store: Store, before: float, spared: Collection[str]) -> Iterator[int]:
    """Delete those written before that time, a batch for each step, and yield how many went.

    `spared` holds the keys that are named elsewhere than in a column.
    """
    columns = [c for table in metadata.tables.values() for c in table.c if c.info == BLOB_KEY]
    old = store.blobs.older_than(before)
    while batch := list(islice(old, _BATCH)):
        strays = {key for key in batch if key.startswith(_SWEPT) and key not in spared}
        with store.database.read() as connection:
            for column in columns:
                if strays:
                    strays -= set(connection.scalars(select(column).where(column.in_(strays))))
        store.blobs.delete_all(strays)
        yield len(strays)
