"""Plays a person at the labelling page, who answers class questions from a file."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from driftline.concurrency.tasks import in_thread
from driftline.config.labels import LabelRow
from driftline.domain.boxes import iou
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult
from driftline.domain.samples import Answer, Sample
from driftline.domain.site import Site
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.store import Store

if TYPE_CHECKING:
    from driftline.engine.job import Job

_SAME_OBJECT_IOU = 0.5


class PlayedPerson:
    """One answer for each second of the camera's time. What the file does not know is skipped."""

    def __init__(self, rows: Sequence[LabelRow], camera: str, budget: int, after_s: float) -> None:
        self.answers = 0
        self._camera = camera
        self._budget = budget
        self._next_s = after_s
        self._rows: dict[int | str | None, list[LabelRow]] = defaultdict(list)
        for row in rows:
            self._rows[row.image if row.frame is None else row.frame].append(row)
        self._seen: dict[int, tuple[str | None, int]] = {}
        self._due = asyncio.Event()

    def watch(self, frame: Frame, result: FrameResult) -> None:
        if result.camera == self._camera and self.answers < self._budget:
            self._seen[frame.index] = frame.name, result.width
            if frame.time_s >= self._next_s:
                self._next_s = max(self._next_s + 1, frame.time_s)
                self._due.set()

    async def play(
        self, site: "Site | Job", store: Store, since: float, disk: DiskQueue | None = None
    ) -> None:
        """Questions from before `since` are about an earlier run's frames.

        Through its engine's `disk`, it sees all that has been asked, and nothing half stored.
        """
        in_turn: Callable[..., Awaitable[Any]] = disk or in_thread
        while self.answers < self._budget:
            await self._due.wait()
            self._due.clear()
            stages = next(each.stages for each in site.cameras() if each.spec.name == self._camera)
            classes = {stage.name: stage.classes for stage in stages if stage.kind == "classify"}
            for sample in await in_turn(store.samples.queue, self._camera, None, 500):
                if sample.question.asked_at < since:
                    continue
                label = self._look_up(sample)
                if label is not None and label in classes.get(sample.question.stage, ()):
                    await site.answer(sample.id, Answer(label))
                    self.answers += 1
                    break
                await in_turn(store.samples.skip, sample.id)

    def _look_up(self, sample: Sample) -> str | None:
        question = sample.question
        if question.box is None or question.frame not in self._seen:
            return None
        name, width = self._seen[question.frame]
        rows = self._rows.get(question.frame) or self._rows.get(name)
        if not rows:
            return None
        asked = np.array([question.box]) * (width / question.width)
        overlaps = iou(np.array([row.box for row in rows]), asked)[:, 0]
        return rows[overlaps.argmax()].label if overlaps.max() >= _SAME_OBJECT_IOU else None
