"""Weights and images, by key."""

import os
import re
import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Protocol

from driftline.domain.errors import NotFoundError, StorageError

_PART = r"[a-z0-9][a-z0-9_.-]{0,99}"
_KEY = re.compile(rf"{_PART}(/{_PART}){{0,7}}")


def new_key(folder: str, suffix: str) -> str:
    """A key that was never used, such as `new_key("frames", ".jpg")`.

    Keys are never made from a user's text. A model's id is safe to use in `folder`.
    """
    return f"{folder}/{uuid.uuid4().hex}{suffix}"


class BlobStore(Protocol):
    """Keys are lower-case letters, digits and `_.-`, in parts joined by `/`. Thread-safe."""

    def put(self, key: str, data: bytes) -> None:
        """Store durably. A reader, or a crash, sees the old bytes or the new, never a mix."""

    def get(self, key: str) -> bytes:
        """Raises `NotFoundError` if there is no such blob."""

    def delete(self, key: str) -> None:
        """Does nothing if there is no such blob."""

    def list(self, prefix: str = "") -> list[str]:
        """The keys that start with `prefix`, sorted."""


class FolderBlobStore:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._staging = root / ".staging"
        root.mkdir(mode=0o700, exist_ok=True)
        # Whatever is here was cut short by a crash.
        shutil.rmtree(self._staging, ignore_errors=True)
        self._staging.mkdir(exist_ok=True)

    def put(self, key: str, data: bytes) -> None:
        path = self._path(key)
        staged: Path | None = None
        try:
            self._make_folder(path.parent)
            with tempfile.NamedTemporaryFile(dir=self._staging, delete=False) as file:
                staged = Path(file.name)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            staged.replace(path)
            _sync_folder(path.parent)
        except OSError as error:
            if staged is not None:
                staged.unlink(missing_ok=True)
            raise self._failure("write to", error) from None

    def get(self, key: str) -> bytes:
        try:
            return self._path(key).read_bytes()
        except FileNotFoundError:
            raise NotFoundError(f"The stored file {key} is no longer in the data folder.") from None
        except OSError as error:
            raise self._failure("read from", error) from None

    def delete(self, key: str) -> None:
        try:
            self._path(key).unlink(missing_ok=True)
        except OSError as error:
            raise self._failure("delete from", error) from None

    def list(self, prefix: str = "") -> list[str]:
        folder = prefix.rpartition("/")[0]
        top = self._path(folder) if folder else self._root
        keys = (p.relative_to(self._root).as_posix() for p in top.rglob("*") if p.is_file())
        return sorted(key for key in keys if key.startswith(prefix) and _KEY.fullmatch(key))

    def _path(self, key: str) -> Path:
        if not _KEY.fullmatch(key):
            raise ValueError(f"{key!r} is not a blob key")
        return self._root / key

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir(mode=0o700, exist_ok=True)
            _sync_folder(folder.parent)

    def _failure(self, verb: str, error: OSError) -> StorageError:
        return StorageError(
            f"Cannot {verb} {self._root}: {error.strerror}. "
            "Check the disk's free space and the folder's permissions."
        )


def _sync_folder(folder: Path) -> None:
    """A new name survives a power cut only once its folder has been flushed too."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
