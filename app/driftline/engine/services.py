"""What an engine shares with its cameras."""

from dataclasses import dataclass

from driftline.engine.options import Options
from driftline.events.log import EventLog
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.memory_budget import MemoryBudget
from driftline.execution.model_store import ModelStore
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.recorder import Recorder
from driftline.storage.store import Store


@dataclass(frozen=True, slots=True)
class Services:
    options: Options
    store: Store
    disk: DiskQueue
    dispatcher: Dispatcher
    library: ModelStore
    recorder: Recorder
    memory: MemoryBudget
    events: EventLog

    async def forget(self, camera: str) -> None:
        """For a removed camera that has stopped. Nothing of it is written after this returns,
        so a purge that follows leaves nothing behind."""
        self.events.release(camera, forget=True)
        await self.events.wait_until_stored(camera)
        self.recorder.flush()
        await self.disk(lambda: None)  # A call has its turn after the writes that are waiting.
