"""Records the live scheduler's inputs in a file."""

from pathlib import Path

from driftline.domain.errors import StorageError
from driftline.scheduling.events import Event
from driftline.scheduling.log import encode
from driftline.storage.disk_queue import DiskQueue

_LINES_A_WRITE = 200


class SchedulerLog:
    def __init__(self, path: Path, disk: DiskQueue) -> None:
        try:
            self._file = path.open("w", encoding="utf-8")
        except OSError as error:
            raise StorageError(
                f"Cannot write {path}: {error.strerror}. Name another file."
            ) from None
        self._disk = disk
        self._lines: list[str] = []

    def write(self, event: Event, now_ns: int) -> None:
        self._lines.append(encode(event, now_ns) + "\n")
        if len(self._lines) == _LINES_A_WRITE:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._disk.later(self._file.close)

    def _flush(self) -> None:
        lines, self._lines = self._lines, []
        self._disk.later(self._file.writelines, lines)
