"""Answers one caller's questions with a loaded detector."""

import os
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from driftline.concurrency.allocator import release_memory
from driftline.domain.arrays import Image
from driftline.domain.detections import Proposals
from driftline.domain.errors import ModelError
from driftline.execution.detector_processes.messages import Greeting, Reply, receive, send
from driftline.inference.backends.interface import summarise
from driftline.inference.detectors.interface import Detector

_TUNING_FRAMES = 3
_TUNING_EVERY = 3
"""Labelled frames that tuning takes, and how far apart, so that they show different objects."""
_TIDY_EVERY_S = 30
"""Each new shape of input frees the last one's buffers, which the C library would keep."""


class Tuner:
    """Offers the detector a few real frames, on which it may find a faster precision."""

    def __init__(self, detector: Detector, *, blocks: bool) -> None:
        self._detector = detector
        self._blocks = blocks
        self._frames: list[Image] = []
        self._seen = 0
        self._thread: threading.Thread | None = None

    def offer(self, image: Image, proposals: Proposals) -> None:
        busy = self._thread is not None and self._thread.is_alive()
        if busy or not self._detector.tunable or not (proposals.scores > 0.6).any():
            return
        if self._seen % _TUNING_EVERY == 0:
            self._frames.append(image)
        self._seen += 1
        if len(self._frames) == _TUNING_FRAMES:
            frames, self._frames = self._frames, []
            self._thread = threading.Thread(target=self._detector.tune, args=(frames,), daemon=True)
            self._thread.start()
            if self._blocks:
                self._thread.join()


def answer_all(
    link: socket.socket, detector: Detector, repairs: Sequence[str], tuner: Tuner | None = None
) -> None:
    """Returns when the caller has gone."""
    greeting = Greeting(
        os.getpid(),
        detector.classes,
        detector.target,
        tuple(detector.trials),
        detector.takes_any_size,
        detector.tunable,
        tuple(repairs),
    )
    tidied_s = time.monotonic()
    with suppress(ConnectionError):
        send(link, greeting)
        while True:
            start_ns = time.thread_time_ns()
            question = receive(link)
            try:
                found = detector.detect(question.images, question.side)
            except Exception as error:  # Each runtime fails in its own way.
                send(link, ModelError(f"The detector failed on a picture: {summarise(error)}."))
                continue
            send(link, Reply(found, time.thread_time_ns() - start_ns))
            if tuner and question.side is None:
                tuner.offer(question.images[0], found[0])
            if time.monotonic() - tidied_s > _TIDY_EVERY_S:
                release_memory()
                tidied_s = time.monotonic()
