"""Starts an engine's cameras, gives them new settings and stops them, without asking admission."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from driftline.clips.service import SiteClips
from driftline.domain.cameras import CameraSpec
from driftline.engine.admission import is_same_work
from driftline.engine.camera_builder import CameraBuilder
from driftline.engine.camera_edits import named
from driftline.engine.changes import analyses_the_same, reads_the_same
from driftline.engine.running_camera import RunningCamera
from driftline.events.log import EventLog


@dataclass(eq=False)
class Hosting:
    _running: dict[str, RunningCamera]
    _builder: CameraBuilder
    _events: EventLog
    _clips: SiteClips
    _on_stopped: Callable[[], object]
    """Called when a camera has been paused or dropped."""

    def __post_init__(self) -> None:
        self.restarting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def adjust(self, spec: CameraSpec) -> bool:
        """Give a camera new settings as it runs. False if it would have to start again for them."""
        async with self.restarting[spec.name]:
            camera = self._running.get(spec.name)
            if camera is None or not analyses_the_same(spec, camera.spec):
                return False
            if not await self._builder.is_current(camera):
                return False
            # To start again is also how a person tries a camera that is offline.
            if camera.reader is None or not camera.is_streaming:
                return False
            camera.adjust(spec)
            self._events.adjust(spec)
            await self._clips.follow(spec)
            return True

    async def host(self, spec: CameraSpec) -> None:
        """Start a stored camera, or start it again with new settings."""
        async with self.restarting[spec.name]:
            old = self._running.get(spec.name)
            reads_on = old is not None and old.is_streaming and reads_the_same(spec, old.spec)
            if old:
                await (old.stand_by(spec) if reads_on else old.stop())
                if spec.layout.privacy != old.spec.layout.privacy:
                    # They may show what is now to be hidden.
                    old.meter.latest = old.meter.detected = None
            try:
                camera = await self._builder.open(spec, tolerant=True, reads_on=reads_on)
                self._running[spec.name] = camera
                if old and is_same_work(spec, old.spec):
                    camera.meter = old.meter
                if old and not camera.failure:
                    camera.take_over(old)
            finally:
                if old:
                    await old.disconnect()
            camera.start_soon()
        if spec.paused:
            self._on_stopped()

    async def drop(self, camera: str) -> None:
        """Stop a camera, and leave it in the store."""
        await self._running.pop(named(self._running, camera).spec.name).stop()
        self._events.release(camera)
        await self._clips.release(camera)
        self._on_stopped()
