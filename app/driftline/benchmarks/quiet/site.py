"""A running site of quiet cameras, and the alerts that it raises."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from driftline.benchmarks.live import LiveRun, live_run
from driftline.benchmarks.quiet.scoring import Alert
from driftline.concurrency.cpu_clocks import process_cpu_s
from driftline.concurrency.tasks import in_thread
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import CapacityError, ModelError
from driftline.domain.events import Event, EventFilter, EventKind
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult
from driftline.engine.options import Options

_START_LIMIT_S = 120
"""With the models in the cache, a camera starts within seconds."""
_POLL_S = 0.1
"""How often the store is read for alerts, and so the most that is added to an alert's delay."""


class QuietSite:
    def __init__(self, run: LiveRun) -> None:
        self.run = run
        self.decoding_s = 0.0
        """The readers' CPU time so far."""
        self._zero_s: dict[str, float] = {}
        """By camera: when its own time was 0, in seconds since the epoch."""
        self._known_at: dict[str, float] = {}
        """By event: when it was first seen confirmed."""
        self._events: list[Event] = []
        self._all_started = asyncio.Event()
        self._expected = 0
        run.engine.listen(self._note_frame)

    @property
    def cpu_s(self) -> float:
        """Of this process and the teachers', so far."""
        return process_cpu_s() + sum(each.cpu_s for each in self.run.engine.teachers.values())

    async def start(self, specs: Sequence[CameraSpec]) -> int:
        """Returns how many were admitted, once each has a result. The rest are started anyway."""
        engine = self.run.engine
        self._expected = len(specs)
        refused = []
        for spec in specs:
            try:
                await engine.add_camera(spec)
            except CapacityError:
                refused.append(spec)
        for spec in refused:
            await engine.disk(engine.store.cameras.save, spec)
            await engine.host(spec)
        try:
            await asyncio.wait_for(self._all_started.wait(), _START_LIMIT_S)
        except TimeoutError:
            errors = (camera.error for camera in engine.running.values() if camera.error)
            cause = next(errors, "Run `driftline doctor`.")
            raise ModelError(f"A camera had not started in {_START_LIMIT_S} s. {cause}") from None
        return len(specs) - len(refused)

    async def watch_alerts(self, until_s: float) -> None:
        """Time each alert, until every camera's own clock has passed `until_s`."""
        while time.time() < max(self._zero_s.values()) + until_s:
            await asyncio.sleep(_POLL_S)
            self._events = await self.confirmed_events()
            for event in self._events:
                self._known_at.setdefault(event.id, time.time())

    async def confirmed_events(self) -> list[Event]:
        pages = self.run.engine.store.events.pages(EventFilter())
        return await in_thread(lambda: [each for page in pages for each in page if each.confirmed])

    def alerts(self, camera: str) -> list[Alert]:
        """Those that `watch_alerts` last saw."""
        zero_s = self._zero_s[camera]
        return [
            Alert(event.label, event.at - zero_s, self._known_at[event.id] - zero_s, event.box)
            for event in self._events
            if event.camera == camera and event.kind is EventKind.OBJECT
        ]

    def _note_frame(self, frame: Frame, result: FrameResult) -> None:
        self.decoding_s += frame.decode_ns / 1e9
        if result.camera not in self._zero_s:
            age_s = (time.monotonic_ns() - frame.arrived_ns) / 1e9
            self._zero_s[result.camera] = time.time() - age_s - frame.time_s
            if len(self._zero_s) == self._expected:
                self._all_started.set()


@asynccontextmanager
async def quiet_site(cache: Path) -> AsyncIterator[QuietSite]:
    async with live_run([], Options(serving=True), cache) as run:
        yield QuietSite(run)
