"""The data folder: where it is, and the lock that keeps it to one process."""

import fcntl
import os
import sys
from pathlib import Path

from driftline.domain.errors import StorageError


def default_data_dir() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support" / "driftline"
    base = Path(os.environ.get("XDG_DATA_HOME", ""))
    # The XDG specification says to ignore a relative path.
    return (base if base.is_absolute() else Path.home() / ".local" / "share") / "driftline"


def data_folder(given: Path | str | None) -> Path:
    """The one that was given, or else the default, as an absolute path."""
    return Path(default_data_dir() if given is None else given).expanduser().absolute()


def unusable(data_dir: Path, error: OSError) -> StorageError:
    return StorageError(
        f"Cannot write to the data folder {data_dir}: {error.strerror}. "
        "Fix that, or choose another folder with --data-dir."
    )


def make_folder(data_dir: Path) -> None:
    try:
        if data_dir.exists() and not data_dir.is_dir():
            raise StorageError(f"The data folder {data_dir} is a file. Give --data-dir a folder.")
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise unusable(data_dir, error) from None


class FolderLock:
    """Creates the folder and claims it. The kernel drops the claim however the process ends."""

    def __init__(self, data_dir: Path) -> None:
        make_folder(data_dir)
        try:
            descriptor = os.open(data_dir / "driftline.lock", os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise unusable(data_dir, error) from None
        self._file = os.fdopen(descriptor, "r+b", buffering=0)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._file.truncate()
            self._file.write(str(os.getpid()).encode())
        except BlockingIOError:
            holder = self._file.read(20)
            self.release()
            process = f" (process {holder.decode()})" if holder.isdigit() else ""
            raise StorageError(
                f"Another Driftline{process} is using the data folder {data_dir}. "
                "Stop it, or choose another folder with --data-dir."
            ) from None
        except OSError as error:
            self.release()
            raise unusable(data_dir, error) from None

    def release(self) -> None:
        if not self._file.closed:
            fcntl.flock(self._file, fcntl.LOCK_UN)  # A forked child would otherwise keep the claim.
            self._file.close()


def sync_path(path: Path) -> None:
    """Flush a file or a folder. A new name survives a power cut only once its folder is."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
