"""Whatever an HTTP address gives: snapshots, MJPEG, HLS, another live stream, or a file."""

import io
import re
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

import av
from av.container import InputContainer

from driftline.domain.errors import SourceError
from driftline.media import failures, opening
from driftline.media.feed import Capture
from driftline.media.http import hls
from driftline.media.http.body import JPEG_END, JPEG_START, HttpBody
from driftline.media.http.session import Session
from driftline.media.pictures import ArrayPicture, decode_jpeg
from driftline.media.video import VideoFeed

_HEAD_BYTES = 4096
"""Within these, a body shows what it is."""
_MOST_SNAPSHOT_BYTES = 64 << 20
"""An 8K JPEG at the highest quality, with room to spare."""
_MOST_INDEX_BYTES = 1 << 20
"""Within these, a live MP4 says that it comes in fragments."""
_MOST_HELD_BYTES = 256 << 20
"""An MP4 with its index last is held in memory, if its server cannot send parts of it."""
_ENDLESS_BYTES = 10**9
"""Some cameras give a live stream a length, of this much or more."""
_PNG = b"\x89PNG"
_NEXT_JPEG = rb"\xff\xd9[\0\r\n]{0,32}\xff\xd8"
_PART_HEADER = re.compile(rb"content-(?:type|length):", re.IGNORECASE)
_JPEG_TYPE = re.compile(rb"(?i:content-type):\s*image/jpeg\s")
_NO_PROTOCOLS = {"protocol_whitelist": "none"}
"""FFmpeg opens nothing by itself, so nothing that it is sent can name a local file."""


class HttpFeed(VideoFeed):
    def captures(self) -> Generator[Capture, None, None]:
        with closing(Session(self._source, self._stopping)) as self._session:
            asked_s = time.monotonic()
            with closing(self._ask()) as body:
                if not _is_snapshot(body):
                    yield from self._video(body)
                    return
                capture = self._snapshot(body)
            self.all_due = True
            yield capture
            while not self._stopping.wait(asked_s + 1 / self._fps - time.monotonic()):
                asked_s = time.monotonic()
                with closing(self._ask()) as body:
                    capture = self._snapshot(body)
                yield capture

    @contextmanager
    def _open_live(self) -> Iterator[InputContainer]:
        with (
            closing(Session(self._source, self._stopping)) as self._session,
            closing(self._ask()) as body,
        ):
            if _is_snapshot(body) or body.ahead.startswith(b"#EXTM3U") or _has_end(body):
                raise SourceError(
                    f"{failures.label(self._source)} gives snapshots, HLS or a file, which do not "
                    "show the present moment. Name the camera's RTSP stream."
                )
            with self._open_stream(body) as container:
                yield container

    def _ask(self) -> HttpBody:
        self._session.allow(opening.OPEN_TIMEOUT_S)
        body = HttpBody(self._session, self._session.url)
        self._session.allow(opening.READ_TIMEOUT_S)
        return body

    def _snapshot(self, body: HttpBody) -> Capture:
        data = body.whole(_MOST_SNAPSHOT_BYTES).lstrip()
        if body.length and data.startswith(JPEG_START):
            data += JPEG_END  # All of it has come, but some cameras leave this mark out.
        arrived_ns = time.monotonic_ns()
        self.codec = (
            "mjpeg" if data.startswith(JPEG_START) else body.content_type.rpartition("/")[2]
        )
        return Capture(ArrayPicture(decode_jpeg(data)), arrived_ns=arrived_ns)

    def _video(self, body: HttpBody) -> Iterator[Capture]:
        self._session.allow(opening.OPEN_TIMEOUT_S)
        is_playlist = body.ahead.startswith(b"#EXTM3U")
        is_mjpeg = _is_multipart(body)
        is_fragmented = _is_mp4(body) and _is_fragmented(body)
        with self._open_playlist(body) if is_playlist else self._open_stream(body) as container:
            if is_playlist:
                self.ends = bool(container.duration)
                self.segmented = not self.ends
            else:
                # The duration of a fragmented MP4 is only that of its first fragment.
                has_duration = bool(container.duration) and not is_fragmented
                self.ends = (has_duration or _has_end(body)) and not is_mjpeg
            yield from self._play(container)
        if self._session.missed:
            self.warning = f"Part of the video is missing: {self._session.missed}"

    def _open_playlist(self, body: HttpBody) -> InputContainer:
        self._timeout_s = hls.TIMEOUT_S
        self._session.allow(hls.TIMEOUT_S)
        url, text = hls.media_playlist(self._session, body)
        playlist = io.BytesIO(text)
        playlist.name = url  # Its segments are named relative to this.
        return self._open(playlist, "hls", hls.OPTIONS)

    def _open_stream(self, body: HttpBody) -> InputContainer:
        if demuxer := _mjpeg_demuxer(body):
            return self._open(body, demuxer, {})
        if _is_mp4(body) and not body.seekable() and _has_index_last(body):
            return self._open(io.BytesIO(body.whole(_MOST_HELD_BYTES)), None, {}, is_mp4=True)
        options = opening.FLV_OPTIONS if body.ahead.startswith(b"FLV") else {}
        return self._open(body, None, options, is_mp4=_is_mp4(body))

    def _open(
        self, file: Any, demuxer: str | None, options: dict[str, str], is_mp4: bool = False
    ) -> InputContainer:
        try:
            return opening.open_input(
                file,
                opening.LIVE_OPTIONS | _NO_PROTOCOLS | options,
                format=demuxer,
                timeout=(max(opening.OPEN_TIMEOUT_S, self._timeout_s), self._timeout_s),
                io_open=lambda url, _, options: hls.fetch_part(self._session, url, options),
            )
        except av.error.ExitError as error:
            failure = failures.explain(self._source, error)
        except av.FFmpegError:
            failure = SourceError(failures.not_a_video(self._source))
            failure = failures.unfinished(self._source) if is_mp4 else failure
        raise self._session.failure or self._session.missed or failure

    def _expect_packet(self) -> None:
        self._session.allow(self._timeout_s)

    def _may_have_waited(self) -> bool:
        return self._session.has_received

    def _input_failure(self) -> SourceError | None:
        return self._session.failure or (self._session.missed if self.segmented else None)


def _is_snapshot(body: HttpBody) -> bool:
    """By what comes, and never by the address: cameras send streams from `.jpg` too."""
    body.find(rb".{8}", _HEAD_BYTES)
    if _is_multipart(body) or body.ahead.startswith(b"GIF8"):
        return False
    if body.ahead.startswith(JPEG_START):
        return not body.find(_NEXT_JPEG, _MOST_SNAPSHOT_BYTES + 1)
    return body.ahead.startswith(_PNG) or body.content_type.startswith("image/")


def _has_end(body: HttpBody) -> bool:
    return body.seekable() or 0 < (body.length or 0) < _ENDLESS_BYTES


def _is_multipart(body: HttpBody) -> bool:
    begins_so = body.ahead[:64].lstrip().lower().startswith((b"--", b"content-"))
    return begins_so or body.content_type.startswith("multipart/")


def _is_mp4(body: HttpBody) -> bool:
    return failures.is_mp4(bytes(body.ahead[:8]))


def _has_index_last(body: HttpBody) -> bool:
    box = body.find(rb"moov|mdat", _HEAD_BYTES)
    return box is not None and box[0] == b"mdat"


def _is_fragmented(body: HttpBody) -> bool:
    box = body.find(rb"mvex|mdat", _MOST_INDEX_BYTES)
    return box is not None and box[0] == b"mvex"


def _mjpeg_demuxer(body: HttpBody) -> str | None:
    """FFmpeg's reader for this MJPEG, which now begins as that reader needs. None if it is not."""
    if not _is_multipart(body) or not (picture := body.find(JPEG_START, _HEAD_BYTES)):
        return None
    head = bytes(body.ahead[: picture.start()])
    if _JPEG_TYPE.search(head) and (first := _PART_HEADER.search(head)):
        body.ahead[: first.start()] = b"--\r\n"
        return "mpjpeg"
    del body.ahead[: len(head)]
    return "mjpeg"  # It needs no headers, but ends a picture only when the next one begins.
