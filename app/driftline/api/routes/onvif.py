"""Finding cameras on the network, and asking one for its streams."""

from collections.abc import Collection
from dataclasses import replace
from itertools import count
from urllib.parse import unquote

from fastapi import APIRouter
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from driftline.api.camera_schemas import Credentials
from driftline.api.context import Context, Ctx
from driftline.api.fields import Text, filled
from driftline.domain.errors import SourceError
from driftline.media.credentials import Address, mask_passwords, split_address
from driftline.media.onvif.discovery import discover, own_addresses
from driftline.media.onvif.streams import Channel, Stream
from driftline.media.sources import parse_source

router = APIRouter(prefix="/api/onvif", tags=["cameras"])
_RTSP_PORT = 554


class FoundOut(BaseModel):
    """`added` names the cameras that already read from this host."""

    address: str
    host: str
    name: str
    model: str
    added: list[str]


class DiscoveryOut(BaseModel):
    """`asked_from` is the server's own address on each network that it asked."""

    cameras: list[FoundOut]
    asked_from: list[str]


class StreamsIn(Credentials):
    """With no password, the camera that this is `replacing` lends its login to its own host."""

    address: Text
    replacing: Text | None = None


class ChannelOut(BaseModel):
    """`name`, `source` and `clip_source` are suggested for a new camera."""

    name: str
    source: str
    clip_source: str | None
    streams: list[Stream]
    added: list[str]


class StreamsOut(BaseModel):
    """`error`, or else the rest. `no_onvif` says that the host is there, but without ONVIF."""

    error: str | None = None
    no_onvif: bool = False
    channels: list[ChannelOut] = []
    other_hosts: list[str] = []


@router.post("/discover")
async def find_cameras(context: Ctx) -> DiscoveryOut:
    """Ask the server's networks for ONVIF cameras, for three seconds."""
    asked_from = await run_in_threadpool(own_addresses)
    found = await run_in_threadpool(discover, asked_from)
    known = _addresses(context)
    cameras = [
        filled(FoundOut, each, added=[name for name in known if known[name].host == each.host])
        for each in found
    ]
    return DiscoveryOut(cameras=cameras, asked_from=asked_from)


@router.post("/streams")
async def list_camera_streams(body: StreamsIn, context: Ctx) -> StreamsOut:
    """A camera that cannot be asked is a finding, so it gives 200."""
    names = {camera.spec.name for camera in context.site.cameras()}
    return await run_in_threadpool(_streams, body, _addresses(context), names)


def _streams(body: StreamsIn, known: dict[str, Address], names: Collection[str]) -> StreamsOut:
    # Most runs never need the ONVIF library.
    from driftline.media.onvif.listing import list_streams
    from driftline.media.onvif.locating import NoOnvifError, typed_address

    stored = known.get(body.replacing or "")
    username = body.username
    password = body.password
    try:
        if stored and not password and stored.host == typed_address(body.address).host:
            stored_user, _, password = map(unquote, stored.login.partition(":"))
            username = username or stored_user
        listing = list_streams(body.address, username, password)
    except SourceError as error:
        return StreamsOut(error=str(error), no_onvif=isinstance(error, NoOnvifError))
    channels = listing.channels
    if password and not body.password:
        channels = [_masked(channel) for channel in channels]
    return StreamsOut(
        channels=[_channel_out(channel, known, names) for channel in channels],
        other_hosts=listing.other_hosts,
    )


def _masked(channel: Channel) -> Channel:
    """Some cameras put the password in a stream's path. Only who has typed it may see it."""
    return replace(
        channel,
        streams=tuple(replace(s, source=mask_passwords(s.source)) for s in channel.streams),
        source=mask_passwords(channel.source),
        clip_source=channel.clip_source and mask_passwords(channel.clip_source),
    )


def _channel_out(channel: Channel, known: dict[str, Address], names: Collection[str]) -> ChannelOut:
    streams = {_stream_at(split_address(stream.source)) for stream in channel.streams}
    added = [name for name in known if _stream_at(known[name]) in streams]
    choices = (channel.name if n == 1 else f"{channel.name} ({n})" for n in count(1))
    name = next(choice for choice in choices if choice not in names)
    return filled(ChannelOut, channel, name=name, added=added)


def _stream_at(address: Address) -> tuple[str, int, str]:
    """Cameras name RTSP's usual port, and people leave it out."""
    return address.host, address.port or _RTSP_PORT, address.path


def _addresses(context: Context) -> dict[str, Address]:
    """Of the network cameras, by name. Parsing any other source would look at the disk."""
    specs = (camera.spec for camera in context.site.cameras())
    parsed = {spec.name: parse_source(spec.source) for spec in specs if "://" in spec.source}
    return {name: source.address for name, source in parsed.items() if source.address}
