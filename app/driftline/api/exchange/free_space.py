"""The space that an import may take: what is free, or on a full site one round of trimming."""

import math

from driftline.domain.errors import StorageError
from driftline.storage.retention import TRIM_ABOVE, TRIM_TO
from driftline.storage.store import Store
from driftline.storage.use import StorageUse

_BLOCK_BYTES = 4096
_SAMPLE_BYTES = 1500
"""A row with its indexes, both in the database and in its log."""


class FreeSpace:
    """Raises `StorageError` once more is taken than there was at first."""

    def __init__(self, store: Store) -> None:
        self._taken_bytes = 0
        self._quota_bytes = math.inf
        if quota := store.health.space.quota_bytes:
            usage = StorageUse(store).by_use()
            # A full site never has more than this free, and trims it again and again in any case.
            removable_bytes = usage["clips"] + usage["snapshots"]
            trimmed_bytes = min((TRIM_ABOVE - TRIM_TO) * quota, removable_bytes)
            self._quota_bytes = max(TRIM_ABOVE * quota - sum(usage.values()), trimmed_bytes)
        self._disk_bytes = spare_disk_bytes(store)

    def take_picture(self, size_bytes: int) -> None:
        self._take(math.ceil(size_bytes / _BLOCK_BYTES) * _BLOCK_BYTES)

    def take_samples(self, count: int) -> None:
        self._take(count * _SAMPLE_BYTES)

    def _take(self, size_bytes: int) -> None:
        self._taken_bytes += size_bytes
        if self._taken_bytes > self._quota_bytes:
            raise StorageError(
                f"These labels need more than the {_megabytes(self._quota_bytes)} that the storage "
                "quota has to spare, so nothing was stored. Raise --quota-gb, or import fewer."
            )
        check_disk(self._taken_bytes, self._disk_bytes)


def spare_disk_bytes(store: Store) -> float:
    if store.database_url:  # Its disk is the database server's.
        return math.inf
    return -StorageUse(store).lacking_bytes(margin=1)


def check_disk(needed_bytes: int, spare_bytes: float) -> None:
    if needed_bytes > spare_bytes:
        raise StorageError(
            f"These labels need more than the {_megabytes(spare_bytes)} that the data folder's "
            "disk has to spare, so nothing was stored. Free some space, or import fewer."
        )


def _megabytes(size_bytes: float) -> str:
    return f"{max(size_bytes, 0) / 1e6:,.1f} MB"
