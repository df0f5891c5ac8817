"""Where converted models and the profiler's findings are kept. All of it can be made again."""

import fcntl
import hashlib
import json
import os
import platform
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from driftline import __version__
from driftline.domain.errors import StorageError
from driftline.inference.repairs import note_repair

_LIBRARIES = ("torch", "torchvision", "transformers", "timm", "onnxruntime", "openvino")
_CPU_FIELDS = ("model name", "flags", "CPU implementer", "CPU part", "Features")
_FORMAT = 3
_CHECKSUMS = "checksums.json"
_CHUNK_BYTES = 1 << 20
_DRAFT = ".draft-"
_ABANDONED_AFTER_S = 3600


def entry_for(cache_dir: Path, name: str, source: Path | None, *settings: object) -> Path:
    """The folder, perhaps not yet made, for these files and settings on this CPU and libraries."""
    files = sorted(source.iterdir()) if source and source.is_dir() else [source] if source else []
    stamps = [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
    return cache_dir / f"{_stem(name, settings)}-{_digest(stamps)}"


def entries_for(cache_dir: Path, name: str, *settings: object) -> list[Path]:
    """The folders that were made for these settings, from whatever files. Newest first."""
    entries = cache_dir.glob(f"{_stem(name, settings)}-*")
    return sorted(entries, key=lambda entry: entry.stat().st_mtime, reverse=True)


@contextmanager
def model_lock(cache_dir: Path, name: str, *settings: object) -> Iterator[None]:
    """Held by one thread on the machine at a time. A process that dies lets go of it."""
    path = cache_dir / f".lock-{_stem(name, settings)}"
    with ExitStack() as held:
        # A cache that cannot be written says so when there is something to write.
        with suppress(OSError):
            cache_dir.mkdir(parents=True, exist_ok=True)
            path.touch()
            held.enter_context(_locked(path))
        yield


def keep_if_whole(folder: Path) -> bool:
    """Whether `folder` holds all that was drafted into it. If it holds less, it is deleted.

    Loading is no test: garbage in a file of weights loads well, and gives wrong answers.
    """
    if _first_damaged(folder) is None:
        return folder.is_dir()
    # Checked again under the lock, since another process may have made it anew meanwhile.
    with suppress(FileNotFoundError), _locked(folder):
        if damaged := _first_damaged(folder):
            with _scratch(folder.parent) as trash:
                folder.rename(trash / folder.name)
            note_repair(f"The cached file {damaged} was missing or damaged, and is made again.")
    return folder.is_dir()


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yields an empty folder, which becomes `folder` in one step if the block succeeds."""
    with _scratch(folder.parent) as draft:
        yield draft
        checksums = {path.name: _checksum(path) for path in draft.iterdir()}
        (draft / _CHECKSUMS).write_text(json.dumps(checksums, indent=1))
        try:
            draft.rename(folder)
        except OSError:
            # Another process may have finished the same work first, and its copy is as good.
            if not folder.is_dir():
                raise


def write_record(path: Path, record: object) -> None:
    """Replace a JSON file in one step."""
    with _scratch(path.parent) as draft:
        (draft / path.name).write_text(json.dumps(record, indent=1))
        (draft / path.name).replace(path)


def read_record(path: Path) -> Any:
    """What `write_record` wrote, or None if it is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def _stem(name: str, settings: object) -> str:
    key = (settings, _FORMAT, __version__, [_version(n) for n in _LIBRARIES], _processor())
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:40]}-{_digest(key)}"


def _digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:12]


def _first_damaged(folder: Path) -> Path | None:
    checksums = read_record(folder / _CHECKSUMS)
    if not isinstance(checksums, dict):
        return folder / _CHECKSUMS if folder.is_dir() else None
    damaged = (name for name, expected in checksums.items() if _checksum(folder / name) != expected)
    return next((folder / name for name in damaged), None)


def _checksum(path: Path) -> int | None:
    """None if the file cannot be read."""
    checksum = 0
    try:
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                checksum = zlib.crc32(chunk, checksum)
    except OSError:
        return None
    return checksum


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    try:
        parent.mkdir(parents=True, exist_ok=True)
        _sweep(parent)
        with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=parent) as draft:
            yield Path(draft)
    except OSError as error:
        raise StorageError(
            f"Cannot write to the model cache {parent}: {error.strerror or error}. "
            "Free some space, or use a data folder that is writable."
        ) from error


def _sweep(parent: Path) -> None:
    """Remove the drafts of processes that were killed."""
    for draft in parent.glob(f"{_DRAFT}*"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(draft)


def _version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


def _processor() -> list[str]:
    try:
        lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    except OSError:
        lines = [platform.processor()]
    else:
        lines = [line for line in lines if line.startswith(_CPU_FIELDS)]
    return [platform.machine(), *lines]
