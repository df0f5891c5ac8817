"""Opens a source with FFmpeg. It is given no option that it would leave unused, and warn of."""

import errno
import re
import sys
import time
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from driftline.domain.errors import SourceError
from driftline.media import failures
from driftline.media.challenges import method_of, rtsp_challenges, unsupported
from driftline.media.failures import explain, label
from driftline.media.pictures import check_size
from driftline.media.sources import IMAGE_SUFFIXES, Source, SourceKind
from driftline.media.tls import CAMERA_CA, tls_options, trusted_file
from driftline.media.video_picture import DECODER_OPTIONS

OPEN_TIMEOUT_S = 8.0
READ_TIMEOUT_S = 6.0
_ANY_TAGS: dict[str, Any] = (
    {} if int(av.__version__.split(".")[0]) >= 19 else {"metadata_errors": "replace"}
)
"""PyAV 19 reads tags that are not UTF-8. Python 3.11 gets an older one, which must be told to."""
LIVE_OPTIONS = {
    "analyzeduration": "100000",
    "fpsprobesize": "0",
    "fflags": "-genpts",  # Guessing timestamps holds packets back.
}
FLV_OPTIONS = {"analyzeduration": "5000000", "probesize": "131072"}
"""FLV names no stream ahead of its packets, and PyAV sees only those found while opening.

So look on for 5 s or 128 KiB. That is seconds of sound alone, but a moment of most video.
"""

# No list has `file`, so a redirect or a description from the network cannot name a local one.
_PROTOCOLS = {
    SourceKind.RTSP: "rtsp,rtsps,rtp,srtp,udp,tcp,tls",
    SourceKind.RTMP: "rtmp,rtmps,tcp,tls",
}
# FFmpeg will draw a text file as a video.
_TEXT_FORMATS = frozenset({"tty", "bin", "xbin", "adf", "idf"})
_KNOWS_SHA = av.library_versions["libavformat"] >= (63, 16)
"""Whether this is at least FFmpeg 9.1, whose Digest login goes beyond MD5."""
_RTSP_LOGINS = {"Basic", "Digest MD5"} | (
    {"Digest SHA-256", "Digest SHA-512-256"} if _KNOWS_SHA else set()
)


def open_container(source: Source) -> InputContainer:
    """A file, a local camera, RTSP or RTMP. HTTP is in `media.http`."""
    try:
        if source.kind is SourceKind.FILE:
            return _open_file(source)
        if source.kind is SourceKind.DEVICE:
            return _open_device(source)
        if source.kind is SourceKind.RTSP:
            return _open_rtsp(source)
        return _open_rtmp(source)
    except (av.FFmpegError, OSError) as error:
        particular = failures.explain_rtmp if source.kind is SourceKind.RTMP else _explain_rtsp
        failure = particular(source, error) or explain(source, error)
    raise failure


def open_input(file: Any, options: dict[str, str], **settings: Any) -> InputContainer:
    """`av.open` for reading, alike on every PyAV."""
    container: InputContainer = av.open(
        file, "r", container_options=options, **settings, **_ANY_TAGS
    )
    return container


def video_stream(container: InputContainer, source: Source) -> VideoStream:
    """The main video, set up to decode on the calling thread and so without added delay."""
    streams = [
        stream
        for stream in container.streams.video
        if not stream.disposition & Disposition.attached_pic
    ]
    if container.format.name in _TEXT_FORMATS:
        raise SourceError(failures.not_a_video(source))
    if not container.streams and "mp4" in container.format.name:
        raise failures.unfinished(source)
    if not streams:
        raise SourceError(f"{label(source)} holds no video, only sound or data. Name a video.")
    stream = streams[0]
    if stream.codec_context is None:
        raise SourceError(f"The codec of {label(source)} cannot be decoded. Use H.264 or H.265.")
    check_size(stream.codec_context.width, stream.codec_context.height)
    stream.codec_context.thread_count = 1
    stream.codec_context.options = dict(DECODER_OPTIONS)
    return stream


def _open_file(source: Source) -> InputContainer:
    path = Path(source.location)
    if path.stat().st_size == 0:  # Also true of a pipe or a device, where a read could block.
        raise SourceError(f"{label(source)} is empty, so it is not a video. Name a video file.")
    options = {"protocol_whitelist": "file"}
    demuxer = None
    if path.suffix.lower() in IMAGE_SUFFIXES and re.search(r"%\d*d", str(path)):
        demuxer = "image2"
        options["pattern_type"] = "none"  # It is a name, and not a numbered series.
    try:
        return open_input(f"file:{path}", options, format=demuxer)
    except (av.error.InvalidDataError, av.error.EOFError):
        with path.open("rb") as file:
            if not failures.is_mp4(file.read(8)):
                raise
    raise failures.unfinished(source)


def _open_device(source: Source) -> InputContainer:
    number = source.location.removeprefix("camera:")
    if sys.platform == "darwin":
        options = LIVE_OPTIONS | {"framerate": "30"}  # Its default, 29.97, is usually refused.
        return av.open(f"{number}:none", format="avfoundation", container_options=options)
    path = f"/dev/video{number}" if number.isdigit() else number
    return av.open(path, format="v4l2", container_options=LIVE_OPTIONS)


def _open_rtmp(source: Source) -> InputContainer:
    is_encrypted = source.location.startswith("rtmps:")
    return _open_network(source, FLV_OPTIONS | (tls_options(source) if is_encrypted else {}))


def _open_rtsp(source: Source) -> InputContainer:
    options = {"allowed_media_types": "video"} | tls_options(source)
    try:
        return _open_network(source, options | {"rtsp_transport": "tcp"})
    except av.FFmpegError as error:
        unanswered = isinstance(error, (*failures.TIMED_OUT, ConnectionRefusedError))
        denied = failures.status_of(error) in (401, 403, 404)
        if unanswered or denied or error.errno in failures.UNREACHABLE:
            raise
    # Cameras turn down TCP with many different answers, so any other failure gets this second try.
    return _open_network(source, options | {"rtsp_transport": "udp", "buffer_size": "2097152"})


def _explain_rtsp(source: Source, error: av.FFmpegError | OSError) -> SourceError | None:
    """The causes that FFmpeg's error does not tell from others."""
    if error.errno == errno.EIO and trusted_file(source):
        return SourceError(
            f"No trusted connection to {label(source)}. "
            f"Check that its certificate is in {CAMERA_CA}."
        )
    if failures.status_of(error) == 401 and source.address and source.address.login:
        offered = rtsp_challenges(source, READ_TIMEOUT_S)
        # FFmpeg answers the last Digest challenge, whatever else is on offer.
        taken = [one for one in offered if method_of(one).startswith("Digest")] or offered
        if taken and method_of(taken[-1]) not in _RTSP_LOGINS:
            upgrade = ", or install Driftline on Python 3.12 or later, with PyAV 19.1"
            return unsupported(source, taken, "" if _KNOWS_SHA else upgrade)
    return None


def _open_network(source: Source, options: dict[str, str]) -> InputContainer:
    options = LIVE_OPTIONS | {"protocol_whitelist": _PROTOCOLS[source.kind]} | options
    began_s = time.monotonic()
    try:
        return open_input(source.location, options, timeout=(OPEN_TIMEOUT_S, READ_TIMEOUT_S))
    except av.FFmpegError:
        # FFmpeg's RTSP and RTMP clients report a reply that never came as a bad one.
        if time.monotonic() - began_s >= OPEN_TIMEOUT_S:
            raise TimeoutError from None
        raise
