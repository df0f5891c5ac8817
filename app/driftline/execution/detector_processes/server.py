"""The program that loads a detector, and gives each caller a fork of itself.

Forks share the compiled weights, which nothing writes to. Mapping the model's file would not: the
runtime rearranges the weights into memory of its own. Each fork has its own priority, cores,
interpreter lock and runtime, so no caller can hold up another. The program ends with its last
caller.

Given one connection in place of an address, it answers that caller itself.
"""

import gc
import multiprocessing
import os
import pickle
import select
import signal
import socket
import sys
import threading
import traceback
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import NoReturn

from driftline.concurrency.allocator import release_memory
from driftline.concurrency.tasks import fulfil
from driftline.domain.errors import UserError
from driftline.execution.detector_processes.answering import Tuner, answer_all
from driftline.execution.detector_processes.messages import Setup, send, trusted_peer
from driftline.inference.detectors.interface import Detector
from driftline.inference.detectors.loading import load_detector
from driftline.inference.patterns import dead_leaves
from driftline.inference.repairs import collecting_repairs

_FIRST_CALLER_S = 30.0
"""Whoever started it calls at once, unless it has been killed meanwhile."""
_LOADED_CHECK_S = 0.02
_UNHURRIED_NICENESS = 10
"""A tenth of a contended core: out of the frames' way, yet other programs cannot starve it."""
_WARM_UP_PX = 128
"""Enough to run every layer. A larger picture's buffers would stay here unused."""


def _load(setup: Setup) -> tuple[Detector, list[str]]:
    repairs: list[str] = []
    with collecting_repairs(repairs):
        return load_detector(setup.manifest, setup.cache_dir, at_once=True), repairs


class _Server:
    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._callers: list[socket.socket] = []
        """Those that have no fork yet."""
        self._forks: dict[int, BaseProcess] = {}

    def run(self, setup: Setup) -> None:
        self._listener.listen()
        self._wait(_FIRST_CALLER_S)
        try:
            detector, repairs = self._load_while_wanted(setup)
        except UserError as error:
            self._listener.close()
            for caller in self._callers:
                with suppress(ConnectionError):
                    send(caller, error)
            return
        # The first call rearranges the weights, which each fork would otherwise do for itself.
        detector.detect(list(dead_leaves(1, _WARM_UP_PX, _WARM_UP_PX)))
        gc.collect()
        gc.freeze()  # A collection in a fork would write to every object's page, and so copy it.
        release_memory()
        while self._callers or self._forks:
            while self._callers:
                self._fork(self._callers.pop(0), detector, repairs)
                repairs = []
            self._wait(None)

    def _load_while_wanted(self, setup: Setup) -> tuple[Detector, list[str]]:
        def load() -> tuple[Detector, list[str]]:
            if not setup.is_urgent:
                os.nice(_UNHURRIED_NICENESS)  # On Linux, of this thread alone.
            return _load(setup)

        loaded: Future[tuple[Detector, list[str]]] = Future()
        loader = threading.Thread(target=fulfil, args=(loaded, load), daemon=True)
        loader.start()
        while loader.is_alive():
            if not self._callers:
                _exit()
            self._wait(_LOADED_CHECK_S)
        return loaded.result()

    def _wait(self, timeout_s: float | None) -> None:
        """For a caller to come or go, or a fork to end."""
        for ready in wait([self._listener, *self._callers, *self._forks], timeout_s):
            if isinstance(ready, int):
                self._forks.pop(ready).join()
            elif ready is self._listener:
                caller, _ = self._listener.accept()
                if trusted_peer(caller) is None:
                    caller.close()
                else:
                    self._callers.append(caller)
            elif isinstance(ready, socket.socket):  # None speaks before it is greeted.
                self._callers.remove(ready)
                ready.close()

    def _fork(self, caller: socket.socket, detector: Detector, repairs: list[str]) -> None:
        def answer() -> None:
            for inherited in (self._listener, *self._callers):
                inherited.close()
            answer_all(caller, detector, repairs)

        with caller:
            fork = multiprocessing.get_context("fork").Process(target=answer)
            try:
                fork.start()
            except OSError as error:
                # An ordinary exit would wait for the forks, and hold the address meanwhile.
                print(f"A detector could not start a process: {error}", file=sys.stderr)
                self._listener.close()
                _exit()
        self._forks[fork.sentinel] = fork


def _serve_one(caller: socket.socket, setup: Setup) -> None:
    threading.Thread(target=_die_with, args=(caller,), daemon=True).start()
    try:
        detector, repairs = _load(setup)
    except UserError as error:
        send(caller, error)
    else:
        answer_all(caller, detector, repairs, Tuner(detector, blocks=setup.tunes_between))


def _die_with(caller: socket.socket) -> None:
    """Even in the middle of loading or tuning."""
    hang_up = select.poll()
    hang_up.register(caller, select.POLLHUP)
    hang_up.poll()
    os.killpg(0, signal.SIGKILL)


def _exit() -> NoReturn:
    """Taking a runtime down in good order would only take time."""
    sys.stderr.flush()
    os._exit(0)


def main() -> None:
    """The arguments are a socket's descriptor, and the site's key for whoever lists processes."""
    link = socket.socket(fileno=int(sys.argv[1]))
    link.set_inheritable(False)
    setup: Setup = pickle.load(sys.stdin.buffer)
    try:
        if link.getsockname():
            _Server(link).run(setup)
        else:
            _serve_one(link, setup)
    except Exception:  # An ordinary exit would wait for the forks, and keep the address meanwhile.
        traceback.print_exc()
    _exit()
