"""Writes traces on a thread of its own, to a file that is whole JSON after every write."""

import json
import logging
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from driftline.domain.errors import StorageError
from driftline.outputs.traces.records import Run, Trace

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 100 * 2**20
MAX_WAITING_BYTES = 32 * 2**20
_ENTRY_BYTES = 1000
_PAUSE_S = 0.2
_OPENING = b"["
_CLOSING = b"\n]\n"


class TraceWriter:
    """A full file, like one from an earlier run, moves to FILE.1 and replaces what is there."""

    def __init__(self, path: Path, max_bytes: int = MAX_FILE_BYTES) -> None:
        self.dropped = 0
        """Traces lost to a disk that was too slow, or full."""
        self._path = Path(os.path.realpath(path))
        self._max_bytes = max_bytes
        self._waiting: list[Sequence[Trace | Run]] = []
        self._waiting_bytes = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._is_failing = False
        try:
            if path.exists() and not path.is_file():
                raise StorageError(f"Cannot write traces to {path}. Name an ordinary file.")
            self._begin()
        except OSError as error:
            raise StorageError(
                f"Cannot write {path}: {error.strerror}. Name another file."
            ) from None
        self._thread = threading.Thread(target=self._run, name="driftline-traces", daemon=True)
        self._thread.start()

    def write(self, entries: Sequence[Trace | Run]) -> None:
        """Returns at once. The entries reach one file together, or are dropped together."""
        tensors = (tensor for each in entries if isinstance(each, Trace) for tensor in each.tensors)
        size = _ENTRY_BYTES * len(entries) + sum(tensor.size_bytes for tensor in tensors)
        with self._lock:
            if self._waiting_bytes + size > MAX_WAITING_BYTES:
                self.dropped += 1
            else:
                self._waiting.append(entries)
                self._waiting_bytes += size

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        if self.dropped:
            log.warning("%d traces could not be written. Raise --trace-rate.", self.dropped)

    def _run(self) -> None:
        while not self._closing.wait(_PAUSE_S):
            self._flush()
        self._flush()
        os.close(self._file)

    def _flush(self) -> None:
        with self._lock:
            waiting = self._waiting
            self._waiting = []
            self._waiting_bytes = 0
        for entries in waiting:
            records = (record for entry in entries for record in entry.records())
            lines = ",\n".join(json.dumps(record, separators=(",", ":")) for record in records)
            try:
                self._append(lines.encode())
                self._is_failing = False
            except OSError as error:
                self._give_up(error)

    def _append(self, lines: bytes) -> None:
        is_empty = self._end == len(_OPENING)
        if not is_empty and self._end + len(lines) > self._max_bytes:
            full = self._file
            self._begin()
            os.close(full)
            is_empty = True
        data = (b"\n" if is_empty else b",\n") + lines
        _write_at(self._file, data + _CLOSING, self._end)
        self._end += len(data)

    def _begin(self) -> None:
        with suppress(FileNotFoundError):
            self._path.replace(f"{self._path}.1")
        file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            _write_at(file, _OPENING + _CLOSING, 0)
        except OSError:
            os.close(file)
            self._path.unlink()  # Or the next attempt would move it over the full file.
            raise
        self._file = file
        self._end = len(_OPENING)

    def _give_up(self, error: OSError) -> None:
        with self._lock:
            self.dropped += 1
        with suppress(OSError):
            _write_at(self._file, _CLOSING, self._end)
            os.ftruncate(self._file, self._end + len(_CLOSING))
        if not self._is_failing:
            log.warning("Cannot write traces to %s: %s.", self._path, error.strerror)
        self._is_failing = True


def _write_at(file: int, data: bytes, offset: int) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.pwrite(file, rest, offset + len(data) - len(rest)) :]
