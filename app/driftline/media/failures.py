"""Why a source cannot be read, in words that name the cause and the fix and hold no secret."""

import errno
import logging
import socket
import traceback

import av

from driftline.domain.errors import SourceError
from driftline.media.credentials import mask_secrets
from driftline.media.sources import Source, SourceKind

log = logging.getLogger(__name__)

TIMED_OUT = (av.error.ExitError, TimeoutError)
UNREACHABLE = (errno.EHOSTUNREACH, errno.ENETUNREACH)
_TURNED_DOWN = (
    av.error.UnknownError,
    av.error.EOFError,
    PermissionError,
    ConnectionResetError,
    BrokenPipeError,
)
_STATUSES = {
    av.error.HTTPBadRequestError: 400,
    av.error.HTTPUnauthorizedError: 401,
    av.error.HTTPForbiddenError: 403,
    av.error.HTTPNotFoundError: 404,
}
"""FFmpeg's errors for the statuses that RTSP shares with HTTP."""


class LoginRefusedError(SourceError):
    """Trying again at once would not help, and may make the camera lock this machine out."""


class LoginDoubtedError(SourceError):
    """The login may have been refused, or the stream may just not be there yet."""


def label(source: Source) -> str:
    """How a message names the source."""
    return source.address.place if source.address else mask_secrets(source.location)


def status_of(error: BaseException) -> int | None:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), None)


def unexpected(work: str, error: Exception) -> SourceError:
    """Logs a fault of Driftline's own, whose traceback may hold an address."""
    log.error("%s failed:\n%s", work, mask_secrets("".join(traceback.format_exception(error))))
    return SourceError(f"Reading failed with {type(error).__name__}. The log has the details.")


def explain(source: Source, error: BaseException) -> SourceError:
    """Never quotes the error, whose text holds the whole address.

    Raise the result outside the `except` block, or the error would be attached to it.
    """
    if status := status_of(error):
        return bad_status(source, status)
    reason = getattr(error, "strerror", None) or type(error).__name__
    cause = _network_cause if source.address else _local_cause
    return SourceError(cause(source, error, reason))


def explain_rtmp(source: Source, error: BaseException) -> SourceError | None:
    """The cause that only a failure to open RTMP can have."""
    if not _has_secret(source) or not _was_turned_down(source, error):
        return None
    return LoginDoubtedError(
        f"{label(source)} turned the connection down, and RTMP does not say why. "
        "Check the username and password, the path, and that the stream is being published."
    )


def bad_status(source: Source, status: int) -> SourceError:
    name = label(source)
    if status == 401 and _has_secret(source):
        return LoginRefusedError(f"{name} rejected the username or password. Check both.")
    if status == 403 and _has_secret(source):
        return LoginRefusedError(
            f"{name} refused access. Check the username and password, that this user may watch, "
            "and that the camera has not locked this machine out."
        )
    if status in (401, 403):
        return SourceError(f"{name} asks for a username and password. Add them.")
    if status in (400, 404):
        return SourceError(
            f"{name} has no stream at that path. Check the path in the camera's manual."
        )
    return SourceError(f"{name} answered with error {status}. Check the camera, and the path.")


def not_a_video(source: Source) -> str:
    if source.address:
        return (
            f"{label(source)} answered, but not with video. "
            "Check the scheme, the port and the path."
        )
    return (
        f"{label(source)} is not a video, or is too damaged to read. "
        "Name a video file such as an MP4, or a folder of images."
    )


def is_mp4(head: bytes) -> bool:
    """Whether a file that begins so is an MP4, or one of its kin such as MOV."""
    return head[4:8] == b"ftyp"


def unfinished(source: Source) -> SourceError:
    return SourceError(
        f"{label(source)} is an unfinished MP4: its index, which is written last, is missing or "
        "cut short. Let the recording or the copy finish, or copy it again."
    )


def _has_secret(source: Source) -> bool:
    has_login = source.address is not None and bool(source.address.login)
    return has_login or mask_secrets(source.location) != source.location


def _was_turned_down(source: Source, error: BaseException) -> bool:
    """Whether an RTMP server sent an error, or hung up."""
    assert source.address is not None
    if getattr(error, "errno", None) != errno.EIO:
        return isinstance(error, _TURNED_DOWN)
    try:  # FFmpeg has the same error for a host name that is not known.
        socket.getaddrinfo(source.address.host.strip("[]"), None)
    except (OSError, UnicodeError):
        return False
    return True


def _local_cause(source: Source, error: BaseException, reason: str) -> str:
    name = label(source)
    if isinstance(error, FileNotFoundError):
        noun = "camera" if source.kind is SourceKind.DEVICE else "file or folder"
        return f"There is no {noun} at {name}. Check the path."
    if isinstance(error, PermissionError):
        return f"No permission to read {name}. Give this user access to it."
    if source.kind is SourceKind.DEVICE:
        return f"Cannot read the camera {name}: {reason}. Close other programs that use it."
    return not_a_video(source)


def _network_cause(source: Source, error: BaseException, reason: str) -> str:
    name = label(source)
    if isinstance(error, ConnectionRefusedError):
        return f"{name} refused the connection. Check the port, and that streaming is switched on."
    if isinstance(error, TIMED_OUT):
        return f"{name} did not answer in time. Check that the camera is on and reachable."
    if getattr(error, "errno", None) in UNREACHABLE:
        return f"There is no route to {name}. Check the address and the network."
    if isinstance(error, av.error.InvalidDataError):
        return not_a_video(source)
    return f"Cannot read from {name}: {reason}. Check the host name and the network."
