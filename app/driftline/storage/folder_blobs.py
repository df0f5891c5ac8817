"""Blobs as files in the data folder."""

import errno
import fcntl
import os
import shutil
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from driftline.domain.errors import NotFoundError, OutageError
from driftline.storage.blobs import checked, is_key, missing
from driftline.storage.folder import sync_path
from driftline.storage.health import Health

FOLDER_NAME = "blobs"

_HELD = ".held"
"""Where deleted blobs wait for a backup, whose snapshot of the database may still name them."""
_COUNTING_SHARE = 0.002
"""The part of a core that goes on recounting, which finds what other processes wrote."""
_FAULTS_OF_A_FILE = (errno.EACCES, errno.EBADMSG, errno.EIO, errno.EISDIR)
"""As from a bad sector, or a file that another user has copied in."""


class FolderBlobStore:
    """`guard` is for a process that joins another's folder. It raises to forbid a change."""

    def __init__(self, root: Path, health: Health, guard: Callable[[], None] | None = None) -> None:
        self._root = root
        self._health = health
        self._guard = guard
        self._staging = root / ".staging"
        root.mkdir(mode=0o700, exist_ok=True)
        if guard is None:
            # Whatever is here was cut short by a crash.
            shutil.rmtree(self._staging, ignore_errors=True)
        self._staging.mkdir(exist_ok=True)
        (root / _HELD).mkdir(exist_ok=True)
        # A running total, since a million snapshots cannot be counted every minute.
        self._bytes: Counter[str] = Counter()
        self._recount_at = 0.0
        self._counting = threading.Lock()

    def put(self, key: str, data: bytes | memoryview) -> None:
        path = self._root / checked(key)
        staged: Path | None = None
        if self._guard:
            self._guard()
        try:
            self._make_folder(path.parent)
            with tempfile.NamedTemporaryFile(dir=self._staging, delete=False) as file:
                staged = Path(file.name)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            growth = _size(staged) - _size(path)
            staged.replace(path)
            self._count(key, growth)
            sync_path(path.parent)
        except OSError as error:
            if staged is not None:
                with suppress(OSError):
                    staged.unlink()
            raise self._failure("write to", error) from None
        self._health.wrote("files")

    def get(self, key: str) -> bytes:
        try:
            return (self._root / checked(key)).read_bytes()
        except FileNotFoundError:
            raise missing(key) from None
        except OSError as error:
            if error.errno in _FAULTS_OF_A_FILE and self._takes_files():
                raise NotFoundError(f"The file {key} cannot be read: {error.strerror}.") from None
            raise self._failure("read from", error) from None

    def delete(self, key: str) -> None:
        self.delete_all([key])

    def delete_all(self, keys: Collection[str]) -> None:
        if keys and self._guard:
            self._guard()
        try:
            must_hold = self._is_held()
            for key in keys:
                path = self._root / checked(key)
                size = _size(path)
                with suppress(FileNotFoundError):
                    if must_hold:
                        path.replace(_held_path(self._root, key))
                    else:
                        path.unlink()
                    self._count(key, -size)
        except OSError as error:
            raise self._failure("delete from", error) from None

    def older_than(self, before: float) -> Iterator[str]:
        return (key for key, found in self._stats() if found.st_mtime < before)

    def usage(self) -> dict[str, int]:
        """It also drops what a finished backup was holding, which the total leaves out."""
        try:
            # Listed first: a backup that begins after the check has no use for these.
            held = list((self._root / _HELD).iterdir())
            for path in held if held and not self._is_held() else ():
                path.unlink(missing_ok=True)
        except OSError as error:
            raise self._failure("delete from", error) from None
        if time.monotonic() > self._recount_at:
            began = time.thread_time()
            counted: Counter[str] = Counter()
            for key, found in self._stats():
                counted[key.partition("/")[0]] += found.st_blocks * 512
            with self._counting:
                self._bytes = counted
            self._recount_at = time.monotonic() + (time.thread_time() - began) / _COUNTING_SHARE
        with self._counting:
            return dict(+self._bytes)

    def list(self, prefix: str = "") -> list[str]:
        folder = prefix.rpartition("/")[0]
        try:
            keys = _walk(self._root, folder and f"{checked(folder)}/")
            return sorted(key for key in keys if key.startswith(prefix))
        except OSError as error:
            raise self._failure("read from", error) from None

    def _stats(self) -> Iterator[tuple[str, os.stat_result]]:
        try:
            for key in _walk(self._root):
                with suppress(FileNotFoundError):
                    yield key, (self._root / key).stat()
        except OSError as error:
            raise self._failure("read from", error) from None

    def _count(self, key: str, growth: int) -> None:
        with self._counting:
            self._bytes[key.partition("/")[0]] += growth

    def _is_held(self) -> bool:
        with self._counting:  # Two threads that ask at once would take each other for a backup.
            return is_held(self._root)

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir(mode=0o700, exist_ok=True)
            sync_path(folder.parent)

    def _takes_files(self) -> bool:
        """Tells a fault of one file from one of the whole disk."""
        try:
            tempfile.TemporaryFile(dir=self._staging).close()
        except OSError:
            return False
        return True

    def _failure(self, verb: str, error: OSError) -> OutageError:
        return self._health.failed(
            "files",
            f"Cannot {verb} {self._root}: {error.strerror}. "
            "Check the disk's free space and the folder's permissions.",
        )


@contextmanager
def holding(root: Path) -> Iterator[Callable[[], Iterator[tuple[str, bytes]]]]:
    """For a backup, from any process. Yields a reader of all the blobs that were there then.

    A blob that is deleted meanwhile may come twice.
    """

    def read() -> Iterator[tuple[str, bytes]]:
        for key in _walk(root):
            try:
                yield key, (root / key).read_bytes()
            except OSError as error:  # The backup names what it lacks.
                if error.errno not in (errno.ENOENT, *_FAULTS_OF_A_FILE):
                    raise
        # Last, so that a blob that moves here meanwhile is seen by one loop or the other.
        for path in (root / _HELD).glob("*"):
            with suppress(FileNotFoundError):
                yield path.name.replace("+", "/"), path.read_bytes()

    # A site that has lost the whole folder still has its rows to save.
    with _locked(root, fcntl.LOCK_SH) if root.exists() else nullcontext():
        yield read


def is_held(root: Path) -> bool:
    """Whether a backup is running, so that deleting a blob frees no space yet."""
    try:
        with _locked(root, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def _walk(root: Path, folder: str = "") -> Iterator[str]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(root / folder) as entries:
        for entry in entries:
            if is_key(key := folder + entry.name):
                yield from _walk(root, f"{key}/") if entry.is_dir() else [key]


def _held_path(root: Path, key: str) -> Path:
    return root / _HELD / key.replace("/", "+")


def _size(path: Path) -> int:
    try:
        return path.stat().st_blocks * 512
    except FileNotFoundError:
        return 0
