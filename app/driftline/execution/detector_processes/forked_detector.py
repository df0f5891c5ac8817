"""A detector that an engine's workers call like any other, and that runs in the server's forks."""

import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from driftline.concurrency.cpu_clocks import charge_thread
from driftline.domain.arrays import Image
from driftline.domain.detections import Proposals
from driftline.domain.errors import ModelError, UserError
from driftline.domain.manifests import DetectorManifest
from driftline.execution.detector_processes.connection import Connection, LostError
from driftline.execution.detector_processes.hangs import HangLimits
from driftline.execution.detector_processes.launcher import Launcher
from driftline.execution.detector_processes.messages import Greeting, Setup

log = logging.getLogger(__name__)

_PASS_LIMITS = HangLimits(stopped_s=2, asleep_s=2, cpu_s=50, checks=4)
"""A worker's other frames wait meanwhile, and a fork that is wrongly killed is soon replaced."""
_FORK_S = 1.0
"""Frames wait this long for a new fork. One that takes longer needs the model loaded again."""
_RETRY_S = 5.0
"""So that a model which no longer loads does not take all the time trying."""


class ForkedDetector:
    """A `Detector`, once `open` has returned.

    A call runs on the calling thread's cores and at its priority, and is charged to that thread's
    `cpu_clocks`. With `realtime`, calls fail while the model is loaded again, and do not wait.
    """

    def __init__(self, launcher: Launcher, manifest: DetectorManifest, *, realtime: bool) -> None:
        self.tunable = False
        self.restarts = 0
        """How often one of its forks has crashed or hung."""
        self.limits = _PASS_LIMITS
        self._launcher = launcher
        self._setup = Setup(manifest, launcher.cache_dir)
        self._realtime = realtime
        self._changed = threading.Condition()
        self._connections: set[Connection] = set()
        self._idle: defaultdict[int, list[Connection]] = defaultdict(list)
        """By niceness, which a fork cannot take back. The last has the warmest caches."""
        self._wanted_since_s: dict[int, float] = {}
        """The nicenesses that are short of a fork."""
        self._failure: UserError | None = None
        self._is_closed = False

    def open(self, callers: int) -> tuple[str, ...]:
        """Waits for the model to load, and returns what was wrong with its files."""
        # A fork takes next to no memory until it is used.
        greeting, *_ = (self._add_fork(_niceness()) for _ in range(callers))
        self.classes = greeting.classes
        self.target = greeting.target
        self.trials = greeting.trials
        self.takes_any_size = greeting.takes_any_size
        # Not left to the workers, since a server would inherit the priority of one that gives way.
        threading.Thread(target=self._keep_adding, name="driftline-forks", daemon=True).start()
        return greeting.repairs

    def detect(self, images: Sequence[Image], side: int | None = None) -> list[Proposals]:
        try:
            return self._ask(images, side)
        except LostError as error:  # Only once more: this very picture may be the cause.
            if self._is_closed:
                raise
            log.warning("%s", error)
            return self._ask(images, side)

    def tune(self, images: Sequence[Image]) -> bool:
        return False

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            for connection in self._connections:
                connection.close()
            self._connections.clear()
            self._idle.clear()
            self._changed.notify_all()

    def _ask(self, images: Sequence[Image], side: int | None) -> list[Proposals]:
        niceness = _niceness()
        connection = self._take(niceness)
        assert connection.process is not None
        try:
            with suppress(OSError):  # One that has just ended is seen by its link.
                os.sched_setaffinity(connection.process.pid, os.sched_getaffinity(0))
            reply = connection.ask(images, side, self.limits)
        except LostError:
            connection.close()
            raise
        finally:
            self._put(connection, niceness)
        charge_thread(reply.cpu_ns)
        return reply.proposals

    def _take(self, niceness: int) -> Connection:
        with self._changed:
            while not self._is_closed:
                idle = self._idle[niceness]
                if idle and not idle[-1].is_lost:
                    return idle.pop()
                if idle:
                    self.restarts += 1
                    self._discard(idle.pop())
                    continue
                if self._failure:
                    raise ModelError(str(self._failure))
                if niceness not in self._wanted_since_s:
                    self._wanted_since_s[niceness] = time.monotonic()
                    self._changed.notify_all()
                left_s = self._wanted_since_s[niceness] + _FORK_S - time.monotonic()
                if self._realtime and left_s <= 0:
                    break
                self._changed.wait(left_s if self._realtime else None)
        raise ModelError(f"{self._setup.manifest.name} is being loaded again.")

    def _put(self, connection: Connection, niceness: int) -> None:
        with self._changed:
            self._idle[niceness].append(connection)
            self._changed.notify_all()

    def _discard(self, connection: Connection) -> None:
        with self._changed:
            self._connections.discard(connection)
        connection.close()

    def _add_fork(self, niceness: int) -> Greeting:
        connection = Connection(self._launcher, self._setup)
        with self._changed:
            self._connections.add(connection)
            if self._is_closed:
                connection.close()
        try:
            greeting = connection.open_shared(HangLimits())
        except UserError:
            self._discard(connection)
            raise
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, greeting.pid, niceness)
        with self._changed:
            self._wanted_since_s.pop(niceness, None)
            self._put(connection, niceness)
        return greeting

    def _keep_adding(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted_since_s or self._is_closed)
                if self._is_closed:
                    return
                niceness = min(self._wanted_since_s)
            try:
                for repair in self._add_fork(niceness).repairs:
                    log.warning("%s", repair)
            except (UserError, OSError) as error:
                with self._changed:
                    self._failure = ModelError(str(error))
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: self._is_closed, _RETRY_S)
                    self._failure = None


def _niceness() -> int:
    """On Linux, the calling thread's own."""
    return os.getpriority(os.PRIO_PROCESS, 0)
