"""A process that imports the libraries once, and forks each engine from itself.

So engines share the libraries' memory, and a replacement need not import them again. Forking is
safe because this process runs no model, starts no thread and never opens a GPU.
"""

import errno
import importlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from driftline.concurrency.allocator import use_one_heap
from driftline.concurrency.collector import importing_for_good

_MAIN = "from driftline.cluster.local.fork_server import main; main()"
_MESSAGE_BYTES = 16384
_MOST_SOCKETS = 16
_FIRST_PATIENCE_S = 110.0
"""The first reply waits for the imports, which may come from a slow disk."""
_PATIENCE_S = 20.0

Child = Callable[[list[socket.socket]], object]


class ForkServer:
    """Calls block, and raise `OSError` if it has ended. All its children end with the caller."""

    def __init__(self, modules: Sequence[str]) -> None:
        self._control, theirs = socket.socketpair()
        self._control.settimeout(_FIRST_PATIENCE_S)
        self._asking = threading.Lock()
        # Its own process group keeps a terminal's Ctrl-C from the engines, which the head stops.
        with theirs:
            self._process = subprocess.Popen(
                (sys.executable, "-P", "-c", _MAIN, *modules),
                stdin=theirs.fileno(),
                process_group=0,
            )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def fork(self, child: Child, sockets: Sequence[socket.socket]) -> int:
        """Run `child` in a new process, with these sockets. Returns its id."""
        if (pid := self._ask(pickle.dumps(child), sockets)) < 0:
            raise OSError(-pid, os.strerror(-pid))
        return pid

    def reap(self, pid: int) -> int:
        """Kill a child if it is still there. Returns its exit status, or minus the signal."""
        return self._ask(pid, ())

    def close(self) -> None:
        if self.is_running:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._control.close()

    def _ask(self, request: bytes | int, sockets: Sequence[socket.socket]) -> int:
        with self._asking:
            try:
                socket.send_fds(
                    self._control, [pickle.dumps(request)], [each.fileno() for each in sockets]
                )
                reply = int(self._control.recv(_MESSAGE_BYTES))
                self._control.settimeout(_PATIENCE_S)
                return reply
            except (OSError, ValueError) as error:
                # A reply that came late would be taken for the next request's.
                self._process.kill()
                self._process.wait()
                raise OSError("the process that starts engines has ended") from error


def main() -> NoReturn:
    use_one_heap()
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # A service manager may send these to every process, and the engines must have time to save.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    try:
        # Or each child's collector would write to, and so copy, the shared pages.
        with importing_for_good():
            for module in sys.argv[1:]:
                with suppress(ImportError):  # An engine that needs it will say so.
                    importlib.import_module(module)
        with suppress(ConnectionError):
            _serve(control)
    except Exception:
        traceback.print_exc()
    # However the head has ended, this reaches every engine, even one that is frozen.
    os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _serve(control: socket.socket) -> None:
    while True:
        message, descriptors, _, _ = socket.recv_fds(control, _MESSAGE_BYTES, _MOST_SOCKETS)
        if not message:
            return
        request = pickle.loads(message)
        sockets = [socket.socket(fileno=each) for each in descriptors]
        if isinstance(request, int):
            os.kill(request, signal.SIGKILL)
            reply = os.waitstatus_to_exitcode(os.waitpid(request, 0)[1])
        elif (reply := _fork()) == 0:
            control.close()
            _live(request, sockets)
        for each in sockets:
            each.close()
        control.sendall(b"%d" % reply)


def _fork() -> int:
    """Minus the error's number if it fails, which must not end the engines that are running."""
    try:
        return os.fork()
    except OSError as error:
        return -(error.errno or errno.EAGAIN)


def _live(child: bytes, sockets: list[socket.socket]) -> NoReturn:
    try:
        pickle.loads(child)(sockets)  # Only here, since that imports whatever it needs.
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
