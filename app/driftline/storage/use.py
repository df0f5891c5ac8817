"""How much space a site takes, and has left."""

import shutil
from collections import Counter

from driftline.storage.folder_blobs import FOLDER_NAME, is_held
from driftline.storage.store import Store

_FREE_SHARE = 0.05
_MOST_FREE_BYTES = 500 * 10**6
"""The space that should stay free is the smaller of these."""
_FOR_EVENTS = 0.5
"""The share of that space which no clip may take."""
_USES = {
    "events": "snapshots",
    "clips": "clips",
    "frames": "labelling",
    "weights": "models",
    "conditions": "models",
    "replay": "training",
    "crops": "training",
}


class StorageUse:
    """Every method blocks."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def by_use(self) -> dict[str, int]:
        """The bytes taken on the disk."""
        usage = Counter(dict.fromkeys(("database", *_USES.values(), "other"), 0))
        for folder, size in self._store.blobs.usage().items():
            usage[_USES.get(folder, "other")] += size
        inside = usage.total() if self._store.database_url else 0
        usage["database"] = max(self._store.database.file_bytes() - inside, 0)
        return dict(usage)

    def needed_bytes(self) -> int:
        """Without the space of deleted rows, which the database has yet to give back."""
        return self._store.database.row_bytes() + sum(self._store.blobs.usage().values())

    def free_bytes(self) -> int | None:
        """On the data folder's disk. None with PostgreSQL."""
        return None if self._store.database_url else shutil.disk_usage(self._store.data_dir).free

    def has_room_for(self, size_bytes: int) -> bool:
        """Whether a clip of that size would leave the disk enough for events."""
        return self.free_bytes() is None or self.lacking_bytes(_FOR_EVENTS) + size_bytes <= 0

    def excess_clip_bytes(self) -> float:
        """Clips take no more than the disk has left, so that they never crowd out the rest."""
        free = self.free_bytes()
        if free is None or is_held(self._store.data_dir / FOLDER_NAME):
            return 0
        return (self._store.blobs.usage().get("clips", 0) - free) / 2

    def bytes_to_free(self, margin: float = 1.2) -> float:
        # A running backup holds on to what is removed, and may itself be what fills the disk.
        lacking = self.lacking_bytes(margin)
        return 0 if lacking > 0 and is_held(self._store.data_dir / FOLDER_NAME) else lacking

    def lacking_bytes(self, margin: float) -> float:
        """How far the data folder's disk is below the space that should stay free."""
        if self._store.database_url:
            return 0
        disk = shutil.disk_usage(self._store.data_dir)
        return margin * min(_FREE_SHARE * disk.total, _MOST_FREE_BYTES) - disk.free
