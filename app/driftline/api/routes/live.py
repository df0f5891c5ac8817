"""Snapshots, live video, and the webcam that a browser shares."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response, WebSocket, WebSocketDisconnect
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocketState

from driftline.api.context import Context, Ctx
from driftline.api.fields import InPath
from driftline.api.video.webrtc import PeerSession
from driftline.domain.errors import ConflictError, UserError

router = APIRouter(prefix="/api/cameras/{name}", tags=["video"])

_RECHECK_S = 2
_OFFER_S = 15
_PART = b"--frame\r\nContent-Type: image/jpeg\r\n"
_LONGEST_REASON_BYTES = 123


@router.get("/snapshot", response_class=Response)
async def snapshot(
    name: InPath,
    context: Ctx,
    size: Annotated[int, Query(ge=32, le=1920, description="The longer side, in pixels.")] = 640,
    boxes: bool = True,
) -> Response:
    """The newest analysed frame as a JPEG, or 204 before the first."""
    context.camera(name)
    jpeg = await context.snapshots.jpeg(name, size, boxes)
    return Response(jpeg, media_type="image/jpeg") if jpeg else Response(status_code=204)


@router.get("/mjpeg", response_class=Response)
async def mjpeg(name: InPath, request: Request, context: Ctx) -> Response:
    """An endless stream of JPEGs, for where WebRTC cannot connect."""
    context.camera(name)
    return _Mjpeg(context, request, name)


@router.websocket("/watch")
async def watch(name: InPath, socket: WebSocket, context: Ctx) -> None:
    await _hold_call(context, socket, name, lambda call: call.send(context.broadcasts, name))


@router.websocket("/webcam")
async def webcam(name: InPath, socket: WebSocket, context: Ctx) -> None:
    mine = False

    def receive(call: PeerSession) -> None:
        nonlocal mine
        if context.camera(name).spec.source != "browser":
            raise ConflictError("This camera's source is not `browser`. Change its source first.")
        if name in context.shared_webcams:
            raise ConflictError("Another browser already feeds this camera. Stop that one first.")
        context.shared_webcams.add(name)
        mine = True
        call.receive(lambda picture: context.site.push(name, picture))

    try:
        await _hold_call(context, socket, name, receive)
    finally:
        if mine:
            context.shared_webcams.discard(name)


class _Mjpeg(Response):
    def __init__(self, context: Context, request: Request, camera: str) -> None:
        super().__init__()
        self._context = context
        self._request = request
        self._camera = camera

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(data: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": data, "more_body": more})

        async def stream() -> None:
            with self._context.broadcasts.watch(self._camera, "mjpeg") as viewer:
                await write(_PART)
                while jpeg := (await viewer.next()).data:
                    # A browser shows a picture only once the next part has begun.
                    await write(b"Content-Length: %d\r\n\r\n%b\r\n%b" % (len(jpeg), jpeg, _PART))

        async def left() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        headers = [(b"content-type", b"multipart/x-mixed-replace; boundary=frame")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        with suppress(OSError):
            await _first(stream(), left(), _dismissed(self._context, self._request, self._camera))
            # A viewer that has stopped reading would hold this up for ever.
            await asyncio.wait_for(write(b"", more=False), 0.5)


async def _hold_call(
    context: Context, socket: WebSocket, camera: str, prepare: Callable[[PeerSession], None]
) -> None:
    """The socket carries one SDP offer and one answer, and then lasts as long as the call."""
    await socket.accept()
    call = PeerSession()

    async def hung_up() -> None:
        await socket.receive()

    reason = ""
    try:
        context.camera(camera)
        prepare(call)
        offer = await asyncio.wait_for(socket.receive(), _OFFER_S)
        await socket.send_text(await call.answer(offer.get("text") or ""))
        await _first(call.run(), hung_up(), _dismissed(context, socket, camera))
    except (UserError, TimeoutError, WebSocketDisconnect) as error:
        reason = str(error).encode()[:_LONGEST_REASON_BYTES].decode(errors="ignore")
    finally:
        await call.close()
    if socket.client_state is socket.application_state is WebSocketState.CONNECTED:
        with suppress(WebSocketDisconnect, RuntimeError):
            await socket.close(reason=reason)


async def _dismissed(context: Context, connection: HTTPConnection, camera: str) -> None:
    """Returns when the server stops, the camera goes, or the viewer's login is revoked."""
    with suppress(UserError, HTTPException):
        while context.camera(camera) and await context.access.identify(connection):
            with suppress(TimeoutError):
                await asyncio.wait_for(context.closing.wait(), _RECHECK_S)
                return


async def _first(*jobs: Coroutine[Any, Any, None]) -> None:
    """Run the jobs until one ends."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()
