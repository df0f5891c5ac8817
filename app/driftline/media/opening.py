"""Opens a source with FFmpeg, and says why when it cannot."""

import errno
import os
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from driftline.domain.errors import SourceError
from driftline.media.credentials import mask_secrets
from driftline.media.pictures import check_size
from driftline.media.sources import Source, SourceKind

OPEN_TIMEOUT_S = 8.0
READ_TIMEOUT_S = 6.0
_PLAYLIST_TIMEOUT_S = 30.0
CAMERA_CA = "DRIFTLINE_CAMERA_CA"
"""The variable that names the certificates against which rtsps:// cameras are checked."""
_CHECKS_CERTIFICATES = (62, 12)
"""FFmpeg 8.1's libavformat. An older one might ignore the options without a word."""
_ANY_TAGS: dict[str, Any] = (
    {} if int(av.__version__.split(".")[0]) >= 19 else {"metadata_errors": "replace"}
)
"""PyAV 19 reads tags that are not UTF-8. Python 3.11 gets an older one, which must be told to."""

# No list has `file`, so a playlist or a redirect from the network cannot name a local one.
_PROTOCOLS = {
    SourceKind.RTSP: "rtsp,rtsps,rtp,srtp,udp,tcp,tls",
    SourceKind.RTMP: "rtmp,rtmps,tcp,tls",
    SourceKind.HTTP: "http,https,httpproxy,tcp,tls,crypto",
}
_LIVE_OPTIONS = {
    "analyzeduration": "100000",
    "fpsprobesize": "0",
    "fflags": "-genpts",  # Guessing timestamps holds packets back.
    "pattern_type": "none",  # A % in the address of a snapshot is not a sequence number.
}
# FFmpeg will draw a text file as a video.
_TEXT_FORMATS = frozenset({"tty", "bin", "xbin", "adf", "idf"})
_DENIED = (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError)
_TIMED_OUT = (av.error.ExitError, TimeoutError)
_UNREACHABLE = (errno.EHOSTUNREACH, errno.ENETUNREACH)

# The options are given before FFmpeg has chosen a demuxer, so some are always left over.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


def read_timeout_s(source: Source) -> float:
    return _PLAYLIST_TIMEOUT_S if ".m3u8" in source.location.lower() else READ_TIMEOUT_S


def label(source: Source) -> str:
    """How a message names the source."""
    return source.address.place if source.address else mask_secrets(source.location)


def open_container(source: Source) -> InputContainer:
    try:
        if source.kind is SourceKind.FILE:
            return _open_file(source)
        if source.kind is SourceKind.DEVICE:
            return _open_device(source)
        if source.kind is SourceKind.RTSP:
            return _open_rtsp(source)
        return _open_network(source, {})
    except (av.FFmpegError, OSError) as error:
        message = explain(source, error)
    # Raised out here, so that PyAV's error, whose text holds the password, is not attached.
    raise SourceError(message)


def video_stream(container: InputContainer, source: Source) -> VideoStream:
    """The main video, set up to decode on the calling thread and so without added delay."""
    streams = [
        stream
        for stream in container.streams.video
        if not stream.disposition & Disposition.attached_pic
    ]
    if container.format.name in _TEXT_FORMATS:
        raise SourceError(_not_a_video(source))
    if not streams:
        raise SourceError(f"{label(source)} holds no video, only sound or data. Name a video.")
    stream = streams[0]
    if stream.codec_context is None:
        raise SourceError(f"The codec of {label(source)} cannot be decoded. Use H.264 or H.265.")
    check_size(stream.codec_context.width, stream.codec_context.height)
    stream.codec_context.thread_count = 1
    return stream


def explain(source: Source, error: Exception) -> str:
    """The cause and the fix. Never quotes the error, whose text holds the whole address."""
    name = label(source)
    code = getattr(error, "errno", None)
    reason = getattr(error, "strerror", None) or type(error).__name__
    if source.address is None:
        if isinstance(error, FileNotFoundError):
            noun = "camera" if source.kind is SourceKind.DEVICE else "file or folder"
            return f"There is no {noun} at {name}. Check the path."
        if isinstance(error, PermissionError):
            return f"No permission to read {name}. Give this user access to it."
        if source.kind is SourceKind.DEVICE:
            return f"Cannot read the camera {name}: {reason}. Close other programs that use it."
        return _not_a_video(source)
    if isinstance(error, _DENIED):
        if not source.address.login:
            return f"{name} asks for a username and password. Add them."
        return f"{name} rejected the username or password. Check both."
    if isinstance(error, av.error.HTTPNotFoundError | av.error.HTTPBadRequestError):
        return f"{name} has no stream at that path. Check the path in the camera's manual."
    if isinstance(error, ConnectionRefusedError):
        return f"{name} refused the connection. Check the port, and that streaming is switched on."
    if isinstance(error, _TIMED_OUT):
        return f"{name} did not answer in time. Check that the camera is on and reachable."
    if code in _UNREACHABLE:
        return f"There is no route to {name}. Check the address and the network."
    if isinstance(error, av.error.InvalidDataError):
        return f"{name} answered, but not with video. Check the scheme, the port and the path."
    if code == errno.EIO and _trusted_file(source):
        return f"No trusted connection to {name}. Check that its certificate is in {CAMERA_CA}."
    return f"Cannot read from {name}: {reason}. Check the host name and the network."


def _not_a_video(source: Source) -> str:
    return (
        f"{label(source)} is not a video, or is too damaged to read. "
        "Name a video file such as an MP4, or a folder of images."
    )


def _open_file(source: Source) -> InputContainer:
    path = Path(source.location)
    if path.stat().st_size == 0:  # Also true of a pipe or a device, where a read could block.
        raise SourceError(f"{label(source)} is empty, so it is not a video. Name a video file.")
    options = {"protocol_whitelist": "file", "pattern_type": "none"}
    return av.open(f"file:{path}", container_options=options, **_ANY_TAGS)


def _open_device(source: Source) -> InputContainer:
    number = source.location.removeprefix("camera:")
    if sys.platform == "darwin":
        options = _LIVE_OPTIONS | {"framerate": "30"}  # Its default, 29.97, is usually refused.
        return av.open(f"{number}:none", format="avfoundation", container_options=options)
    path = f"/dev/video{number}" if number.isdigit() else number
    return av.open(path, format="v4l2", container_options=_LIVE_OPTIONS)


def _trusted_file(source: Source) -> str | None:
    is_rtsps = source.address and source.address.scheme == "rtsps"
    return os.environ.get(CAMERA_CA) if is_rtsps else None


def _tls_options(source: Source) -> dict[str, str]:
    """Nearly every camera signs its own certificate, so it is checked only when the user asks."""
    if not (trusted := _trusted_file(source)):
        return {"tls_verify": "0"}
    if not os.access(trusted, os.R_OK):
        raise SourceError(f"Cannot read {trusted}. Set {CAMERA_CA} to a file of PEM certificates.")
    if av.library_versions["libavformat"] < _CHECKS_CERTIFICATES:
        raise SourceError(f"{CAMERA_CA} needs FFmpeg 8.1. Upgrade the Python package `av`.")
    return {"tls_verify": "1", "ca_file": trusted}


def _open_rtsp(source: Source) -> InputContainer:
    options = {"allowed_media_types": "video"}
    try:
        return _open_network(source, options | {"rtsp_transport": "tcp"})
    except av.FFmpegError as error:
        final = (*_DENIED, *_TIMED_OUT, av.error.HTTPNotFoundError, ConnectionRefusedError)
        if isinstance(error, final) or error.errno in _UNREACHABLE:
            raise
    # Cameras turn down TCP with many different answers, so any other failure gets this second try.
    return _open_network(source, options | {"rtsp_transport": "udp", "buffer_size": "2097152"})


def _open_network(source: Source, options: dict[str, str]) -> InputContainer:
    protocols = {"protocol_whitelist": _PROTOCOLS[source.kind]}
    options = _LIVE_OPTIONS | protocols | _tls_options(source) | options
    began_s = time.monotonic()
    try:
        return av.open(
            source.location,
            container_options=options,
            timeout=(OPEN_TIMEOUT_S, read_timeout_s(source)),
            **_ANY_TAGS,
        )
    except av.FFmpegError:
        # FFmpeg's RTSP and RTMP clients report a reply that never came as a bad one.
        if time.monotonic() - began_s >= OPEN_TIMEOUT_S:
            raise TimeoutError from None
        raise
