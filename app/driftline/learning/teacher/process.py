"""The teacher's process. Its parent sets its priority.

It reads length-prefixed pickles from its parent on standard input, answers on standard output,
and dies with its parent however that ends.
"""

import os
import pickle
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

from driftline.domain.arrays import Image
from driftline.domain.detections import Proposals
from driftline.domain.errors import UserError

if TYPE_CHECKING:
    from driftline.inference.detectors.interface import Detector

HEADER_BYTES = 8
_TUNING_FRAMES = 3
_TUNING_EVERY = 3
"""Labelled frames that tuning takes, and how far apart, so that they show different objects."""


@dataclass(frozen=True, slots=True)
class TeacherInfo:
    classes: tuple[str, ...]
    cost_s: float
    repairs: tuple[str, ...] = ()
    """What was wrong with the model's files."""
    takes_any_size: bool = True


@dataclass(frozen=True, slots=True)
class TeacherReply:
    proposals: Proposals
    cost_s: float


def framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(HEADER_BYTES) + data


def _listen(source: BinaryIO, inbox: "queue.Queue[Any]") -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while header := source.read(HEADER_BYTES):
            inbox.put(pickle.loads(source.read(int.from_bytes(header))))
    os.killpg(0, signal.SIGKILL)


class _Tuner:
    """Offers the detector a few real frames, on which it may find a faster precision."""

    def __init__(self, detector: "Detector") -> None:
        self._detector = detector
        self._frames: list[Image] = []
        self._seen = 0
        self.thread: threading.Thread | None = None

    def offer(self, image: Image, proposals: Proposals) -> None:
        busy = self.thread is not None and self.thread.is_alive()
        if busy or not self._detector.tunable or not (proposals.scores > 0.6).any():
            return
        if self._seen % _TUNING_EVERY == 0:
            self._frames.append(image)
        self._seen += 1
        if len(self._frames) == _TUNING_FRAMES:
            frames, self._frames = self._frames, []
            self.thread = threading.Thread(target=self._detector.tune, args=(frames,), daemon=True)
            self.thread.start()


def _serve(inbox: "queue.Queue[Any]", out: BinaryIO) -> None:
    from driftline.inference.detectors.loading import load_detector
    from driftline.inference.patterns import dead_leaves
    from driftline.inference.repairs import collecting_repairs

    def send(message: object) -> None:
        out.write(framed(message))
        out.flush()

    manifest, cache_dir, tunes_between = inbox.get()
    repairs: list[str] = []
    try:
        with collecting_repairs(repairs):
            detector = load_detector(manifest, cache_dir, callers=1)
    except UserError as error:
        send(error)
        return
    pattern = list(dead_leaves(1, manifest.size * 9 // 16, manifest.size))
    for _ in range(2):  # The first call allocates, which matters only to a quick model.
        start = time.thread_time()
        detector.detect(pattern)
        if (cost_s := time.thread_time() - start) > 0.3:
            break
    send(TeacherInfo(detector.classes, cost_s, tuple(repairs), detector.takes_any_size))
    tuner = _Tuner(detector)
    while True:
        image, side = inbox.get()
        start = time.thread_time()
        (proposals,) = detector.detect([image], side)
        send(TeacherReply(proposals, time.thread_time() - start))
        if side is None:
            tuner.offer(image, proposals)
        if tunes_between and tuner.thread:
            tuner.thread.join()


def main() -> None:
    # A library that prints must not write into the replies.
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    inbox: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(os.fdopen(0, "rb"), inbox), daemon=True).start()
    _serve(inbox, out)
    sys.stderr.flush()
    os._exit(0)
