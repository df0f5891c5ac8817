"""Asks a camera for its streams. Importing this loads the ONVIF library, in about half a second."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any
from urllib.parse import unquote

from onvif.services import Device, Media, Media2

from driftline.domain.errors import SourceError
from driftline.media.credentials import Address, split_address, with_credentials
from driftline.media.failures import LoginRefusedError
from driftline.media.onvif.locating import Located, locate, no_onvif, typed_address
from driftline.media.onvif.scopes import as_name, scope
from driftline.media.onvif.service import DeclinedError, Service, TokenLogin, dig
from driftline.media.onvif.streams import Channel, Stream, choose
from driftline.media.onvif.transport import NotAuthorizedError, SoapTransport
from driftline.media.sources import parse_source

_GIVE_UP_S = 45.0
"""For all the calls together. A recorder takes one for each stream."""
_MOST_PROFILES = 256
"""64 channels with four streams each."""


@dataclass(frozen=True, slots=True)
class _MediaVersion:
    """What differs between ONVIF's two media services."""

    kind: Any
    namespace: str
    ask_profiles: dict[str, object]
    ask_uri: dict[str, object]
    video_source: tuple[str, ...]
    encoder: tuple[str, ...]
    read_uri: Callable[[Any], Any]


_MEDIA_2 = _MediaVersion(
    kind=Media2,
    namespace="http://www.onvif.org/ver20/media/wsdl",
    ask_profiles={"Type": ["All"]},
    ask_uri={"Protocol": "RtspUnicast"},
    video_source=("Configurations", "VideoSource", "SourceToken"),
    encoder=("Configurations", "VideoEncoder"),
    read_uri=lambda reply: reply,
)
_MEDIA_1 = _MediaVersion(
    kind=Media,
    namespace="http://www.onvif.org/ver10/media/wsdl",
    ask_profiles={},
    ask_uri={"StreamSetup": {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}},
    video_source=("VideoSourceConfiguration", "SourceToken"),
    encoder=("VideoEncoderConfiguration",),
    read_uri=lambda reply: dig(reply, "Uri"),
)


@dataclass(frozen=True, slots=True)
class Listing:
    channels: list[Channel]
    other_hosts: list[str]
    """What the camera named for its streams in place of the host that it was reached at."""


def list_streams(address: str, username: str | None, password: str | None) -> Listing:
    """Blocks for seconds, and raises `SourceError` with the cause.

    The first refusal ends it, since cameras lock out a machine that keeps trying.
    """
    typed = split_address(with_credentials(typed_address(address).url, username, password))
    located = locate(typed)
    try:
        return _Camera(located, typed.login).listing()
    except NotAuthorizedError:
        raise LoginRefusedError(_refusal(typed, located)) from None


class _Camera:
    def __init__(self, located: Located, login: str) -> None:
        self._address = located.address
        source = parse_source(replace(located.address, login=login).url)
        self._transport = SoapTransport(source, time.monotonic() + _GIVE_UP_S)
        user, _, password = map(unquote, login.partition(":"))
        ahead = located.clock_ahead or timedelta()
        self._login = TokenLogin(user, password, ahead) if login else None
        self._device = Service(Device, self._address.url, self._transport, self._login)
        self._other_hosts: set[str] = set()

    def listing(self) -> Listing:
        services = self._services()
        # Only the second version can describe H.265, and many cameras have only the first.
        for version in (_MEDIA_2, _MEDIA_1):
            url = services.get(version.namespace)
            if url and (pictures := self._pictures(version, url)):
                name = self._name()
                channels = [
                    choose(f"{name} {number}" if len(pictures) > 1 else name, streams)
                    for number, streams in enumerate(pictures, 1)
                    if streams
                ]
                return Listing(channels, sorted(self._other_hosts))
        raise SourceError(
            f"{self._address.host} lists no video stream. Switch RTSP on in the camera's settings, "
            "and check that this user may watch. Or type the camera's rtsp:// address."
        )

    def _services(self) -> dict[str, str]:
        with suppress(DeclinedError):
            listed = self._device.call("GetServices", IncludeCapability=False) or ()
            services = {dig(each, "Namespace"): dig(each, "XAddr") for each in listed}
            if services.keys() & {_MEDIA_1.namespace, _MEDIA_2.namespace}:
                return services
        with suppress(DeclinedError):  # Cameras from before ONVIF 2.0 have only this.
            capabilities = self._device.call("GetCapabilities", Category=["All"])
            return {_MEDIA_1.namespace: dig(capabilities, "Media", "XAddr")}
        # A web server that wants a login for every path could not be told from ONVIF until now.
        raise no_onvif([self._address])

    def _pictures(self, version: _MediaVersion, url: str) -> list[list[Stream]]:
        """The streams of each video source. A recorder's unused channel keeps its place, empty."""
        media = Service(version.kind, self._own_service(url), self._transport, self._login)
        try:
            profiles = media.call("GetProfiles", **version.ask_profiles) or []
        except DeclinedError:
            return []
        pictures: dict[str | None, dict[str, Stream]] = {}
        for profile in profiles[:_MOST_PROFILES]:
            picture = dig(profile, *version.video_source)
            encoder = dig(profile, *version.encoder)
            # The first version leaves out an encoder that it cannot describe.
            if encoder or (picture and version is _MEDIA_1):
                streams = pictures.setdefault(picture, {})
                if source := self._stream_address(media, version, dig(profile, "token")):
                    streams.setdefault(source, _stream(profile, encoder, source))
        found = [list(streams.values()) for streams in pictures.values()]
        return found if any(found) else []

    def _own_service(self, url: str) -> str:
        """The login goes to the host that the user named, whichever the camera names."""
        try:
            named = split_address(url.strip())
        except SourceError:
            return self._address.url
        own = self._address
        is_here = (named.scheme, named.host) == (own.scheme, own.host)
        return replace(own, port=(is_here and named.port) or own.port, path=named.path).url

    def _stream_address(self, media: Service, version: _MediaVersion, token: str) -> str | None:
        try:
            reply = media.call("GetStreamUri", ProfileToken=token, **version.ask_uri)
        except DeclinedError:
            return None
        try:
            named = parse_source(str(version.read_uri(reply))).address
        except SourceError:
            return None
        if named is None or named.scheme not in ("rtsp", "rtsps"):
            return None
        if named.host != self._address.host:
            self._other_hosts.add(named.host)
        return replace(named, login="", host=self._address.host).url

    def _name(self) -> str:
        # A user who may only watch can be refused this.
        with suppress(DeclinedError, SourceError):
            scopes = [str(dig(each, "ScopeItem")) for each in self._device.call("GetScopes") or ()]
            if name := scope(scopes, "name") or scope(scopes, "hardware"):
                return name
        return as_name(self._address.host)


def _stream(profile: Any, encoder: Any, source: str) -> Stream:
    return Stream(
        name=as_name(dig(profile, "Name") or ""),
        source=source,
        codec=as_name(dig(encoder, "Encoding") or "").upper() or None,
        width=dig(encoder, "Resolution", "Width") or None,
        height=dig(encoder, "Resolution", "Height") or None,
        fps=dig(encoder, "RateControl", "FrameRateLimit") or None,
    )


def _refusal(typed: Address, located: Located) -> str:
    if not typed.login:
        return f"{typed.host} asks for a login. Type the camera's user and password."
    clock = "" if located.clock_ahead is not None else " Check the camera's clock too."
    return (
        f"{typed.host} rejected the user or password. Some cameras need a separate ONVIF user, "
        f"made in their settings.{clock} A few wrong tries can lock this server out."
    )
