"""Finds the blobs that nothing names, which a crash between a blob and its row leaves behind."""

from collections.abc import Iterator
from itertools import islice

from driftline.storage.blob_rows import condition_pictures, unnamed
from driftline.storage.store import Store

_SWEPT = ("clips/", "conditions/", "events/", "frames/", "probes/", "weights/")
"""Other blobs, such as replay frames, are found by their key and have no row."""
_BATCH = 500


def sweep(store: Store, before: float) -> Iterator[int]:
    """Delete those written before that time, a batch for each step, and yield how many went."""
    spared = {key for _, state in store.models.states() for key in condition_pictures(state)}
    old = store.blobs.older_than(before)
    while batch := list(islice(old, _BATCH)):
        strays = {key for key in batch if key.startswith(_SWEPT) and key not in spared}
        with store.database.read() as connection:
            strays = unnamed(connection, strays)
        store.blobs.delete_all(strays)
        yield len(strays)
