"""Where converted models and the profiler's findings are kept. All of it can be made again."""

import hashlib
import json
import platform
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from driftline import __version__
from driftline.domain.errors import StorageError

_LIBRARIES = ("torch", "torchvision", "transformers", "timm", "onnxruntime", "openvino")
_CPU_FIELDS = ("model name", "flags", "CPU implementer", "CPU part", "Features")
_FORMAT = 2
_DRAFT = ".draft-"
_ABANDONED_AFTER_S = 3600


def entry_for(cache_dir: Path, name: str, source: Path | None, *settings: object) -> Path:
    """The folder, perhaps not yet made, for these files and settings on this CPU and libraries."""
    files = sorted(source.iterdir()) if source and source.is_dir() else [source] if source else []
    stamps = [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
    key = repr(
        (stamps, settings, _FORMAT, __version__, [_version(n) for n in _LIBRARIES], _processor())
    )
    digest = hashlib.sha256(key.encode()).hexdigest()[:16]
    return cache_dir / f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:40]}-{digest}"


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yields an empty folder, which becomes `folder` in one step if the block succeeds."""
    with _scratch(folder.parent) as draft:
        yield draft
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
