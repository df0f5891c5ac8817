"""What an engine shares with its cameras."""

from dataclasses import dataclass

from driftline.runtime.dispatcher import Dispatcher
from driftline.runtime.events.log import EventLog
from driftline.runtime.library import Library
from driftline.runtime.options import Options
from driftline.runtime.recorder import Recorder
from driftline.runtime.residency import Residency
from driftline.runtime.threads import Disk
from driftline.storage.store import Store


@dataclass(frozen=True, slots=True)
class Services:
    options: Options
    store: Store
    disk: Disk
    dispatcher: Dispatcher
    library: Library
    recorder: Recorder
    residency: Residency
    events: EventLog

    async def forget(self, camera: str) -> None:
        """For a removed camera that has stopped. Nothing of it is written after this returns,
        so a purge that follows leaves nothing behind."""
        self.events.release(camera, forget=True)
        await self.events.wait_until_stored(camera)
        self.recorder.flush()
        await self.disk(lambda: None)  # A call has its turn after the writes that are waiting.
