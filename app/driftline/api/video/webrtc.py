"""WebRTC calls, by aiortc. Importing this takes a while, so it waits for the first call."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, suppress

import av
from aiortc import (
    MediaStreamTrack,
    RTCConfiguration,
    RTCPeerConnection,
    RTCRtpSender,
    RTCSessionDescription,
)
from aiortc.mediastreams import MediaStreamError

from driftline.api.video.broadcast import Broadcasts, Viewer
from driftline.api.video.encoders import TICK
from driftline.domain.errors import SourceError, UserError
from driftline.domain.frames import Picture
from driftline.media.pictures import check_size
from driftline.media.video_picture import Scalers, VideoPicture

_CONNECT_S = 15


class PeerSession:
    """One browser's connection. Use `send` or `receive`, then `answer`, `run` and `close`."""

    def __init__(self) -> None:
        # Without the empty list aiortc asks a public STUN server.
        self._peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        self._peer.on("connectionstatechange", self._state_changed)
        self._connected = asyncio.Event()
        self._ended = asyncio.Event()
        self._resources = ExitStack()

    def send(self, broadcasts: Broadcasts, camera: str) -> None:
        track = _Relay(lambda: self._resources.enter_context(broadcasts.watch(camera, "h264")))
        codecs = RTCRtpSender.getCapabilities("video").codecs
        shared = [codec for codec in codecs if codec.mimeType in ("video/H264", "video/rtx")]
        self._peer.addTransceiver(track, "sendonly").setCodecPreferences(shared)

    def receive(self, push: Callable[[Picture], None]) -> None:
        track_of = self._peer.addTransceiver("video", "recvonly").receiver

        async def forward() -> None:
            await self._connected.wait()
            scalers = Scalers()
            with suppress(MediaStreamError, UserError):
                while isinstance(frame := await track_of.track.recv(), av.VideoFrame):
                    check_size(frame.width, frame.height)
                    push(VideoPicture(frame, scalers))
            self._ended.set()

        self._resources.callback(asyncio.create_task(forward()).cancel)

    async def answer(self, offer: str) -> str:
        # The browser's checks reveal its address. Ignoring the addresses that it offers means
        # that the server never sends to one on a client's word, nor asks mDNS for a name.
        named = ("a=candidate", "a=end-of-candidates")
        lines = [line for line in offer.splitlines() if not line.startswith(named)]
        if [line[:8] for line in lines if line.startswith("m=")] != ["m=video "]:
            raise SourceError("The offer must hold one video track and nothing else.")
        try:
            await self._peer.setRemoteDescription(
                RTCSessionDescription("\r\n".join([*lines, ""]), "offer")
            )
            await self._peer.setLocalDescription(await self._peer.createAnswer())
        except Exception as error:  # aiortc's parser raises whatever bad text trips over.
            raise SourceError("The offer is not valid, or it shares no codec.") from error
        answer = self._peer.localDescription.sdp
        if "a=candidate" not in answer:
            raise SourceError("WebRTC needs the server to have a network address besides loopback.")
        return answer

    async def run(self) -> None:
        """Returns when the call has ended, or has failed to connect."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._connected.wait(), _CONNECT_S)
            await self._ended.wait()

    async def close(self) -> None:
        try:
            await self._peer.close()
        finally:
            self._resources.close()

    def _state_changed(self) -> None:
        if self._peer.connectionState == "connected":
            self._connected.set()
        elif self._peer.connectionState in ("failed", "closed"):
            self._ended.set()


class _Relay(MediaStreamTrack):
    """Hands aiortc packets that are already encoded. It joins the broadcast once connected."""

    kind = "video"

    def __init__(self, join: Callable[[], Viewer]) -> None:
        super().__init__()
        self._join = join
        self._viewer: Viewer | None = None

    async def recv(self) -> av.Packet:  # type: ignore[type-arg,unused-ignore]
        self._viewer = self._viewer or self._join()
        chunk = await self._viewer.next()
        packet = av.Packet(chunk.data)
        packet.pts = round(chunk.time_s / TICK)
        packet.time_base = TICK
        return packet
