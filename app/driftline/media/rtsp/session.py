"""One RTSP session (RFC 2326), with its RTP packets interleaved in the same TCP connection."""

import logging
import re
import selectors
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, suppress
from http.client import HTTPException
from itertools import chain

from driftline.domain.errors import SourceError
from driftline.media import opening
from driftline.media.challenges import method_of, split_challenges
from driftline.media.failures import label
from driftline.media.http.login import HttpLogin
from driftline.media.packets import Sent
from driftline.media.rtsp.description import Description, UnreadableError, describe
from driftline.media.rtsp.pictures import PictureJoiner
from driftline.media.rtsp.replies import MOST_REPLY_BYTES, Reply, StatusError, reply_in
from driftline.media.sources import Source

log = logging.getLogger(__name__)

_PORT = 554
_BATCH_BYTES = 1 << 19
_BATCH_S = 1.0
"""The thread sleeps until this much has come, or for this long. The kernel makes room for that."""
_READ_BYTES = 1 << 16
"""A larger read would get new pages from the system each time, and leave the CPU's cache."""
_UNJOINED_S = 22.0
_MOST_UNJOINED_BYTES = 32 * 10**6
"""As much as a clip's buffer holds, with the time back to a keyframe."""
_KEYFRAME_WAIT_S = 30.0
_SESSION_S = 60
"""How long a camera keeps a session in which it hears nothing, unless it says otherwise."""
_KEEP_ALIVES = 3
"""In that time. One that is refused for a stale Digest challenge leaves time for another."""
_FRAMING = struct.Struct("!BBH")
_INTERLEAVED = ord("$")


def connect(source: Source) -> socket.socket:
    assert source.address is not None
    place = source.address.host.strip("[]"), source.address.port or _PORT
    return socket.create_connection(place, opening.OPEN_TIMEOUT_S)


def read_pictures(
    source: Source, stopping: threading.Event, is_wanted: Callable[[], bool]
) -> Generator[Sent, None, None]:
    """From the first keyframe on. It ends with the connection, or raises `UnreadableError`.

    Joining packets into pictures is most of the work, and a quiet camera needs none of them. So
    after the first, the last seconds wait as packets, and are given only once `is_wanted`.
    """
    try:
        with connect(source) as link, closing(Session(source, link)) as session:
            yield from session.pictures(session.play(), stopping, is_wanted)
    except (HTTPException, SourceError, UnicodeError) as error:
        raise UnreadableError(error) from None
    except OSError as error:
        log.debug("The connection to the main stream of %s ended: %s", label(source), error)


class Session:
    def __init__(self, source: Source, link: socket.socket, logins: Collection[str] = ()) -> None:
        """If `logins` are named, a camera that offers any other is unreadable."""
        assert source.address is not None
        self._logins = logins
        self._link = link
        self._url = f"rtsp://{source.address.place}{source.address.path}"
        self._login = HttpLogin(source) if source.address.login else None
        self._id = ""
        self._channel = 0
        self._keep_alive = "OPTIONS"
        self._keep_alive_s = _SESSION_S / _KEEP_ALIVES
        self._asked_s = 0.0
        self._requests = 0
        self._unread = b""
        self._is_drained = False
        self._packets: list[bytes] = []

    def play(self) -> Description:
        if "GET_PARAMETER" in self._ask("OPTIONS", self._url).headers.get("Public", ""):
            self._keep_alive = "GET_PARAMETER"
        reply = self._ask("DESCRIBE", self._url, "Accept: application/sdp")
        base_url = reply.headers.get("Content-Base", "").strip() or self._url
        description = describe(reply.body.decode("latin-1"), base_url)
        wanted = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1"
        granted = self._ask("SETUP", description.video_url, wanted).headers
        channel = re.search(r"interleaved=(\d{1,3})", granted.get("Transport", ""))
        session = re.match(r"([^;\s]+)(?:.*timeout=([1-9]\d{0,5}))?", granted.get("Session", ""))
        if not (channel and session):
            raise UnreadableError("it does not send over TCP")
        self._channel = int(channel[1])
        self._id = session[1]
        self._keep_alive_s = int(session[2] or _SESSION_S) / _KEEP_ALIVES
        self._url = description.session_url
        self._ask("PLAY", self._url, "Range: npt=0.000-")
        return description

    def pictures(
        self, description: Description, stopping: threading.Event, is_wanted: Callable[[], bool]
    ) -> Generator[Sent, None, None]:
        joiner = PictureJoiner(description)
        unjoined: deque[tuple[float, list[bytes]]] = deque(
            maxlen=_MOST_UNJOINED_BYTES // _READ_BYTES
        )
        has_picture = False
        began_s = time.monotonic()
        for read_s, read in self._batches(stopping):
            unjoined.extend((read_s, packets) for packets in read)
            while unjoined and unjoined[0][0] < read_s - _UNJOINED_S:
                unjoined.popleft()
            while unjoined and (not has_picture or is_wanted()):
                for picture in joiner.join(*unjoined.popleft()):
                    has_picture = True
                    yield picture
            if not has_picture and read_s - began_s > _KEYFRAME_WAIT_S:
                raise UnreadableError("it sends no keyframe")

    def _batches(self, stopping: threading.Event) -> Iterator[tuple[float, list[list[bytes]]]]:
        """About once a second: the time, and the packets of each read."""
        self.stop_blocking()
        self._link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, _BATCH_BYTES)
        heard_s = time.monotonic()
        with selectors.DefaultSelector() as selector:
            selector.register(self._link, selectors.EVENT_READ)
            while not stopping.is_set():
                selector.select(_BATCH_S)
                now_s = time.monotonic()
                if read := [*self._waiting_packets()]:
                    heard_s = now_s
                yield now_s, read
                if now_s - heard_s > opening.READ_TIMEOUT_S:
                    raise TimeoutError("it has gone silent")
                self.keep_alive(now_s)

    def stop_blocking(self) -> None:
        self._link.setblocking(False)
        # This has the kernel make room for a batch, which unlike SO_RCVBUF needs no privilege.
        self._link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, _BATCH_BYTES)
        self._link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 1)

    def read(self) -> list[bytes]:
        """The video's packets that have come. Raises `OSError` once the connection has ended."""
        return [*chain.from_iterable(self._waiting_packets())]

    def keep_alive(self, now_s: float) -> None:
        if now_s - self._asked_s >= self._keep_alive_s:
            self._send(self._keep_alive, self._url)

    def close(self) -> None:
        """A camera has few sessions, and some keep one until it is ended or runs out."""
        if self._id:
            with suppress(OSError):
                self._send("TEARDOWN", self._url)

    def _waiting_packets(self) -> Iterator[list[bytes]]:
        with suppress(BlockingIOError):
            for _ in range(2 * _BATCH_BYTES // _READ_BYTES):
                for reply in self._receive():
                    self._answer_challenge(reply)
                if packets := self._packets:
                    self._packets = []
                    yield packets
                if self._is_drained:
                    return

    def _ask(self, method: str, url: str, *headers: str) -> Reply:
        reply = self._exchange(method, url, *headers)
        if self._answer_challenge(reply):
            reply = self._exchange(method, url, *headers)
        if reply.status != 200:
            raise StatusError(method, reply.status)
        return reply

    def _exchange(self, method: str, url: str, *headers: str) -> Reply:
        self._send(method, url, *headers)
        give_up_s = time.monotonic() + opening.OPEN_TIMEOUT_S
        while not (replies := self._receive()):
            if time.monotonic() > give_up_s:
                raise TimeoutError
        return replies[0]

    def _answer_challenge(self, reply: Reply) -> bool:
        """Whether the next request has a new login to give."""
        offered = split_challenges(reply.headers.get_all("WWW-Authenticate", []))
        if reply.status != 401 or not offered or self._login is None:
            return False
        if self._logins and any(method_of(each) not in self._logins for each in offered):
            raise UnreadableError("it offers another kind of login")
        self._login.accept(offered)
        return True

    def _send(self, method: str, url: str, *headers: str) -> None:
        self._asked_s = time.monotonic()
        self._requests += 1
        lines = [f"{method} {url} RTSP/1.0", f"CSeq: {self._requests}", *headers]
        lines.append("User-Agent: Driftline")
        if self._id:
            lines.append(f"Session: {self._id}")
        if self._login and (answer := self._login.authorization(method, url)):
            lines.append(f"Authorization: {answer}")
        self._link.sendall("\r\n".join([*lines, "", ""]).encode("latin-1"))

    def _receive(self) -> list[Reply]:
        """Read once, and put the video's packets aside."""
        if not (received := self._link.recv(_READ_BYTES)):
            raise ConnectionError("it hung up")
        self._is_drained = len(received) < _READ_BYTES
        data = self._unread + received
        size = len(data)
        replies = []
        at = 0
        while at + 4 <= size:
            mark, channel, length = _FRAMING.unpack_from(data, at)
            if mark == _INTERLEAVED:
                if (end := at + 4 + length) > size:
                    break
                if channel == self._channel:
                    self._packets.append(data[at + 4 : end])
            elif found := reply_in(data[at : at + MOST_REPLY_BYTES]):
                replies.append(found[0])
                end = at + found[1]
            else:
                break
            at = end
        self._unread = data[at:]
        return replies
