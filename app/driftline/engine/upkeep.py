"""What an engine does by the clock: measure, revive what has hung, and check admission again."""

import asyncio
import logging
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from driftline.concurrency.allocator import release_memory
from driftline.concurrency.tasks import Tasks, in_thread
from driftline.engine.admission import Admission
from driftline.engine.running_camera import RunningCamera
from driftline.engine.usage import UsageGauge
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.model_store import ModelStore
from driftline.learning.teacher.pool import TeacherPool
from driftline.scheduling.shares import REVIEW_EVERY_S

log = logging.getLogger(__name__)

_TIDY_EVERY_S = 30
_RECHECK_EVERY_S = 10
_AFTER_REFUSAL_S = 5
"""Finding what would fit takes as long as several frames, on a machine that has no time for it."""


@dataclass(eq=False)
class Upkeep:
    _dispatcher: Dispatcher
    _models: ModelStore
    _teachers: TeacherPool
    _cameras: Collection[RunningCamera]
    _gauge: UsageGauge
    _admission: Admission | None
    """None where there are no deadlines."""

    def __post_init__(self) -> None:
        self._checked: dict[RunningCamera, int] = {}
        """The second of each one's last check."""
        self._check_at = 0
        self._reader_restarts = 0
        self._chores = Tasks()

    def restarts(self) -> dict[str, int]:
        labellers = sum(teacher.restarts for teacher in self._teachers.values())
        return {
            "worker": self._dispatcher.restarts,
            "teacher": labellers + self._models.restarts,
            "reader": self._reader_restarts,
        }

    async def run(self) -> None:
        gpus = self._dispatcher.gpus
        try:
            for second in count(1):
                await asyncio.sleep(1)
                self._gauge.tick()
                for teacher in self._teachers.values():
                    teacher.share_cores(
                        self._gauge.other_programs_share(), self._gauge.frames_share()
                    )
                self._revive()
                if self._admission and second >= self._check_at:
                    self._check_admission(self._admission, second)
                if second % _TIDY_EVERY_S == 0:
                    self._chores.start(in_thread(release_memory))
                if gpus.current and second % REVIEW_EVERY_S == 0:
                    self._chores.start(gpus.rebalance())
                elif gpus.current and not self._chores:
                    self._chores.start(in_thread(gpus.read))
        finally:
            await self._chores.cancel()

    def _revive(self) -> None:
        self._dispatcher.revive()
        for reader in (camera.reader for camera in self._cameras if camera.reader):
            before = reader.restarts
            reader.revive()
            self._reader_restarts += reader.restarts - before

    def _check_admission(self, admission: Admission, second: int) -> None:
        """One camera at a time, once its real costs are known, and again while it does not fit."""
        checked = self._checked = {x: self._checked[x] for x in self._cameras if x in self._checked}
        waiting = [x for x in self._cameras if x.meter.is_measured and x.reader]
        due = [
            x
            for x in waiting
            if x not in checked or (x.warning and second - checked[x] >= _RECHECK_EVERY_S)
        ]
        if camera := min(due, key=lambda each: checked.get(each, 0), default=None):
            advice = admission.advise(camera.spec, camera.pipeline)
            if not advice.fits and camera.warning is None:
                log.warning("%s", advice.message, extra={"camera": camera.spec.name})
            camera.warning = None if advice.fits else advice.message
            checked[camera] = second
            self._check_at = 0 if advice.fits else second + _AFTER_REFUSAL_S
