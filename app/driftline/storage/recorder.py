"""Writes the history that the dashboard charts."""

import asyncio
import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable

import numpy as np

from driftline.domain.history import FrameStats, Mark, MarkKind, ScorePoint
from driftline.domain.results import FrameResult, Status
from driftline.domain.scores import Score
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.history import History

log = logging.getLogger(__name__)

_LOG_LEVELS = {
    MarkKind.PROMOTION: logging.DEBUG,
    MarkKind.DISCOVERY: logging.DEBUG,
    MarkKind.DAMAGE: logging.WARNING,
}

_EVERY_S = 5.0


class Recorder:
    def __init__(self, history: History, disk: DiskQueue, on_mark: Callable[[Mark], None]) -> None:
        self.marks: deque[Mark] = deque(maxlen=1000)
        """The latest since the start."""
        self._history = history
        self._disk = disk
        self._on_mark = on_mark
        self._counts: defaultdict[str, Counter[Status]] = defaultdict(Counter)
        self._latencies: defaultdict[str, list[float]] = defaultdict(list)
        self._scores: dict[tuple[str, str], ScorePoint] = {}

    def frame(self, result: FrameResult) -> None:
        self._counts[result.camera][result.status] += 1
        if result.latency_ms is not None and result.status is not Status.WARMING:
            self._latencies[result.camera].append(result.latency_ms)

    def score(self, camera: str, stage: str, score: Score) -> None:
        self._scores[camera, stage] = ScorePoint(camera, stage, time.time(), score)

    def mark(
        self, camera: str, kind: MarkKind, time_s: float, text: str, stage: str | None = None
    ) -> None:
        mark = Mark(camera, kind, time.time(), time_s, text, stage)
        self.marks.append(mark)
        self._on_mark(mark)
        level = _LOG_LEVELS.get(kind, logging.INFO)
        log.log(level, "%s at %.0f s: %s", camera, time_s, text, extra={"camera": camera})
        self._disk.later(self._history.add, [mark])

    async def keep_writing(self) -> None:
        while True:
            await asyncio.sleep(_EVERY_S)
            self.flush()

    def flush(self) -> None:
        records: list[FrameStats | ScorePoint] = list(self._scores.values())
        for camera, counts in self._counts.items():
            latencies = self._latencies[camera]
            ms = np.percentile(latencies, [50, 95, 99]).tolist() if latencies else [None] * 3
            records.append(FrameStats(camera, time.time(), dict(counts), *ms))
        self._counts.clear()
        self._latencies.clear()
        self._scores.clear()
        if records:
            self._disk.later(self._history.add, records)
