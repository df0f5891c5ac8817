"""A site's teachers, one for each general detector that a camera learns from."""

import asyncio
from collections.abc import Callable

from driftline.domain.manifests import DetectorManifest
from driftline.execution.detector_processes.launcher import Launcher
from driftline.learning.teacher.client import TeacherClient


class TeacherPool(dict[DetectorManifest, TeacherClient]):
    """Makes a client when it is first asked for. Its process starts later still."""

    def __init__(self, launcher: Launcher, leave_cores_free: Callable[[int], None]) -> None:
        self.make: Callable[[DetectorManifest, Launcher, Callable[[], None]], TeacherClient]
        self.make = TeacherClient
        self._launcher = launcher
        self._leave_cores_free = leave_cores_free

    def __missing__(self, manifest: DetectorManifest) -> TeacherClient:
        self[manifest] = self.make(manifest, self._launcher, self._make_room)
        return self[manifest]

    async def rest(self) -> None:
        """End the processes that no camera needs."""
        for teacher in list(self.values()):
            await teacher.rest()

    async def close(self) -> None:
        await asyncio.gather(*(teacher.close() for teacher in self.values()))

    def _make_room(self) -> None:
        self._leave_cores_free(sum(teacher.wants_core for teacher in self.values()))
