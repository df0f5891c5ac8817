"""One caller's line to the process that runs a detector for it."""

import select
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import psutil

from driftline.domain.arrays import Image
from driftline.domain.errors import ModelError, UserError
from driftline.execution.detector_processes.hangs import HangLimits, HangWatch
from driftline.execution.detector_processes.launcher import Launcher
from driftline.execution.detector_processes.messages import (
    Greeting,
    Question,
    Reply,
    Setup,
    receive,
    send,
    trusted_peer,
)

_LOADING = 20
"""How many times longer loading may take than an answer. It may download or convert."""
_CONNECT_EVERY_S = 0.05


class LostError(ModelError):
    """The process crashed or hung. The model itself may be sound."""

    def __init__(self, message: str, has_hung: bool = False) -> None:
        super().__init__(message)
        self.has_hung = has_hung


class Connection:
    """Its calls block, and are for one thread at a time. Any thread may `close` it meanwhile.

    They raise `LostError`, after which it must be closed, or the model's own `UserError`.
    """

    def __init__(self, launcher: Launcher, setup: Setup) -> None:
        self.process: psutil.Process | None = None
        """The one that works for this caller alone."""
        self.is_closed = False
        self._launcher = launcher
        self._setup = setup
        self._link: socket.socket | None = None

    @property
    def is_lost(self) -> bool:
        """Between two questions, only the end of its process gives a link anything to read."""
        if self.is_closed or self._link is None:
            return True
        readable = select.poll()
        readable.register(self._link, select.POLLIN)
        return bool(readable.poll(0))

    def open_shared(self, limits: HangLimits) -> Greeting:
        """To a new fork of the machine's server, which is started if there is none."""
        try:
            return self._call_server(_for_loading(limits))
        except LostError:  # It may just have been ending, with the last of its other callers.
            if self.is_closed:
                raise
            return self._call_server(_for_loading(limits))

    def open_unshared(
        self, limits: HangLimits, on_start: Callable[[psutil.Process], None]
    ) -> Greeting:
        """To a process that loads the detector for itself, and may tune it."""
        self._link, process = self._launcher.start_unshared(self._setup)
        on_start(process)
        self.process = process
        greeting: Greeting = self._exchange(None, HangWatch(process, _for_loading(limits)))
        return greeting

    def ask(self, images: Sequence[Image], side: int | None, limits: HangLimits) -> Reply:
        assert self.process is not None
        reply: Reply = self._exchange(Question(images, side), HangWatch(self.process, limits))
        return reply

    def close(self) -> None:
        """Its process is killed, since one that is starved or stopped would not notice."""
        self.is_closed = True
        if self._link:
            # Wakes a thread that waits on it. The descriptor is closed when both have let go.
            with suppress(OSError):
                self._link.shutdown(socket.SHUT_RDWR)
        if self.process:
            _kill(self.process)

    def __del__(self) -> None:
        if self._link:
            self._link.close()

    def _call_server(self, limits: HangLimits) -> Greeting:
        if self._link:
            self._link.close()
        self._link = self._connect(limits)
        if (pid := trusted_peer(self._link)) is None:
            raise self._lost("had its address taken by another user's program")
        try:
            greeting: Greeting = self._exchange(None, HangWatch(psutil.Process(pid), limits))
            self.process = psutil.Process(greeting.pid)
        except psutil.NoSuchProcess:
            raise self._lost() from None
        return greeting

    def _connect(self, limits: HangLimits) -> socket.socket:
        watch = None
        while (link := self._launcher.connect(self._setup.manifest)) is None:
            if self.is_closed or (watch and not watch.process.is_running()):
                raise self._lost()
            if watch:
                self._check(watch, _CONNECT_EVERY_S)
            elif server := self._launcher.start_server(self._setup):
                watch = HangWatch(server, limits)
            time.sleep(_CONNECT_EVERY_S)
        return link

    def _exchange(self, question: Question | None, watch: HangWatch) -> Any:
        link = self._link
        assert link is not None
        if self.is_closed:
            self.close()  # Again, for what has been opened since.
        link.settimeout(watch.step_s)
        check = partial(self._check, watch, watch.step_s)
        try:
            if question:
                send(link, question, check)
            answer = receive(link, check)
        except ConnectionError:
            raise self._lost() from None
        if isinstance(answer, UserError):
            raise answer
        return answer

    def _check(self, watch: HangWatch, waited_s: float) -> None:
        if how := watch.check(waited_s):
            _kill(watch.process)
            raise self._lost(how, has_hung=True)

    def _lost(self, how: str = "ended unexpectedly", *, has_hung: bool = False) -> LostError:
        return LostError(
            f"The process that runs {self._setup.manifest.name} {how}, and will be started "
            "again. If this repeats, check that the machine has enough free memory.",
            has_hung,
        )


def _for_loading(limits: HangLimits) -> HangLimits:
    asleep_s = limits.asleep_s * _LOADING
    return replace(limits, asleep_s=asleep_s, cpu_s=limits.cpu_s * _LOADING, has_children=True)


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        process.kill()
