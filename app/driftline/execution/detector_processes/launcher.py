"""Finds a detector's processes on this machine, or starts them."""

import hashlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from driftline.concurrency.siblings import allowed_cpus, new_site_key
from driftline.domain.errors import ModelError
from driftline.domain.manifests import DetectorManifest
from driftline.execution.detector_processes.messages import Setup
from driftline.inference.cuda.devices import choose_gpus, find_gpus

_PROGRAM = "from driftline.execution.detector_processes.server import main; main()"
_STANDARD_ERROR = 2
_ENDING_S = 5.0  # A killed fork at idle priority needs a turn on a core to end.


def can_fork(manifest: DetectorManifest) -> bool:
    """CUDA does not survive a fork, and neither do the system's libraries on macOS."""
    return sys.platform == "linux" and not choose_gpus(manifest, find_gpus())


class Launcher:
    """Engines that have the same `site_key` share their detectors. None of them owns one."""

    def __init__(
        self, cache_dir: Path, site_key: str | None = None, cpus: frozenset[int] | None = None
    ) -> None:
        """`cpus` are those of all the site's engines. The default is this process's."""
        self.cache_dir = cache_dir
        self.site_key = site_key or new_site_key()
        self.cpus = cpus or allowed_cpus()
        self._reapers: dict[int, threading.Thread] = {}
        """By the id of a process that it has started, which is also that of its group."""
        self._starting = threading.Lock()
        self._has_ended = False

    def end_all(self) -> None:
        """For a site's only engine. A server that is still starting would not miss its callers."""
        with self._starting:
            self._has_ended = True
        for pid, reaper in self._reapers.items():
            with suppress(psutil.Error):
                if reaper.is_alive() and psutil.Process(pid).children():
                    reaper.join(_ENDING_S)  # It ends by itself, and leaves no orphans that way.
            if reaper.is_alive():
                with suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)
                reaper.join(_ENDING_S)

    def connect(self, manifest: DetectorManifest) -> socket.socket | None:
        """None while no server listens."""
        link = socket.socket(socket.AF_UNIX)
        try:
            link.connect(self._address(manifest))
        except ConnectionError:
            link.close()
            return None
        return link

    def start_server(self, setup: Setup) -> psutil.Process | None:
        """None if another has got there first. Holding the address is what settles that."""
        with socket.socket(socket.AF_UNIX) as listener:
            try:
                listener.bind(self._address(setup.manifest))
            except OSError:
                return None
            return self._start(listener, setup)

    def start_unshared(self, setup: Setup) -> tuple[socket.socket, psutil.Process]:
        ours, theirs = socket.socketpair()
        with theirs:
            return ours, self._start(theirs, setup)

    def _address(self, manifest: DetectorManifest) -> str:
        """In Linux's abstract namespace, where nothing is left behind by a process that dies."""
        model = repr((self.site_key, manifest, self.cache_dir.resolve()))
        return f"\0driftline-{hashlib.sha256(model.encode()).hexdigest()[:32]}"

    def _start(self, link: socket.socket, setup: Setup) -> psutil.Process:
        with self._starting:
            if self._has_ended:
                raise ModelError(f"{setup.manifest.name} was not started: its engine has stopped.")
            for pid in [pid for pid, reaper in self._reapers.items() if not reaper.is_alive()]:
                del self._reapers[pid]
            return self._spawn(link, setup)

    def _spawn(self, link: socket.socket, setup: Setup) -> psutil.Process:
        # Its own process group keeps a terminal's Ctrl-C from it. Its own session would too,
        # but Linux would then give it a fair share of the cores, whatever its priority.
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, str(link.fileno()), self.site_key],
            stdin=subprocess.PIPE,
            stdout=_STANDARD_ERROR,
            pass_fds=[link.fileno()],
            process_group=0,
        )
        process = psutil.Process(child.pid)
        if self.cpus:
            with suppress(OSError):
                os.sched_setaffinity(child.pid, self.cpus)
        feed = pickle.dumps(setup)
        reaper = threading.Thread(target=child.communicate, args=(feed,), daemon=True)
        reaper.start()
        self._reapers[child.pid] = reaper
        return process
