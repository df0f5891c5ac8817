"""A reply's body, as a file that FFmpeg can read."""

import os
import re

from driftline.domain.errors import SourceError
from driftline.media.failures import label
from driftline.media.http.session import BrokenOffError, Session

JPEG_START = b"\xff\xd8"
JPEG_END = b"\xff\xd9"
_OVERLAP_BYTES = 64
"""Longer than any pattern that is sought, which may straddle two chunks."""


class HttpBody:
    """Asks for `url` at once. Raises `SourceError`, except from the methods that FFmpeg calls."""

    def __init__(self, session: Session, url: str, byte_range: str = "0-") -> None:
        self._session = session
        self._request(url, byte_range)
        headers = self._reply.headers
        self.url = str(self._reply.url)
        """Where any redirects led."""
        self.content_type = headers.get("Content-Type", "").partition(";")[0].strip().lower()
        self.length = int(headers["Content-Length"]) if "Content-Length" in headers else None
        self.is_partial = self._reply.status_code == 206
        self._has_ranges = self.is_partial or headers.get("Accept-Ranges") == "bytes"
        self._position = 0
        self._read_to = 0
        self._sought = False

    def find(self, pattern: bytes, most_bytes: int) -> re.Match[bytes] | None:
        """Read ahead until `pattern` turns up, the body ends or `most_bytes` are held."""
        sought = re.compile(pattern, re.DOTALL)
        start = 0
        while not (found := sought.search(self.ahead, start)) and len(self.ahead) < most_bytes:
            start = max(len(self.ahead) - _OVERLAP_BYTES, 0)
            if not (chunk := self._more()):
                break
            self.ahead += chunk
        return found

    def whole(self, most_bytes: int) -> bytes:
        while len(self.ahead) <= most_bytes:
            if not (chunk := self._more()):
                return bytes(self.ahead)
            self.ahead += chunk
        raise SourceError(
            f"{label(self._session.source)} sent over {most_bytes >> 20} MB that must be read in "
            "one piece. Check the path, use the camera's sub-stream, or download the file first."
        )

    def read(self, size: int) -> bytes:
        if self._session.failure or (self._sought and self._position >= (self.length or 0)):
            return b""
        try:
            if self._sought:
                self._resume()
            if not self.ahead:
                self.ahead += next(self._chunks, b"")
        except SourceError as failure:
            self._session.failure = failure
            return b""
        data = bytes(self.ahead[:size])
        del self.ahead[:size]
        self._position += len(data)
        return data

    def seekable(self) -> bool:
        return self._has_ranges and self.length is not None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Costs nothing until the next read. FFmpeg often seeks only to learn the length."""
        if not self._sought:
            self._read_to = self._position
        self._position = offset + (0, self._position, self.length or 0)[whence]
        self._sought = self._position != self._read_to
        return self._position

    def tell(self) -> int:
        return self._position

    def close(self) -> None:
        self._reply.close()

    def _request(self, url: str, byte_range: str) -> None:
        self._reply = self._session.get(url, byte_range)
        self._chunks = self._session.chunks(self._reply)
        self.ahead = bytearray()
        """Received, and not yet read."""

    def _more(self) -> bytes:
        """What follows `ahead`. A whole JPEG is good, although a camera has promised more."""
        try:
            return next(self._chunks, b"")
        except BrokenOffError:
            if self.ahead.startswith(JPEG_START) and self.ahead.rstrip().endswith(JPEG_END):
                return b""
            raise

    def _resume(self) -> None:
        self.close()
        self._request(self.url, f"{self._position}-")
        self._sought = False
        if self._position and self._reply.status_code != 206:
            raise SourceError(
                f"{label(self._session.source)} does not send parts of a file. Download it first."
            )
