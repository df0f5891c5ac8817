"""What a node keeps until the head has fetched it: results, a few pictures, and log lines."""

import asyncio
import logging
import time
from collections import deque
from dataclasses import replace

from driftline.cluster.messages import NodeResult
from driftline.cluster.pictures import Blank
from driftline.domain.frames import Frame, Picture
from driftline.domain.results import FrameResult

_MOST_RESULTS = 20_000
_MOST_LINES = 500
_REPORTED_PICTURES = 2
_WATCHED_S = 1.0


class ResultBacklog:
    """`urgent` is set by a frame of a camera that someone is watching."""

    def __init__(self, most: int = _MOST_RESULTS) -> None:
        self.dropped = 0
        self.urgent = asyncio.Event()
        self._most = most
        self._results: deque[NodeResult] = deque()
        self._first = 0
        self._newest: dict[str, Frame] = {}
        self._reported: dict[str, deque[Frame]] = {}
        self._watched_until_s: dict[str, float] = {}

    def add(self, epoch: int, frame: Frame, result: FrameResult) -> None:
        if len(self._results) == self._most:
            self._results.popleft()
            self._first += 1
            self.dropped += 1
        blank = Blank(frame.picture.width, frame.picture.height, frame.picture.pixel_aspect)
        self._results.append(NodeResult(epoch, replace(frame, picture=blank), result))
        if frame.due:
            self._newest[result.camera] = frame
            if time.monotonic() < self._watched_until_s.get(result.camera, 0):
                self.urgent.set()

    def after(self, cursor: int | None) -> tuple[tuple[NodeResult, ...], int]:
        """The results from `cursor` on, and the next cursor. None skips what is old news."""
        if cursor is None:
            self.dropped += len(self._results)
        while self._results and (cursor is None or self._first < cursor):
            self._results.popleft()
            self._first += 1
        # The head only ever shows the newest frame of a report, so no others are kept.
        for camera, frame in self._newest.items():
            self._reported.setdefault(camera, deque(maxlen=_REPORTED_PICTURES)).append(frame)
        self._newest.clear()
        self.urgent.clear()
        return tuple(self._results), self._first + len(self._results)

    def picture(self, camera: str, index: int) -> Picture | None:
        """That frame's, or else the nearest that is still here."""
        if not (frames := self._reported.get(camera)):
            return None
        self._watched_until_s[camera] = time.monotonic() + _WATCHED_S
        return min(reversed(frames), key=lambda frame: abs(frame.index - index)).picture

    def forget(self, camera: str) -> None:
        for kept in (self._newest, self._reported, self._watched_until_s):
            kept.pop(camera, None)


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
