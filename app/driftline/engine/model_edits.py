"""What people may see and change of the models of an engine's cameras."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from driftline.config.names import quoted
from driftline.domain.errors import ConfigError, NotFoundError
from driftline.domain.status import ModelStatus
from driftline.engine.camera_edits import named
from driftline.engine.camera_status import model_statuses
from driftline.engine.running_camera import RunningCamera
from driftline.learning.learner import Learner


class ModelEdits:
    """That part of `Site`. `restarting` has the lock that each camera's restarts hold."""

    def __init__(
        self, cameras: Mapping[str, RunningCamera], restarting: Mapping[str, asyncio.Lock]
    ) -> None:
        self._cameras = cameras
        self._restarting = restarting

    async def add_class(self, camera: str, stage: str, name: str) -> None:
        async with self._editing(camera, stage) as learner:
            if stage not in self._cameras[camera].learning.classifiers:
                raise ConfigError(
                    f"{quoted(stage)} finds the objects that its pipeline lists. "
                    "Add the class to a classify stage."
                )
            await learner.versions.add_class(name)

    async def models(self) -> list[ModelStatus]:
        return [m for camera in list(self._cameras.values()) for m in await model_statuses(camera)]

    async def serve_version(self, camera: str, stage: str, number: int) -> None:
        async with self._editing(camera, stage) as learner:
            await learner.versions.choose(number)

    async def reject_version(self, camera: str, stage: str, number: int) -> None:
        async with self._editing(camera, stage) as learner:
            await learner.versions.reject(number)

    async def pin(self, camera: str, stage: str, pinned: bool) -> None:
        async with self._editing(camera, stage) as learner:
            await self._cameras[camera].learning.pin(learner, pinned)

    async def export_onnx(self, camera: str, stage: str, number: int) -> bytes:
        learner = self._learner(camera, stage)
        return await learner.export_onnx(await learner.versions.get(number))

    def _learner(self, camera: str, stage: str) -> Learner[Any]:
        for learner in named(self._cameras, camera).learning.learners:
            if learner.name == stage:
                return learner
        raise NotFoundError(f"Camera {quoted(camera)} has no stage named {quoted(stage)}.")

    @asynccontextmanager
    async def _editing(self, camera: str, stage: str) -> AsyncIterator[Learner[Any]]:
        """A restart reads the store once, so it would miss an edit made to the camera it ends."""
        named(self._cameras, camera)
        async with self._restarting[camera]:
            yield self._learner(camera, stage)
