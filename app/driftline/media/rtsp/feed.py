"""The analysed stream of an RTSP camera: read directly where that works, and else by FFmpeg."""

import heapq
import io
import logging
import math
import select
import socket
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from http.client import HTTPException
from itertools import chain
from typing import NamedTuple, cast

import av
from av import Packet
from av.video.stream import VideoStream

from driftline.domain.errors import SourceError
from driftline.media import opening
from driftline.media.failures import LoginRefusedError, bad_status, explain, label
from driftline.media.feed import Capture
from driftline.media.packets import Sent, format_from
from driftline.media.rtsp.description import Description, UnreadableError
from driftline.media.rtsp.pictures import PictureJoiner
from driftline.media.rtsp.replies import StatusError
from driftline.media.rtsp.session import Session, connect
from driftline.media.video import Arrival, VideoFeed

log = logging.getLogger(__name__)

_LOGINS = frozenset({"Basic", "Digest MD5"})
"""Every FFmpeg gives these too, so that a camera's login works with either reader."""
_POLL_MS = 1000
_TRICKLE_S = 0.002
"""A picture's packets come one by one. At 100 Mbit/s, 25 kB of them come in this time."""
_IDLE_S = 0.005
"""A wait this long shows that nothing was left over to read."""
_KEYFRAME_WAIT_S = 12.0
"""Longer than most encoders' longest interval. FFmpeg knows more kinds of keyframe."""
_PROVEN_S = 150.0
"""A camera that has not hung up by then has also accepted the keep-alives."""


class _Read(NamedTuple):
    picture: Sent
    waited_s: float = 0.0
    is_followed: bool = False


class RtspFeed(VideoFeed):
    _was_turned_away = False
    """The camera refused the login or did not answer."""
    _lasted_s = math.inf
    """From the first keyframe of a direct connection to its end."""
    _has_b_frames = False
    """Their timestamps would not say when gathered pictures came."""

    @property
    def suspects_reader(self) -> bool:
        """Whether the next attempt should be FFmpeg's, in case this camera minds how it is read."""
        return self._was_turned_away or self._lasted_s < _PROVEN_S

    def captures(self) -> Generator[Capture, None, None]:
        try:
            yield from self._read_directly()
        except (UnreadableError, HTTPException, UnicodeError) as error:
            log.debug("%s cannot be read directly: %s", label(self._source), error)
        else:
            return
        if not self._stopping.is_set():
            yield from super().captures()

    def _read_directly(self) -> Iterator[Capture]:
        with self._connect() as link, closing(Session(self._source, link, _LOGINS)) as session:
            pictures = self._pictures(session, link, self._start(session))
            keyframe = self._first_keyframe(pictures)
            with _container_of(keyframe) as container:
                stream = opening.video_stream(container, self._source)
                if not (stream.codec_context.width and stream.time_base):
                    raise UnreadableError("its keyframe cannot be decoded")
                known = format_from(keyframe.data, keyframe.declared)
                stream.codec_context.extradata = known.extradata
                self._describe(container, stream)
                self._stamped = True
                self._has_b_frames = stream.codec_context.has_b_frames
                arrivals = _as_packets(chain([_Read(keyframe)], pictures), stream)
                try:
                    yield from self._live(stream, arrivals)
                finally:
                    self._lasted_s = time.monotonic() - keyframe.read_s

    def _connect(self) -> socket.socket:
        try:
            return connect(self._source)
        except (TimeoutError, ConnectionRefusedError) as error:
            failure: Exception = explain(self._source, error)
        except OSError as error:
            failure = UnreadableError(error)
        raise failure

    def _start(self, session: Session) -> Description:
        """A wrong password, or a long wait, is not repeated by FFmpeg in the same attempt."""
        try:
            return session.play()
        except StatusError as error:
            failure = bad_status(self._source, error.status)
            if not isinstance(failure, LoginRefusedError):
                raise
        except TimeoutError as error:
            failure = explain(self._source, error)
        except (OSError, SourceError) as error:
            raise UnreadableError(error) from None
        self._was_turned_away = True
        raise failure

    def _first_keyframe(self, pictures: Iterator[_Read]) -> Sent:
        give_up_s = time.monotonic() + _KEYFRAME_WAIT_S
        self._was_turned_away = True  # Should it stay silent.
        for picture, *_ in pictures:
            if picture.is_keyframe and not picture.is_damaged:
                self._was_turned_away = False
                return picture
            self.lost_frames += 1
            if picture.read_s > give_up_s:
                break
        self._was_turned_away = False
        raise UnreadableError("it sends no keyframe")

    def _pictures(
        self, session: Session, link: socket.socket, description: Description
    ) -> Iterator[_Read]:
        """It ends with the connection."""
        joiner = PictureJoiner(description, is_prompt=True)
        session.stop_blocking()
        readable = select.poll()
        readable.register(link, select.POLLIN)
        waited_s = 0.0
        has_packets = False
        began_s = since_s = time.monotonic()
        while not self._stopping.is_set():
            readable.poll(_POLL_MS)
            woken_s = time.monotonic()
            waited_s += woken_s - began_s
            is_gathering = self.gather_s > 0 and waited_s >= _IDLE_S and not self._has_b_frames
            if woken_s - began_s >= _TRICKLE_S / 10:
                time.sleep(self.gather_s if is_gathering else _TRICKLE_S)
            try:
                session.keep_alive(woken_s)
                packets = session.read()
            except OSError as error:
                log.debug("The connection to %s ended: %s", label(self._source), error)
                return
            pictures = [*joiner.join(woken_s, packets)]
            has_packets |= bool(packets)
            if pictures and is_gathering:
                yield from _gathered(pictures, waited_s + self.gather_s)
            else:
                for picture in pictures:
                    yield _Read(picture, waited_s)
                    waited_s = 0.0
            began_s = time.monotonic()
            if pictures:
                since_s = began_s
                waited_s = 0.0
                has_packets = False
            elif began_s - since_s >= self._timeout_s:
                raise UnreadableError("no picture ends") if has_packets else self._silent()


def _gathered(pictures: list[Sent], waited_s: float) -> Iterator[_Read]:
    """Only the first was seen to come. The timestamps say when the others did."""
    first = pictures[0]
    read_s = first.read_s
    now_s = time.monotonic()
    for picture in pictures:
        later_s = (picture.stamp_s or 0.0) - (first.stamp_s or 0.0)
        read_s = min(max(first.read_s + later_s, read_s), now_s)
        yield _Read(picture._replace(read_s=read_s), waited_s, picture is not pictures[-1])


def _container_of(keyframe: Sent) -> av.container.InputContainer:
    """So that FFmpeg describes the stream, as it does one that it has connected to itself."""
    known = keyframe.declared
    try:
        return opening.open_input(
            io.BytesIO(known.extradata + keyframe.data), {}, format=known.codec
        )
    except av.FFmpegError as error:
        raise UnreadableError(error) from None


def _as_packets(pictures: Iterator[_Read], stream: VideoStream) -> Iterator[Arrival]:
    time_base = stream.time_base
    assert time_base is not None
    ticks_a_s = float(1 / time_base)
    codec = stream.codec_context
    unsent: list[int] = []
    for picture, waited_s, is_followed in pictures:
        # A decoder reads beyond the end, so it needs a packet of FFmpeg's own, which is padded.
        packet = cast("Packet[VideoStream]", Packet(len(picture.data)))
        packet.update(picture.data)
        packet.stream = stream
        packet.time_base = time_base
        packet.pts = ticks = round((picture.stamp_s or 0.0) * ticks_a_s)
        # RTP has only the time of showing. Put in order, those times give the pace of sending.
        heapq.heappush(unsent, ticks)
        packet.dts = heapq.heappop(unsent) if len(unsent) > codec.reorder_depth else unsent[0]
        packet.is_keyframe = picture.is_keyframe
        packet.is_corrupt = picture.is_damaged
        yield Arrival(packet, waited_s, picture.read_s, is_followed)
