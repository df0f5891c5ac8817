"""Reports a camera as offline when no engine is there to watch it, or to say so."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from driftline.analytics.camera_health import OFFLINE, CameraHealth
from driftline.cluster.remote_camera import RemoteCamera
from driftline.concurrency.tasks import in_thread
from driftline.domain.errors import StorageError
from driftline.domain.events import Event, EventKind, new_id
from driftline.events.watch import health_text
from driftline.storage.events import Events

_PATIENCE_S = 30.0
"""Longer than an engine takes to start again, which is no reason to wake anyone."""
_CHECK_EVERY_S = 2.0


async def report_unwatched(remotes: Mapping[str, RemoteCamera], events: Events) -> None:
    """The engine that next has the camera says that it is back online."""
    waited_s: dict[RemoteCamera, float] = {}
    told: set[RemoteCamera] = set()
    while True:
        await asyncio.sleep(_CHECK_EVERY_S)
        unwatched = [x for x in remotes.values() if not (x.is_answering or x.config.spec.paused)]
        waited_s = {each: waited_s.get(each, 0) + _CHECK_EVERY_S for each in unwatched}
        told &= waited_s.keys()
        for remote in unwatched:
            if remote in told or waited_s[remote] < _PATIENCE_S or not _is_unheld(remote):
                continue
            # Under this lock no engine reads what is remembered, and a purge has yet to begin.
            async with remote.moving:
                if _is_unheld(remote) and remotes.get(remote.name) is remote:
                    with suppress(StorageError):  # The store logs it, and the next try is soon.
                        await in_thread(_save, events, remote.name, remote.status().error)
                        told.add(remote)


def _is_unheld(remote: RemoteCamera) -> bool:
    """An engine that is only silent may yet write the camera's memory."""
    return remote.holder is None and not remote.config.spec.paused


def _save(events: Events, camera: str, error: str | None) -> None:
    memory = events.memory(camera)
    health = CameraHealth(memory.get("vitals", {}))
    if health.settle_offline():
        at = time.time()
        text = health_text(OFFLINE, error)
        event = Event(new_id(at), camera, EventKind.HEALTH, at, text, OFFLINE)
        events.save([event], memories={camera: {**memory, "vitals": health.to_json()}})
