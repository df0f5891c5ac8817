"""Snapshots, live video, and the webcam that a browser shares."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response, WebSocket, WebSocketDisconnect
from starlette.websockets import WebSocketState

from driftline.api.context import Context, Ctx
from driftline.api.endless import EndlessResponse, dismissed, first
from driftline.api.fields import InPath
from driftline.api.video.webrtc import PeerSession
from driftline.domain.errors import ConflictError, UserError

router = APIRouter(prefix="/api/cameras/{name}", tags=["video"])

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
    headers = {"Content-Type": "multipart/x-mixed-replace; boundary=frame"}
    return EndlessResponse(context, request, name, _jpegs(context, name), headers)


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


async def _jpegs(context: Context, camera: str) -> AsyncGenerator[bytes, None]:
    with context.broadcasts.watch(camera, "mjpeg") as viewer:
        yield _PART
        while jpeg := (await viewer.next()).data:
            # A browser shows a picture only once the next part has begun.
            yield b"Content-Length: %d\r\n\r\n%b\r\n%b" % (len(jpeg), jpeg, _PART)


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
        await first(call.run(), hung_up(), dismissed(context, socket, camera))
    except (UserError, TimeoutError, WebSocketDisconnect) as error:
        reason = str(error).encode()[:_LONGEST_REASON_BYTES].decode(errors="ignore")
    finally:
        await call.close()
    if socket.client_state is socket.application_state is WebSocketState.CONNECTED:
        with suppress(WebSocketDisconnect, RuntimeError):
            await socket.close(reason=reason)
