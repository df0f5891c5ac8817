"""What an engine and a detector's processes say to each other: length-prefixed pickles."""

import os
import pickle
import socket
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from driftline.domain.arrays import Image
from driftline.domain.detections import Proposals
from driftline.domain.manifests import DetectorManifest
from driftline.inference.backends.interface import Target
from driftline.inference.profiler import Trial

_HEADER_BYTES = 8
_CREDENTIALS = struct.Struct("iII")
"""Linux's `struct ucred`: a process, its user and its group."""


@dataclass(frozen=True, slots=True)
class Setup:
    """Given to a new process on its standard input."""

    manifest: DetectorManifest
    cache_dir: Path
    is_urgent: bool = True
    """Whether frames wait for it to load."""
    tunes_between: bool = False
    """Tune between two replies, not beside them, so that the same labels come each time."""


@dataclass(frozen=True, slots=True)
class Greeting:
    """The first message from a process that is ready for questions."""

    pid: int
    classes: tuple[str, ...]
    target: Target
    trials: tuple[Trial, ...]
    takes_any_size: bool
    tunable: bool
    repairs: tuple[str, ...]
    """What was wrong with the model's files. Only the first to be greeted is told."""


@dataclass(frozen=True, slots=True)
class Question:
    images: Sequence[Image]
    side: int | None


@dataclass(frozen=True, slots=True)
class Reply:
    proposals: list[Proposals]
    cpu_ns: int


def send(
    link: socket.socket, message: object, on_timeout: Callable[[], None] | None = None
) -> None:
    """`on_timeout` is called each time that the link's timeout passes, and may raise."""
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    _move(link.send, memoryview(len(data).to_bytes(_HEADER_BYTES) + data), on_timeout)


def receive(link: socket.socket, on_timeout: Callable[[], None] | None = None) -> Any:
    """Raises `ConnectionError` once the other end has gone."""
    header = bytearray(_HEADER_BYTES)
    _move(link.recv_into, memoryview(header), on_timeout)
    data = bytearray(int.from_bytes(header))
    _move(link.recv_into, memoryview(data), on_timeout)
    return pickle.loads(data)


def trusted_peer(link: socket.socket) -> int | None:
    """The process at the other end, or None if it is another user's, whose pickles are unsafe."""
    raw = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, user, _ = _CREDENTIALS.unpack(raw)
    return pid if user == os.geteuid() else None


def _move(
    move: Callable[[memoryview], int], left: memoryview, on_timeout: Callable[[], None] | None
) -> None:
    while left:
        try:
            if not (moved := move(left)):
                raise ConnectionResetError
            left = left[moved:]
        except TimeoutError:
            if on_timeout:
                on_timeout()
