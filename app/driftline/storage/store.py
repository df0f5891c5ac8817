"""One data folder, opened."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

from driftline.storage.blobs import BlobStore, FolderBlobStore
from driftline.storage.cameras import Cameras
from driftline.storage.database import Database
from driftline.storage.folder import FolderLock, unusable
from driftline.storage.history import History
from driftline.storage.migrate import migrate
from driftline.storage.models import Models
from driftline.storage.samples import Samples
from driftline.storage.tokens import Tokens


class Store:
    """Everything that Driftline keeps.

    Every call may come from any thread, and blocks on the disk, so keep it off the event loop.
    A write is durable when it returns. A failing disk raises `StorageError`.
    """

    def __init__(
        self, data_dir: Path, database: Database, blobs: BlobStore, resources: ExitStack
    ) -> None:
        self.data_dir = data_dir
        self.cache_dir = data_dir / "cache"
        """For what can be made again, such as converted models and profiles."""
        self.blobs = blobs
        self.cameras = Cameras(database)
        self.models = Models(database, blobs)
        self.samples = Samples(database, blobs)
        self.history = History(database)
        self.tokens = Tokens(database)
        self._resources = resources

    @classmethod
    def open(cls, data_dir: Path | str) -> Store:
        """Create the folder if need be, claim it for this process, and migrate its database."""
        folder = Path(data_dir).expanduser().absolute()
        with ExitStack() as resources:
            resources.callback(FolderLock(folder).release)
            try:
                database = Database(folder / "driftline.db")
                resources.callback(database.close)
                migrate(database)
                blobs = FolderBlobStore(folder / "blobs")
                (folder / "cache").mkdir(mode=0o700, exist_ok=True)
            except OSError as error:
                raise unusable(folder, error) from None
            return cls(folder, database, blobs, resources.pop_all())

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()
