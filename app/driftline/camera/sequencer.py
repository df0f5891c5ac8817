"""Carries one camera's frames from its reader through the scheduler, and out in their order."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from driftline.camera.foreground import Foreground
from driftline.camera.graph import CameraGraph, FrameWork
from driftline.camera.guidance import Guidance
from driftline.camera.stage_results import DetectedFrame
from driftline.domain.cameras import CameraSpec
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult, Status
from driftline.execution.dispatcher import Dispatcher

_QUIET_S = 5.0
"""While a camera warms, the teacher's labels stand for a scene that has been still this long."""
_REST_S = 2.0
"""A still scene goes through the graph this often. In between, its last result stands."""
_LONG_REST_S = 5.0
"""Or this often, once it has been still this long and the student has nothing left to prove."""
_SPARSE_S = 1.9  # Two seconds between frames, less room for uneven ones.
_AHEAD = {True: 256, False: 4}
"""Frames that a reader may have handed over. In real time, deadlines keep them far fewer."""


@dataclass(slots=True, eq=False)
class _InFlight:
    frame: Frame
    work: FrameWork | None = None
    done: bool = False
    analysed: bool = False


class FrameObserver(Protocol):
    """The camera's learning, as its frames meet it."""

    @property
    def is_attentive(self) -> bool:
        """Whether it needs every frame, even of a still scene."""

    @property
    def guidance(self) -> Guidance:
        """With `has_teacher` as whether its policy lets the teacher be asked."""

    def observe(self, work: FrameWork) -> None: ...

    async def catch_up(self) -> None: ...


@dataclass(eq=False)
class Sequencer:
    """For the event loop, apart from `receive`."""

    _spec: CameraSpec
    graph: CameraGraph
    _dispatcher: Dispatcher
    _foreground: Foreground
    _observer: FrameObserver
    _publish: Callable[[Frame, FrameResult, FrameWork | None], None]
    _realtime: bool

    def __post_init__(self) -> None:
        self.has_model = self.graph.pipeline.detect is None
        """Once set, no frame is `warming` again."""
        self._loop = asyncio.get_running_loop()
        self._room = threading.Semaphore(_AHEAD[self._realtime])
        self._in_flight: deque[_InFlight] = deque()
        self._moved = asyncio.Event()
        self._changed_s = 0.0
        self._rest_s = _REST_S
        self._due_s = deque([0.0] * 3, maxlen=3)
        """The times of the last frames that were due."""
        self._closed = False
        self._standing: tuple[Frame, FrameResult] | None = None

    def receive(self, frame: Frame) -> None:
        """Called on the reader's thread, which waits here while the camera is behind."""
        if self._closed:
            return
        self._room.acquire()
        with suppress(RuntimeError):  # The event loop has closed.
            self._loop.call_soon_threadsafe(self._arrive, frame)

    async def drain(self) -> None:
        while self._in_flight:
            self._moved.clear()
            await self._moved.wait()

    def look_again(self) -> None:
        """The next frame gets a result of its own, however still the scene."""
        self._standing = None

    def close(self) -> None:
        self._closed = True
        self._room.release()

    async def run_offline(self) -> None:
        """With no deadlines, frames go one at a time, and wait for the learning that is due."""
        while True:
            while not self._in_flight:
                self._moved.clear()
                await self._moved.wait()
            entry = self._in_flight[0]
            work = entry.work
            assert work is not None
            ended = asyncio.Queue[bool]()
            self._submit(work, None, ended.put_nowait)
            self._finish(entry, await ended.get())
            await self._observer.catch_up()

    def _arrive(self, frame: Frame) -> None:
        if self._closed:
            return
        if frame.due:
            self._due_s.append(frame.time_s)
        if not self._in_flight and (standing := self._stands_for(frame)):
            self._room.release()
            self._publish(frame, standing, None)
            return
        first_s, second_s, third_s = self._due_s
        is_sparse = (
            frame.name is not None or min(second_s - first_s, third_s - second_s) >= _SPARSE_S
        )
        work = (
            FrameWork(frame, self.graph, guidance=Guidance(is_sparse=is_sparse))
            if frame.due
            else None
        )
        entry = _InFlight(frame, work, done=not frame.due)
        self._in_flight.append(entry)
        if entry.work and self._realtime:
            deadline_ns = frame.arrived_ns + round(self._spec.slo_ms * 1e6)
            self._submit(entry.work, deadline_ns, partial(self._finish, entry))
        self._flush()

    def _stands_for(self, frame: Frame) -> FrameResult | None:
        """The result of a frame that needs no worker, since it shows what the last one did."""
        if self._standing is None or frame.scene is None:
            return None
        last, result = self._standing
        if frame.scene != last.scene or frame.time_s - last.time_s >= self._rest_s:
            return None
        if not self.graph.inbox.is_empty or self._observer.is_attentive:
            return None
        status, latency_ms = self._timing(frame)
        return replace(
            result, frame=frame.index, time_s=frame.time_s, status=status, latency_ms=latency_ms
        )

    def _submit(
        self, work: FrameWork, deadline_ns: int | None, done: Callable[[bool], None]
    ) -> None:
        if self.graph.is_abandoned:
            self.graph = self.graph.successor()
        work.graph = self.graph
        work.guidance = self._guidance(work.guidance.is_sparse)
        extras = self._foreground.offer(work) if work.guidance.has_teacher else ()
        self._dispatcher.submit(
            self._spec.name, work, deadline_ns, done, extras, is_pressing=work.is_pressing
        )

    def _guidance(self, is_sparse: bool) -> Guidance:
        guidance = self._observer.guidance
        is_direct = self._foreground.is_direct
        has_teacher = is_direct or (guidance.has_teacher and self._foreground.is_ready)
        is_eager = is_direct or (has_teacher and not self._realtime and not guidance.trusted)
        return replace(
            guidance,
            has_teacher=has_teacher,
            is_direct=is_direct,
            is_eager=is_eager,
            is_sparse=is_sparse,
        )

    def _finish(self, entry: _InFlight, analysed: bool) -> None:
        entry.done = True
        entry.analysed = analysed
        if entry.work:
            self._foreground.note_end(entry.work)
        self._flush()

    def _flush(self) -> None:
        while self._in_flight and self._in_flight[0].done and not self._closed:
            entry = self._in_flight.popleft()
            self._room.release()
            result = self._result(entry)
            work = entry.work
            self._publish(entry.frame, result, work)
            if work:
                stands = self._realtime and result.status is Status.ON_TIME and _is_still(work)
                self._standing = (entry.frame, result) if stands else None
                is_calm = work.is_trusted and entry.frame.time_s - self._changed_s >= _LONG_REST_S
                self._rest_s = _LONG_REST_S if is_calm else _REST_S
                self._observer.observe(work)
        self._moved.set()

    def _result(self, entry: _InFlight) -> FrameResult:
        frame = entry.frame
        work = entry.work
        result = partial(
            FrameResult,
            self._spec.name,
            frame.index,
            frame.time_s,
            width=frame.picture.width,
            height=frame.picture.height,
            image=frame.name,
        )
        if work is None:
            return result(Status.DROPPED if frame.is_shed else Status.SKIPPED, None)
        if not entry.analysed or work.detected is None:
            return result(Status.DROPPED if self.has_model else Status.WARMING, None)
        objects = work.graph.objects(work)
        served_by = work.graph.served_by(work)
        if self._realtime:
            status, latency_ms = self._timing(frame)
            status = status if self._is_served(work.detected) else Status.WARMING
        else:
            spent_ns = frame.decode_ns + sum(work.stage_ns.values())
            latency_ms = spent_ns / 1e6
            status = Status.ON_TIME
        return result(status, latency_ms, served_by=served_by, objects=objects)

    def _timing(self, frame: Frame) -> tuple[Status, float]:
        latency_ms = (time.monotonic_ns() - frame.arrived_ns) / 1e6
        return Status.ON_TIME if latency_ms <= self._spec.slo_ms else Status.LATE, latency_ms

    def _is_served(self, detected: DetectedFrame) -> bool:
        self.has_model |= detected.has_student or detected.taught is not None
        if not detected.still:
            self._changed_s = detected.frame.time_s
        is_quiet = detected.frame.time_s - self._changed_s >= _QUIET_S
        return self.has_model or (is_quiet and detected.is_known)


def _is_still(work: FrameWork) -> bool:
    return work.detected is not None and work.detected.still and not work.detected.is_pending
