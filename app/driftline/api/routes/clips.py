"""Clips, whole or in the ranges of bytes by which a player seeks."""

import re
import time
from typing import Annotated

from fastapi import APIRouter, Header, Path, Response

from driftline.api.context import Context, Ctx
from driftline.api.fields import Text
from driftline.domain.errors import NotFoundError

router = APIRouter(prefix="/api", tags=["clips"])

Id = Annotated[Text, Path()]
Asked = Annotated[str | None, Header(alias="Range")]
Held = Annotated[str | None, Header(alias="If-Range")]
_ONE_RANGE = re.compile(r"bytes=(?:([0-9]{1,18})-([0-9]{0,18})|-([0-9]{1,18}))", re.IGNORECASE)


@router.get("/clips/{id}", response_class=Response)
def get_clip(id: Id, context: Ctx, asked: Asked = None, held: Held = None) -> Response:
    """An MP4."""
    return _mp4(context, id, asked, held)


@router.get("/events/{id}/clip", response_class=Response)
def event_clip(id: Id, context: Ctx, asked: Asked = None, held: Held = None) -> Response:
    """An MP4 of the seconds around the event, once they have passed. 404 until then."""
    event = context.store.events.as_raised(id)
    if (clip := context.store.clips.around(event.camera, event.at, time.time())) is None:
        raise NotFoundError(
            "This event has no clip. One is made once the seconds after a confirmed event have "
            "passed, if its camera's clips are on, and is kept until it makes way for newer ones."
        )
    return _mp4(context, clip.id, asked, held)


def _mp4(context: Context, clip_id: str, asked: str | None, held: str | None) -> Response:
    """Starlette serves ranges only of files, and a blob may be in the database."""
    _, mp4 = context.store.clips.read(clip_id)
    size = len(mp4)
    tag = f'"{clip_id}"'
    headers = {
        "Accept-Ranges": "bytes",
        "Content-Disposition": f'inline; filename="clip-{clip_id}.mp4"',
        "ETag": tag,
    }
    wanted = _span(asked, size) if asked and held in (None, tag) else None
    if wanted is None:
        return Response(mp4, headers=headers, media_type="video/mp4")
    if not wanted:
        return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
    headers["Content-Range"] = f"bytes {wanted[0]}-{wanted[-1]}/{size}"
    return Response(memoryview(mp4)[wanted.start : wanted.stop], 206, headers, "video/mp4")


def _span(asked: str, size: int) -> range | None:
    """None for a header that HTTP lets a server ignore: several ranges, or a malformed one."""
    if (found := _ONE_RANGE.fullmatch(asked.strip())) is None:
        return None
    first, last, tail = found.groups()
    if tail:
        return range(max(size - int(tail), 0), size)
    if last and int(last) < int(first):
        return None
    return range(int(first), min(int(last) + 1, size) if last else size)
