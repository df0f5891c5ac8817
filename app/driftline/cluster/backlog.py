"""What a node keeps until the head has fetched it: results, traces and log lines."""

import asyncio
import logging
from collections import deque
from collections.abc import Sequence

from driftline.cluster.messages import NodeResult
from driftline.cluster.pictures import without_pixels
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult
from driftline.outputs.traces.records import Run, Trace

log = logging.getLogger(__name__)

_MOST_RESULTS = 20_000
_MOST_TRACES = 5000
"""Frames, each with its stages: some seconds' worth, even where every one is traced."""
_MOST_LINES = 500


class ResultBacklog:
    """`urgent` is set by an analysed frame's result. Skipped frames' go with the next report."""

    def __init__(self, most: int = _MOST_RESULTS) -> None:
        self.wanted: frozenset[str | None] = frozenset({None})
        """The cameras that someone listens to on the head. None stands for all."""
        self.dropped = 0
        self.urgent = asyncio.Event()
        self._most = most
        self._results: deque[NodeResult] = deque()
        self._first = 0

    def add(self, epoch: int, frame: Frame, result: FrameResult) -> None:
        if result.camera not in self.wanted and None not in self.wanted:
            return
        if len(self._results) == self._most:
            self._results.popleft()
            self._first += 1
            self.dropped += 1
        self._results.append(NodeResult(epoch, without_pixels(frame), result))
        if frame.due:
            self.urgent.set()

    def after(self, cursor: int | None) -> tuple[tuple[NodeResult, ...], int]:
        """The results from `cursor` on, and the next cursor. None skips what is old news."""
        if cursor is None:
            self.dropped += len(self._results)
        while self._results and (cursor is None or self._first < cursor):
            self._results.popleft()
            self._first += 1
        self.urgent.clear()
        return tuple(self._results), self._first + len(self._results)


class TraceBacklog:
    """Implements `TraceSink`."""

    def __init__(self, most: int = _MOST_TRACES) -> None:
        self._waiting: deque[Sequence[Trace | Run]] = deque(maxlen=most)
        self._dropped = 0

    def write(self, entries: Sequence[Trace | Run]) -> None:
        self._dropped += len(self._waiting) == self._waiting.maxlen
        self._waiting.append(entries)

    def take(self) -> tuple[Sequence[Trace | Run], ...]:
        if self._dropped:
            log.warning("%d traces could not be written. Raise --trace-rate.", self._dropped)
            self._dropped = 0
        waiting = tuple(self._waiting)
        self._waiting.clear()
        return waiting


class LogTail(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._lines: deque[tuple[int, str]] = deque(maxlen=_MOST_LINES)
        self._dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        self._dropped += len(self._lines) == _MOST_LINES
        self._lines.append((record.levelno, self.format(record)))

    def take(self) -> tuple[tuple[int, str], ...]:
        lines = [self._lines.popleft() for _ in range(len(self._lines))]
        dropped, self._dropped = self._dropped, 0
        if dropped:
            lines.insert(0, (logging.WARNING, f"{dropped} lines are only in Ray's log files."))
        return tuple(lines)
