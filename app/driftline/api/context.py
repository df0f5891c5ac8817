"""What the routes work with."""

import asyncio
from dataclasses import dataclass, field
from typing import Annotated, TypeAlias

from fastapi import Depends
from starlette.requests import HTTPConnection

from driftline.alerts.service import Alerts
from driftline.api.access import Access
from driftline.api.frozen_pictures import FrozenPictures
from driftline.api.settings import ServerSettings
from driftline.api.video.broadcast import Broadcasts
from driftline.api.video.snapshots import Snapshots
from driftline.domain.errors import NotFoundError
from driftline.domain.site import Site
from driftline.domain.status import CameraStatus
from driftline.outputs.metrics import Metrics
from driftline.storage.store import Store


@dataclass(frozen=True, slots=True)
class Context:
    site: Site
    store: Store
    settings: ServerSettings
    access: Access
    metrics: Metrics
    broadcasts: Broadcasts
    snapshots: Snapshots
    alerts: Alerts
    pictures: FrozenPictures = field(default_factory=FrozenPictures)
    shared_webcams: set[str] = field(default_factory=set)
    editing_cameras: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held from reading a camera's settings to saving them, so that no edit undoes another."""
    importing_labels: asyncio.Lock = field(default_factory=asyncio.Lock)
    """One import at a time, so that each knows the labels and the space that the last took."""
    closing: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when the server begins to stop, so that endless streams end first."""

    def camera(self, name: str) -> CameraStatus:
        for camera in self.site.cameras():
            if camera.spec.name == name:
                return camera
        raise NotFoundError(f"There is no camera named {name!r}. See the list of cameras.")

    def stages(self, camera: str | None) -> list[tuple[str, str]]:
        """The camera's name and the stage's, for each stage of that camera, or of all."""
        return [
            (status.spec.name, stage.name)
            for status in self.site.cameras()
            for stage in status.stages
            if camera in (None, status.spec.name)
        ]


async def _context(connection: HTTPConnection) -> Context:
    context: Context = connection.app.state.context
    return context


Ctx: TypeAlias = Annotated[Context, Depends(_context)]
