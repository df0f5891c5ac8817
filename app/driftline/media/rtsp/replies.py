"""A camera's answers to RTSP requests, which come between its RTP packets."""

import io
import re
from dataclasses import dataclass
from email.message import Message
from http.client import parse_headers

from driftline.media.rtsp.description import UnreadableError

MOST_REPLY_BYTES = 1 << 16


class StatusError(UnreadableError):
    """The camera has turned a request down."""

    def __init__(self, method: str, status: int) -> None:
        super().__init__(f"it answered {method} with {status}")
        self.status = status


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Message
    body: bytes


def reply_in(data: bytes) -> tuple[Reply, int] | None:
    """The reply that the data begins with, and its size. None if more of it must come."""
    head, blank, rest = data.partition(b"\r\n\r\n")
    if blank:
        if (status := re.match(rb"\s*RTSP/1\.0 (\d{3})[^\n]*\n?", head)) is None:
            raise UnreadableError("it sent what is not RTSP")
        headers = parse_headers(io.BytesIO(head[status.end() :] + blank))
        length = re.match(r"\d{1,9}", headers.get("Content-Length", ""), re.ASCII)
        if (size := int(length[0]) if length else 0) <= len(rest):
            return Reply(int(status[1]), headers, rest[:size]), len(head + blank) + size
    if len(data) >= MOST_REPLY_BYTES:
        raise UnreadableError("a reply has no end")
    return None
