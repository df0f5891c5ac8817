"""Writes result lines as they come, off the event loop."""

import json
import os
import queue
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from driftline.domain.errors import ConfigError, StorageError
from driftline.domain.results import FrameResult


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Before any work is done, and before anything is overwritten."""
    taken = {os.path.realpath(each) for each in inputs if each}
    for path in filter(None, outputs):
        if os.path.realpath(path) in taken:
            raise ConfigError(
                f"{path} would be overwritten, and this command needs it. Name another file."
            )
        try:
            is_usable = not path.is_dir() and path.absolute().parent.is_dir()
        except OSError as error:
            raise ConfigError(
                f"Cannot write {path}: {error.strerror}. Name another file."
            ) from None
        if not is_usable:
            raise ConfigError(f"Cannot write {path}. Name a file in a folder that exists.")
        if not os.access(path if path.exists() else path.absolute().parent, os.W_OK):
            raise ConfigError(f"Cannot write {path}: Permission denied. Name another file.")
        taken.add(os.path.realpath(path))


def save(path: Path | None, write: Callable[[Path], object]) -> None:
    """Write an output, if it was asked for."""
    try:
        if path:
            write(path)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}. Name another file.") from None


class ResultsFile:
    """`error` is set as soon as a write fails, and `close` raises it."""

    def __init__(self, path: Path) -> None:
        self.error: StorageError | None = None
        self._path = path
        self._results: queue.SimpleQueue[FrameResult | None] = queue.SimpleQueue()
        try:
            self._file = path.open("w", encoding="utf-8")
        except OSError as error:
            raise self._failure(error) from None
        self._thread = threading.Thread(target=self._run, name="results-file", daemon=True)
        self._thread.start()

    def write(self, result: FrameResult) -> None:
        if self.error is None:
            self._results.put(result)

    def close(self) -> None:
        self._results.put(None)
        self._thread.join()
        if self.error:
            raise self.error

    def _run(self) -> None:
        try:
            with self._file:
                for result in iter(self._results.get, None):
                    self._file.write(json.dumps(result.to_json()) + "\n")
                    if self._results.empty():
                        self._file.flush()
        except OSError as error:
            self.error = self._failure(error)

    def _failure(self, error: OSError) -> StorageError:
        return StorageError(
            f"Cannot write {self._path}: {error.strerror}. Check the folder and the free space."
        )
