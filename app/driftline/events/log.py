"""The engine's one way in to events. Every method runs on the event loop, and none blocks it."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from driftline.adaptation.labels import Labels
from driftline.analytics.masks import Masks
from driftline.camera.stage_results import DetectedFrame
from driftline.concurrency.tasks import Tasks, in_thread
from driftline.domain.cameras import CameraSpec, CameraState
from driftline.domain.errors import StorageError
from driftline.domain.events import Event, EventKind
from driftline.domain.frames import Frame
from driftline.domain.history import Mark, MarkKind
from driftline.domain.pipeline import Pipeline
from driftline.domain.results import FrameResult, Standing
from driftline.events.taught import taught_objects
from driftline.events.watch import CameraWatch, OnRaised
from driftline.events.writer import EventWriter, QueueLimits
from driftline.storage.events import Events

log = logging.getLogger(__name__)

_TICK_S = 0.5


class Watched(Protocol):
    spec: CameraSpec
    error: str | None

    @property
    def state(self) -> CameraState: ...


class EventLog:
    def __init__(
        self, store: Events, limits: QueueLimits | None = None, on_raised: OnRaised | None = None
    ) -> None:
        """`on_raised` hears of objects' and regions' events at once, before they are stored."""
        self._on_raised = on_raised
        self._store = store
        self.writer = EventWriter(store, self._on_stored, limits or QueueLimits())
        self._watches: dict[str, CameraWatch] = {}
        self._ignored: dict[str, Masks] = {}
        self.raised: Counter[tuple[str, EventKind]] = Counter()
        """Those stored since the start, by camera and kind."""
        self._tasks = Tasks()

    def start(self, cameras: Iterable[Watched]) -> None:
        """`cameras` is a live view of those whose health is reported."""
        self._tasks.start(self.writer.keep_encoding())
        self._tasks.start(self.writer.keep_writing())
        self._tasks.start(self._keep_checking(cameras))

    async def close(self) -> None:
        """Call once the cameras have stopped."""
        await self._tasks.cancel()
        for name in list(self._watches):
            self.release(name)
        await self.writer.finish()

    async def open(self, spec: CameraSpec, *, reads_on: bool = False) -> None:
        """Call before each start of a camera, and after its last start has stopped.

        One that `reads_on` keeps its clock, so its new tracks can be joined to the objects in view.
        """
        memory: Mapping[str, Any] = {}
        if old := self._watches.get(spec.name):
            self.adjust(spec)
            if reads_on:
                old.lose_tracks()
                return
            old.flush(math.inf)
            memory = old.memory
        else:
            with suppress(StorageError):  # A second alert is better than no camera.
                memory = await in_thread(self._store.memory, spec.name)
        self._watches[spec.name] = CameraWatch(spec, memory, self.writer, self._on_raised)
        self._ignored[spec.name] = Masks(spec.layout.ignore)

    def adjust(self, spec: CameraSpec) -> None:
        """An open camera has other zones, lines or masks."""
        self._watches[spec.name].adjust(spec)
        self._ignored[spec.name] = Masks(spec.layout.ignore)

    def release(self, camera: str, *, forget: bool = False) -> None:
        """It has stopped here. `forget` is for one that is removed, not moved."""
        if watch := self._watches.pop(camera, None):
            del self._ignored[camera]
            watch.flush(math.inf)
        if forget:
            self.writer.remember(camera, None)

    def observe(self, frame: Frame, result: FrameResult) -> None:
        if watch := self._watches.get(result.camera):
            watch.observe(frame, result)

    def taught(
        self,
        camera: str,
        pipeline: Pipeline,
        detected: DetectedFrame,
        labels: Labels,
        standings: Sequence[Standing],
    ) -> None:
        """The teacher has answered about a frame that was published without it."""
        if watch := self._watches.get(camera):
            objects = taught_objects(pipeline, detected, labels, standings, self._ignored[camera])
            watch.teach(
                detected.frame, objects, alone=detected.is_behind and not detected.has_student
            )

    def mark(self, mark: Mark) -> None:
        watch = self._watches.get(mark.camera)
        if watch and mark.kind in (MarkKind.DRIFT, MarkKind.RECOVERED):
            watch.note(EventKind.DRIFT, mark.kind.value, mark.text)

    def _on_stored(self, events: Sequence[Event]) -> None:
        self.raised.update((event.camera, event.kind) for event in events)
        for event in events:
            log.debug("%s: %s", event.camera, event.text)

    async def _keep_checking(self, cameras: Iterable[Watched]) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            for camera in cameras:
                if watch := self._watches.get(camera.spec.name):
                    watch.check(camera.state, camera.error)
            for watch in self._watches.values():
                watch.flush(time.monotonic())
