"""One encode for each watched camera, shared by its viewers, and none for the others."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias

from starlette.concurrency import run_in_threadpool

from driftline.api.video.drawing import painted
from driftline.api.video.encoders import Chunk, Encoder, H264Encoder, JpegEncoder
from driftline.domain.errors import NotFoundError
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult
from driftline.domain.site import Site
from driftline.media.pictures import shown_size
from driftline.outputs.metrics import Metrics

Codec: TypeAlias = Literal["h264", "mjpeg"]

_BACKLOG = 3
# Below the first, labels blur when a page enlarges them. Above the second, encoding gets dear.
_SMALLEST_PX = 960
_LARGEST_PX = 1280
_log = logging.getLogger(__name__)


class Viewer:
    """A short queue. One that falls behind loses its own backlog, and resumes at a keyframe."""

    def __init__(self) -> None:
        self.started = False
        self._chunks: deque[Chunk] = deque()
        self._arrived = asyncio.Event()
        self._in_step = False

    def offer(self, chunk: Chunk) -> int:
        """Returns how many pictures this viewer has just lost."""
        lost = 0
        if len(self._chunks) == _BACKLOG:
            lost = _BACKLOG
            self._in_step = False
            self._chunks.clear()
        if not (self._in_step or chunk.stands_alone):
            return lost + self.started
        self.started = self._in_step = True
        self._chunks.append(chunk)
        self._arrived.set()
        return lost

    async def next(self) -> Chunk:
        while not self._chunks:
            self._arrived.clear()
            await self._arrived.wait()
        return self._chunks.popleft()


class Broadcasts:
    def __init__(self, site: Site, metrics: Metrics) -> None:
        self._site = site
        self._metrics = metrics
        self._running: dict[tuple[str, Codec], _Broadcast] = {}

    @contextmanager
    def watch(self, camera: str, codec: Codec) -> Iterator[Viewer]:
        key = (camera, codec)
        viewer = Viewer()
        if key not in self._running:
            self._running[key] = _Broadcast(self._site, self._metrics, camera, codec)
        broadcast = self._running[key]
        try:
            broadcast.join(viewer)
            with self._metrics.viewers.labels(codec).track_inprogress():
                yield viewer
        finally:
            broadcast.viewers.discard(viewer)
            if not broadcast.viewers:
                self._running.pop(key).stop()


class _Broadcast:
    def __init__(self, site: Site, metrics: Metrics, camera: str, codec: Codec) -> None:
        self.viewers: set[Viewer] = set()
        self._site = site
        self._metrics = metrics
        self._camera = camera
        self._codec = codec
        self._encoder: Encoder = H264Encoder() if codec == "h264" else JpegEncoder()
        self._shown_ns: int | None = None
        """When the frame that was last encoded had arrived."""
        self._wake = asyncio.Event()
        self._began_s = time.monotonic()
        self._stop_listening: Callable[[], None] = site.listen(self._hear, camera)
        self._task = asyncio.create_task(self._run())

    def join(self, viewer: Viewer) -> None:
        """A newcomer gets the last picture at once, even from a slow or offline camera."""
        self.viewers.add(viewer)
        self._wake.set()

    def stop(self) -> None:
        self._stop_listening()
        self._task.cancel()

    def _hear(self, frame: Frame, _result: FrameResult) -> None:
        # A frame that was not due has no boxes of its own, so it is not shown.
        if frame.due:
            if self._wake.is_set():
                self._metrics.undelivered.inc()
            self._wake.set()

    async def _run(self) -> None:
        while await self._wake.wait():
            self._wake.clear()
            try:
                await self._show_newest()
            except NotFoundError:  # It has been removed, and its viewers are about to be told.
                continue
            except Exception:  # One bad picture must not end the broadcast.
                _log.exception("Could not encode a picture of camera %r.", self._camera)

    async def _show_newest(self) -> None:
        if (newest := await self._site.view(self._camera, _LARGEST_PX)) is None:
            return
        frame, result = newest
        newcomer = not all(viewer.started for viewer in self.viewers)
        if frame.arrived_ns == self._shown_ns and not newcomer:
            return
        self._shown_ns = frame.arrived_ns
        chunk = await run_in_threadpool(self._encode, frame, result, newcomer)
        self._metrics.encoded.labels(self._codec).inc()
        self._metrics.undelivered.inc(sum(viewer.offer(chunk) for viewer in self.viewers))

    def _encode(self, frame: Frame, result: FrameResult, standing_alone: bool) -> Chunk:
        picture = frame.picture
        longest_px = min(max(*shown_size(picture), _SMALLEST_PX), _LARGEST_PX)
        pixels = painted(picture, result.objects, longest_px)
        return self._encoder.encode(pixels, time.monotonic() - self._began_s, standing_alone)
