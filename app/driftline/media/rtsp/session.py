"""One RTSP session (RFC 2326), with its RTP packets interleaved in the same TCP connection."""

import io
import logging
import re
import selectors
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPException, parse_headers

from driftline.domain.errors import SourceError
from driftline.media.challenges import split_challenges
from driftline.media.failures import label
from driftline.media.http.login import HttpLogin
from driftline.media.opening import OPEN_TIMEOUT_S, READ_TIMEOUT_S
from driftline.media.packets import Sent
from driftline.media.rtsp.description import Description, UnreadableError, describe
from driftline.media.rtsp.pictures import PictureJoiner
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
_MOST_MESSAGE_BYTES = 1 << 16
_SESSION_S = 60
"""How long a camera keeps a session in which it hears nothing, unless it says otherwise."""
_KEEP_ALIVES = 3
"""In that time. One that is refused for a stale Digest challenge leaves time for another."""
_FRAMING = struct.Struct("!BBH")
_INTERLEAVED = ord("$")


def read_pictures(
    source: Source, stopping: threading.Event, is_wanted: Callable[[], bool]
) -> Generator[Sent, None, None]:
    """From the first keyframe on. It ends with the connection, or raises `UnreadableError`.

    Joining packets into pictures is most of the work, and a quiet camera needs none of them. So
    after the first, the last seconds wait as packets, and are given only once `is_wanted`.
    """
    assert source.address is not None
    place = source.address.host.strip("[]"), source.address.port or _PORT
    try:
        with socket.create_connection(place, OPEN_TIMEOUT_S) as link:
            session = _Session(source, link)
            try:
                yield from session.pictures(session.play(), stopping, is_wanted)
            finally:
                session.end()
    except (HTTPException, SourceError, UnicodeError) as error:
        raise UnreadableError(error) from None
    except OSError as error:
        log.debug("The connection to the main stream of %s ended: %s", label(source), error)


@dataclass(frozen=True, slots=True)
class _Reply:
    status: int
    headers: Message
    body: bytes


class _Session:
    def __init__(self, source: Source, link: socket.socket) -> None:
        assert source.address is not None
        self._link = link
        self._url = f"rtsp://{source.address.place}{source.address.path}"
        self._login = HttpLogin(source) if source.address.login else None
        self._id = ""
        self._channel = 0
        self._keep_alive = "OPTIONS"
        self._keep_alive_s = _SESSION_S / _KEEP_ALIVES
        self._requests = 0
        self._unread = b""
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
        self._link.setblocking(False)
        self._link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, _BATCH_BYTES)
        asked_s = heard_s = time.monotonic()
        with selectors.DefaultSelector() as selector:
            selector.register(self._link, selectors.EVENT_READ)
            while not stopping.is_set():
                selector.select(_BATCH_S)
                now_s = time.monotonic()
                if read := [*self._waiting_packets()]:
                    heard_s = now_s
                yield now_s, read
                if now_s - heard_s > READ_TIMEOUT_S:
                    raise TimeoutError("it has gone silent")
                if now_s - asked_s >= self._keep_alive_s:
                    asked_s = now_s
                    self._send(self._keep_alive, self._url)

    def end(self) -> None:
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

    def _ask(self, method: str, url: str, *headers: str) -> _Reply:
        reply = self._exchange(method, url, *headers)
        if self._answer_challenge(reply):
            reply = self._exchange(method, url, *headers)
        if reply.status != 200:
            raise UnreadableError(f"it answered {method} with {reply.status}")
        return reply

    def _exchange(self, method: str, url: str, *headers: str) -> _Reply:
        self._send(method, url, *headers)
        give_up_s = time.monotonic() + OPEN_TIMEOUT_S
        while not (replies := self._receive()):
            if time.monotonic() > give_up_s:
                raise TimeoutError
        return replies[0]

    def _answer_challenge(self, reply: _Reply) -> bool:
        """Whether the next request has a new login to give."""
        offered = split_challenges(reply.headers.get_all("WWW-Authenticate", []))
        if reply.status != 401 or not offered or self._login is None:
            return False
        self._login.accept(offered)
        return True

    def _send(self, method: str, url: str, *headers: str) -> None:
        self._requests += 1
        lines = [f"{method} {url} RTSP/1.0", f"CSeq: {self._requests}", *headers]
        lines.append("User-Agent: Driftline")
        if self._id:
            lines.append(f"Session: {self._id}")
        if self._login and (answer := self._login.authorization(method, url)):
            lines.append(f"Authorization: {answer}")
        self._link.sendall("\r\n".join([*lines, "", ""]).encode("latin-1"))

    def _receive(self) -> list[_Reply]:
        """Read once, and put the video's packets aside."""
        if not (received := self._link.recv(_READ_BYTES)):
            raise ConnectionError("it hung up")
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
            elif found := _reply_in(data[at : at + _MOST_MESSAGE_BYTES]):
                replies.append(found[0])
                end = at + found[1]
            else:
                break
            at = end
        self._unread = data[at:]
        return replies


def _reply_in(data: bytes) -> tuple[_Reply, int] | None:
    """The reply that the data begins with, and its size. None if more of it must come."""
    head, blank, rest = data.partition(b"\r\n\r\n")
    if blank:
        if (status := re.match(rb"\s*RTSP/1\.0 (\d{3})[^\n]*\n?", head)) is None:
            raise UnreadableError("it sent what is not RTSP")
        headers = parse_headers(io.BytesIO(head[status.end() :] + blank))
        length = re.match(r"\d{1,9}", headers.get("Content-Length", ""), re.ASCII)
        if (size := int(length[0]) if length else 0) <= len(rest):
            return _Reply(int(status[1]), headers, rest[:size]), len(head + blank) + size
    if len(data) >= _MOST_MESSAGE_BYTES:
        raise UnreadableError("a reply has no end")
    return None
