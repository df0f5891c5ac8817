"""A teacher on a GPU labels in the slack of its camera's partition, and needs no process."""

import asyncio
import time

from driftline.concurrency.tasks import Tasks, log_failure
from driftline.domain.arrays import Image
from driftline.execution.dispatcher import Steps
from driftline.execution.loaded_detector import LoadedDetector
from driftline.learning.slack import Slack
from driftline.learning.teacher.client import RETRY_S, Bidder
from driftline.learning.teacher.process import TeacherInfo, TeacherReply


class GpuTeacher:
    """One camera's `Teacher`. The weights are shared, and the scheduler gives the turns."""

    def __init__(self, loaded: LoadedDetector, slack: Slack) -> None:
        self.cost_s = loaded.cost_s(loaded.size)
        self.error: str | None = None
        self._loaded = loaded
        self._slack = slack
        self._bidder: Bidder | None = None
        self._teaching: asyncio.Task[None] | None = None
        self._tasks = Tasks()

    def register(self, name: str, bidder: Bidder) -> None:
        self._bidder = bidder

    def unregister(self, name: str) -> None:
        self._bidder = None
        if self._teaching:
            self._teaching.cancel()

    def poke(self) -> None:
        if self._bidder and (self._teaching is None or self._teaching.done()):
            self._teaching = self._tasks.start(self._teach(self._bidder))

    async def ready(self) -> TeacherInfo:
        detector = self._loaded.detector
        return TeacherInfo(detector.classes, self.cost_s, takes_any_size=detector.takes_any_size)

    async def ask(self, image: Image, side: int | None = None) -> TeacherReply:
        return await self._slack.label(self._detect(image, side))

    def _detect(self, image: Image, side: int | None) -> Steps[TeacherReply]:
        yield from ()
        start_s = time.monotonic()
        (proposals,) = self._loaded.detect([image], side)
        return TeacherReply(proposals, time.monotonic() - start_s)

    async def _teach(self, bidder: Bidder) -> None:
        while bidder.bid():
            try:
                await bidder.take_turn()
                self.error = None
            except Exception as error:
                log_failure(error)
                self.error = "The teacher failed on the GPU. The server's log has the details."
                await asyncio.sleep(RETRY_S)
