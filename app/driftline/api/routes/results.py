"""Result lines as they come, as server-sent events."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress

from fastapi import APIRouter, Request, Response

from driftline.api.context import Context, Ctx
from driftline.api.endless import EndlessResponse
from driftline.api.fields import CameraFilter
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult

router = APIRouter(prefix="/api", tags=["results"])

MOST_WAITING = 5000
"""Results for each reader: four seconds of 50 cameras at 25 frames a second."""
KEEP_ALIVE_S = 15.0
"""Proxies commonly close a reply that has been silent for a minute."""
_MOST_IN_A_WRITE = 100
"""Results. A reader that catches up must not keep the event loop from the cameras."""
# The second is for an nginx that was set up without `proxy_buffering off`.
_HEADERS = {"Content-Type": "text/event-stream; charset=utf-8", "X-Accel-Buffering": "no"}
_EVENT_STREAM = {"description": "Server-sent events.", "content": {"text/event-stream": {}}}


@router.get("/results", response_class=Response, responses={200: _EVENT_STREAM})
async def results(request: Request, context: Ctx, camera: CameraFilter = None) -> Response:
    """Each message is one result line. The event `dropped` counts those that a slow reader lost."""
    camera = context.camera(camera).spec.name if camera else None
    return EndlessResponse(context, request, camera, _messages(context, camera), _HEADERS)


class _Waiting:
    """What one reader has yet to be sent. When it is full, the oldest makes room."""

    def __init__(self) -> None:
        self._results: deque[FrameResult] = deque(maxlen=MOST_WAITING)
        self._untold_drops = 0
        self._has_results = asyncio.Event()

    def add(self, result: FrameResult) -> bool:
        """Whether another was dropped for it."""
        is_full = len(self._results) == self._results.maxlen
        self._untold_drops += is_full
        self._results.append(result)
        self._has_results.set()
        return is_full

    async def next_messages(self) -> str:
        await asyncio.sleep(0)  # Neither a set event nor a socket with room gives up the loop.
        with suppress(TimeoutError):
            async with asyncio.timeout(KEEP_ALIVE_S):
                await self._has_results.wait()
        messages = []
        if self._untold_drops:
            notice = json.dumps({"dropped": self._untold_drops})
            messages.append(f"event: dropped\ndata: {notice}\n\n")
            self._untold_drops = 0
        for _ in range(min(len(self._results), _MOST_IN_A_WRITE)):
            messages.append(f"data: {json.dumps(self._results.popleft().to_json())}\n\n")
        if not self._results:
            self._has_results.clear()
        return "".join(messages) or ": keep-alive\n\n"


async def _messages(context: Context, camera: str | None) -> AsyncGenerator[bytes, None]:
    waiting = _Waiting()

    def hear(_frame: Frame, result: FrameResult) -> None:
        if waiting.add(result):
            context.metrics.unsent_results.inc()

    stop_listening = context.site.listen(hear, camera)
    try:
        yield b": connected\n\n"
        while True:
            yield (await waiting.next_messages()).encode()
    finally:
        stop_listening()
