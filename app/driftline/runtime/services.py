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
