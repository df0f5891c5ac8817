"""Carries one camera's frames from its reader through the scheduler, and out in their order."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from driftline.camera.frame_work import FrameWork, Sight
from driftline.camera.graph import CameraGraph
from driftline.concurrency.tasks import in_thread
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult, Status
from driftline.learning.coordinator import Learning

_QUIET_S = 5.0
"""While a camera warms, the teacher's answer stands for a scene that has been still this long."""
_REST_S = 2.0
"""A still scene goes through the graph this often. In between, its last result stands."""
_AHEAD = {True: 256, False: 4}
"""Frames that a reader may have handed over. In real time, deadlines keep them far fewer."""


@dataclass(slots=True, eq=False)
class _Parcel:
    frame: Frame
    work: FrameWork | None = None
    done: bool = False
    analysed: bool = False


class Conveyor:
    def __init__(
        self,
        graph: CameraGraph,
        learning: Learning,
        publish: Callable[[Frame, FrameResult, FrameWork | None], None],
    ) -> None:
        self.has_model = graph.pipeline.detect is None
        """Once set, no frame is `warming` again."""
        self._graph, self._learning, self._publish = graph, learning, publish
        self._desk = learning.desk
        self._realtime = self._desk.services.options.realtime
        self._loop = asyncio.get_running_loop()
        self._room = threading.Semaphore(_AHEAD[self._realtime])
        self._parcels: deque[_Parcel] = deque()
        self._moved = asyncio.Event()
        self._changed_s = 0.0
        self._closed = False
        self._standing: tuple[Frame, FrameResult] | None = None

    def receive(self, frame: Frame) -> None:
        """Called on the reader's thread, which waits here while the camera is behind."""
        self._room.acquire()
        with suppress(RuntimeError):  # The event loop has closed.
            self._loop.call_soon_threadsafe(self._arrive, frame)

    async def drain(self) -> None:
        while self._parcels:
            self._moved.clear()
            await self._moved.wait()

    def close(self) -> None:
        self._closed = True
        self._room.release()

    async def run_offline(self) -> None:
        """With no deadlines, frames go one at a time, and wait for the labels that are due."""
        detecting, requests = self._graph.detecting, self._learning.requests
        while True:
            while not self._parcels:
                self._moved.clear()
                await self._moved.wait()
            parcel = self._parcels[0]
            assert parcel.work is not None
            if detecting and requests and not self._learning.has_detector:
                start_ns, parcel.work.stands_in = time.monotonic_ns(), True
                if not await in_thread(detecting.is_still, parcel.frame):
                    parcel.work.taught = await requests.label(parcel.frame)
                parcel.work.taught_ns = time.monotonic_ns() - start_ns
            ended: asyncio.Future[bool] = self._loop.create_future()
            self._submit(parcel.work, None, partial(_resolve, ended))
            self._finish(parcel, await ended)
            await self._learning.caught_up()

    def _arrive(self, frame: Frame) -> None:
        if self._closed:
            return
        if not self._parcels and (standing := self._stands_for(frame)):
            self._room.release()
            self._publish(frame, standing, None)
            return
        parcel = _Parcel(frame, FrameWork(frame, self._graph) if frame.due else None, not frame.due)
        self._parcels.append(parcel)
        if parcel.work and self._realtime:
            deadline_ns = frame.arrived_ns + round(self._desk.spec.slo_ms * 1e6)
            self._submit(parcel.work, deadline_ns, partial(self._finish, parcel))
        self._flush()

    def _stands_for(self, frame: Frame) -> FrameResult | None:
        """The result of a frame that needs no worker, since it shows what the last one did."""
        if self._standing is None or frame.scene is None:
            return None
        (last, result), detecting = self._standing, self._graph.detecting
        if frame.scene != last.scene or frame.time_s - last.time_s >= _REST_S:
            return None
        if (detecting and detecting.has_news) or self._learning.conditions.is_attentive:
            return None
        latency_ms = (time.monotonic_ns() - frame.arrived_ns) / 1e6
        status = Status.ON_TIME if latency_ms <= self._desk.spec.slo_ms else Status.LATE
        return replace(
            result, frame=frame.index, time_s=frame.time_s, status=status, latency_ms=latency_ms
        )

    def _submit(
        self, work: FrameWork, deadline_ns: int | None, done: Callable[[bool], None]
    ) -> None:
        self._desk.services.dispatcher.submit(self._desk.spec.name, work, deadline_ns, done)

    def _finish(self, parcel: _Parcel, analysed: bool) -> None:
        parcel.done, parcel.analysed = True, analysed
        self._flush()

    def _flush(self) -> None:
        while self._parcels and self._parcels[0].done and not self._closed:
            parcel = self._parcels.popleft()
            self._room.release()
            result, work = self._result(parcel), parcel.work
            self._publish(parcel.frame, result, work)
            if work:
                stands = self._realtime and result.status is Status.ON_TIME and not work.is_typical
                self._standing = (parcel.frame, result) if stands else None
                self._learning.observe(work)
        self._moved.set()

    def _result(self, parcel: _Parcel) -> FrameResult:
        frame, work = parcel.frame, parcel.work
        result = partial(
            FrameResult,
            self._desk.spec.name,
            frame.index,
            frame.time_s,
            width=frame.picture.width,
            height=frame.picture.height,
            image=frame.name,
        )
        if work is None:
            return result(Status.SKIPPED, None)
        if not parcel.analysed or work.sight is None:
            return result(Status.DROPPED if self.has_model else Status.WARMING, None)
        objects, served_by = self._graph.objects(work), self._graph.served_by(work)
        if self._realtime:
            latency_ms = (time.monotonic_ns() - frame.arrived_ns) / 1e6
            status = Status.ON_TIME if latency_ms <= self._desk.spec.slo_ms else Status.LATE
            status = status if self._is_served(work.sight) else Status.WARMING
        else:
            spent_ns = frame.decode_ns + work.taught_ns + sum(work.stage_ns.values())
            latency_ms, status = spent_ns / 1e6, Status.ON_TIME
        return result(status, latency_ms, served_by=served_by, objects=objects)

    def _is_served(self, sight: Sight) -> bool:
        self.has_model |= sight.own is not None or sight.taught is not None
        if not sight.still:
            self._changed_s = sight.frame.time_s
        is_quiet = sight.frame.time_s - self._changed_s >= _QUIET_S
        return self.has_model or (is_quiet and sight.answered)


def _resolve(future: asyncio.Future[bool], value: bool) -> None:
    if not future.done():
        future.set_result(value)
