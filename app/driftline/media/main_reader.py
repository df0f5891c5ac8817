"""Reads a camera's main stream on a thread of its own, and never decodes it."""

import logging
import math
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing

from driftline.domain.errors import SourceError
from driftline.media.failures import LoginRefusedError, label, unexpected
from driftline.media.http.feed import HttpFeed
from driftline.media.packets import COPIED_CODECS, CodedPicture, Sent, StreamFormat, format_from
from driftline.media.retries import RETRY_S, Retries
from driftline.media.rtsp.description import UnreadableError
from driftline.media.rtsp.session import read_pictures
from driftline.media.sources import Source, SourceKind, parse_source
from driftline.media.video import VideoFeed
from driftline.media.video_picture import pixel_aspect_of

log = logging.getLogger(__name__)

_POLL_S = 0.25
_DRIFT = 0.01
"""A camera's clock may run slow by this much, and still be followed."""
_MOST_LAG_S = 5.0
"""A picture that seems to have been longer on its way comes from a clock that was reset."""
_REFUSED_S = 30.0
"""Pictures that are of no use for this long mean that the stream has next to no keyframes."""


class MainStreamReader:
    """`keep` says whether it could use the picture. The callbacks run on the reader's thread.

    Each attempt waits for a new picture of the analysed stream, whose time `analysed_s` gives. So a
    wrong password is tried by one stream, not two. Until `is_wanted`, it may hold the last seconds
    back.
    """

    def __init__(
        self,
        address: str,
        keep: Callable[[CodedPicture], bool],
        analysed_s: Callable[[], float],
        is_wanted: Callable[[], bool],
        retry_s: tuple[float, float] = RETRY_S,
    ) -> None:
        self.address = address
        self.error: str | None = None
        """Why it gives nothing, in words that hold no secret."""
        self._keep = keep
        self._analysed_s = analysed_s
        self._is_wanted = is_wanted
        self._retry_s = retry_s
        self._stopping = threading.Event()
        self._count = 0
        self._tries_directly = address.lower().startswith("rtsp://")

    def start(self) -> None:
        threading.Thread(target=self._supervise, name="main-stream-reader", daemon=True).start()

    def stop(self) -> None:
        """Its thread hangs up once the read that it is in has ended."""
        self._stopping.set()

    def _supervise(self) -> None:
        retries = Retries(self._retry_s)
        wait_s = 0.0
        while not self._stopping.wait(wait_s) and self._wait_for_analysed():
            began_s = time.monotonic()
            count = self._count
            failure = self._attempt()
            streamed_s = time.monotonic() - began_s if self._count > count else None
            wait_s = retries.after(failure, streamed_s)
            self.error = str(failure or "The camera ended its main stream.") + retries.notice

    def _wait_for_analysed(self) -> bool:
        """An earlier picture may have come under a password that has since been changed."""
        since_s = time.monotonic()
        while self._analysed_s() <= since_s:
            if self._stopping.wait(_POLL_S):
                return False
        return True

    def _attempt(self) -> SourceError | None:
        try:
            self._connect(parse_source(self.address))
        except SourceError as error:
            return error
        except Exception as error:  # One stream's fault must not end its supervision.
            return unexpected("A main stream's reader", error)
        return None

    def _connect(self, source: Source) -> None:
        if (self._tries_directly and self._read_directly(source)) or self._stopping.is_set():
            return
        # A login that has been refused is not to be tried by both readers each time.
        try:
            self._read(_through_ffmpeg(source, self._stopping))
        except LoginRefusedError:
            self._tries_directly = False
            raise

    def _read_directly(self, source: Source) -> bool:
        """False if FFmpeg may do better, as where the camera does something odd in mid-stream."""
        try:
            return self._read(read_pictures(source, self._stopping, self._is_wanted))
        except UnreadableError as error:
            log.debug("The main stream of %s cannot be read directly: %s", label(source), error)
            return False

    def _read(self, pictures: Generator[Sent, None, None]) -> bool:
        """Returns whether there were any."""
        known: StreamFormat | None = None
        clock = _SendingClock()
        kept_s = time.monotonic()
        with closing(pictures):
            for declared, data, is_keyframe, stamp_s, read_s, _ in pictures:
                known = known or declared
                if is_keyframe:
                    known = format_from(data, known)
                stamp_s = read_s if stamp_s is None else stamp_s
                self._count += 1
                at_s = clock.at(stamp_s, read_s)
                if self._keep(CodedPicture(data, known, is_keyframe, stamp_s, at_s)):
                    kept_s = read_s
                    self.error = None
                elif read_s - kept_s > _REFUSED_S:
                    self.error = (
                        "The main stream sends too few keyframes. "
                        "Set the camera's I-frame interval to a few seconds."
                    )
        return known is not None


class _SendingClock:
    """When each picture was sent. Pictures are read in bursts, so their arrival does not say."""

    def __init__(self) -> None:
        self._offset_s = math.inf
        self._now_s = 0.0

    def at(self, stamp_s: float, now_s: float) -> float:
        self._offset_s += _DRIFT * (now_s - self._now_s)
        self._now_s = now_s
        if not 0 <= now_s - (stamp_s + self._offset_s) <= _MOST_LAG_S:
            self._offset_s = now_s - stamp_s
        return stamp_s + self._offset_s


def _through_ffmpeg(source: Source, stopping: threading.Event) -> Generator[Sent, None, None]:
    kind = HttpFeed if source.kind is SourceKind.HTTP else VideoFeed
    declared = None
    with closing(kind(source, 1.0, stopping).packets()) as packets:
        for packet in packets:
            if declared is None:
                codec = packet.stream.codec_context
                if codec.name not in COPIED_CODECS:
                    raise SourceError(
                        f"The main stream of {label(source)} is {codec.name}, which a browser "
                        "cannot play. Set the camera to H.264."
                    )
                size = codec.width, codec.height
                aspect = pixel_aspect_of(packet.stream)
                declared = StreamFormat(codec.name, codec.extradata or b"", size, 0, aspect)
            stamp_s = None if packet.pts is None else packet.pts * float(packet.time_base)
            yield Sent(declared, bytes(packet), packet.is_keyframe, stamp_s, time.monotonic())
