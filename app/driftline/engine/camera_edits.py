"""Adding, changing and removing a site's cameras, on one engine or on several."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Generic, TypeVar

from driftline.concurrency.tasks import in_thread
from driftline.config.names import quoted
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConflictError, NotFoundError
from driftline.engine import roster
from driftline.engine.admission import needs_admission
from driftline.storage.cameras import Cameras

Place = TypeVar("Place")
"""Where admission has found room for a camera."""
T = TypeVar("T")


def named(cameras: Mapping[str, T], name: str) -> T:
    if name not in cameras:
        raise NotFoundError(f"There is no camera named {quoted(name)}. See the list of cameras.")
    return cameras[name]


class CameraEdits(ABC, Generic[Place]):
    """That part of `Site`. An edit is admitted, stored and carried out before the next begins."""

    def __init__(self, stored: Cameras) -> None:
        self._stored = stored
        self._changing = asyncio.Lock()

    async def add_camera(self, spec: CameraSpec) -> None:
        async with self._changing:
            if spec.name in self._specs():
                raise ConflictError(
                    f"There is already a camera named {quoted(spec.name)}. Choose another name."
                )
            spec = await in_thread(self._stored.with_kept_drawings, self._seeded(spec))
            place = await self._admit(spec)
            await in_thread(self._stored.save, spec)
            await self._apply(spec, place)

    async def update_camera(self, spec: CameraSpec, renamed: Mapping[str, str] = {}) -> None:
        async with self._changing:
            was = named(self._specs(), spec.name)
            spec = self._seeded(spec)
            place = await self._admit(spec) if needs_admission(spec, was) else None
            await in_thread(self._stored.save, spec, renamed)
            await self._apply(spec, place)

    async def remove_camera(self, camera: str) -> None:
        async with self._changing:
            named(self._specs(), camera)
            await in_thread(self._stored.remove, camera)
            await self._end(camera)

    @abstractmethod
    def _specs(self) -> Mapping[str, CameraSpec]:
        """Of the site's cameras, by name."""

    @abstractmethod
    async def _admit(self, spec: CameraSpec) -> Place:
        """Raises `CapacityError`, or the `UserError` that keeps it from running anywhere."""

    @abstractmethod
    async def _apply(self, spec: CameraSpec, place: Place | None) -> None:
        """Run a stored camera with these settings. Without a `place`, it stays where it is."""

    @abstractmethod
    async def _end(self, camera: str) -> None:
        """Stop a removed camera. Nothing of it is written after this returns."""

    def _seeded(self, spec: CameraSpec) -> CameraSpec:
        return replace(spec, source=roster.seeded(spec.source, list(self._specs().values())))
