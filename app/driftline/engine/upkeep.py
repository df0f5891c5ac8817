"""What an engine does by the clock: measure, revive what has hung, and check admission again."""

import asyncio
import logging
from collections.abc import Collection
from itertools import count

from driftline.concurrency.tasks import Tasks, in_thread
from driftline.domain.vitals import SiteVitals
from driftline.engine.admission import Admission
from driftline.engine.running_camera import RunningCamera
from driftline.engine.services import Services
from driftline.engine.usage import UsageGauge
from driftline.inference.placement import release_memory

log = logging.getLogger(__name__)

_TIDY_EVERY_S = 30
_RECHECK_EVERY_S = 10


class Upkeep:
    def __init__(self, services: Services, cameras: Collection[RunningCamera]) -> None:
        self.gauge = UsageGauge(services, cameras)
        self.admission = Admission(services, cameras, self.gauge)
        self._services = services
        self._cameras = cameras
        self._checked: set[RunningCamera] = set()
        self._reader_restarts = 0
        self._chores = Tasks()

    def vitals(self) -> SiteVitals:
        events = self._services.events.status()
        teachers = self._services.library.teachers
        restarts = {
            "worker": self._services.dispatcher.restarts,
            "teacher": sum(teacher.restarts for teacher in teachers.values()),
            "reader": self._reader_restarts,
        }
        dropped = events.dropped, events.snapshots_dropped
        return SiteVitals(events.raised, events.waiting, *dropped, restarts)

    async def run(self) -> None:
        gpus = self._services.library.gpus
        try:
            for second in count(1):
                await asyncio.sleep(1)
                self.gauge.tick()
                for teacher in self._services.library.teachers.values():
                    teacher.share_cores(self.gauge.other_programs_share())
                self._revive()
                if self._services.options.realtime:
                    self._check_admission(again=second % _RECHECK_EVERY_S == 0)
                if second % _TIDY_EVERY_S == 0:
                    self._chores.start(in_thread(release_memory))
                    self._chores.start(in_thread(gpus.rebalance))
                elif gpus.busy_ns() and not self._chores:
                    self._chores.start(in_thread(gpus.read))
        finally:
            await self._chores.cancel()

    def _revive(self) -> None:
        self._services.dispatcher.revive()
        for reader in (camera.reader for camera in self._cameras if camera.reader):
            before = reader.restarts
            reader.revive()
            self._reader_restarts += reader.restarts - before

    def _check_admission(self, *, again: bool) -> None:
        """One camera at a time, once its real costs are known, and `again` if it did not fit."""
        self._checked &= set(self._cameras)
        waiting = (x for x in self._cameras if x.meter.is_measured and x.reader)
        camera = next((each for each in waiting if each not in self._checked), None)
        if camera:
            advice = self.admission.advise(camera.spec, camera.pipeline)
            if not advice.fits and camera.warning is None:
                log.warning("%s", advice.message, extra={"camera": camera.spec.name})
            camera.warning = None if advice.fits else advice.message
            self._checked.add(camera)
        elif again:
            self._checked = {each for each in self._checked if each.warning is None}
