"""Runs an engine on a thread of its own, for a caller that takes its results one by one."""

import asyncio
import logging
import os
import threading
from collections.abc import Generator, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from queue import SimpleQueue

import torch

from driftline.concurrency.tasks import wait_for_chores
from driftline.domain.cameras import CameraSpec, CameraState
from driftline.domain.errors import SourceError, StorageError, UserError
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult
from driftline.engine.camera_options import as_known
from driftline.engine.engine import Engine
from driftline.engine.job import EngineJob
from driftline.engine.options import Options
from driftline.media.sources import is_finite
from driftline.storage.store import Store

_AHEAD = 4
"""Results that may wait for the caller. Each adds a frame to a live source's lag."""
_POLL_S = 0.1
_CHORES_S = 10.0
"""Enough for a model's compilation, which would crash an exiting interpreter. Not a download."""

_runs: "set[_Run]" = set()


def results_of(
    specs: Sequence[CameraSpec], folder: Path, duration_s: float | None
) -> Generator[FrameResult, None, None]:
    """Raises `UserError`. However it ends, the engine saves and gives the folder back."""
    for earlier in [run for run in _runs.copy() if run.folder == folder]:
        if not earlier.is_stopping:
            raise StorageError(
                f"An earlier analyse() is still using the data folder {folder}. "
                "Call close() on what it returned, or choose another folder with data_dir."
            )
        earlier.wait()
    run = _Run(specs, folder, Options(realtime=False, duration_s=duration_s))
    try:
        run.start()
        yield from iter(run.take, None)
    finally:
        run.stop()
        # The garbage collector may get here on one of the engine's threads, which must not wait.
        if threading.current_thread() in (run.caller, threading.main_thread()):
            run.wait()


class _Run:
    """`stop` takes no lock, since a finaliser may call it on any thread at any time."""

    def __init__(self, specs: Sequence[CameraSpec], folder: Path, options: Options) -> None:
        self.folder = folder
        self.caller = threading.current_thread()
        self.is_stopping = False
        self._specs = specs
        self._options = options
        self._torch_threads = torch.get_num_threads()
        self._results: SimpleQueue[FrameResult | None] = SimpleQueue()
        self._room: SimpleQueue[None] = SimpleQueue()
        for _ in range(_AHEAD):
            self._room.put(None)
        self._error: BaseException | None = None
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._run, name="driftline-engine", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def take(self) -> FrameResult | None:
        """None after the last result. What ended the engine early is raised in its place."""
        self.caller = threading.current_thread()
        result = self._results.get()
        self._room.put(None)
        if result is None and self._error:
            raise self._error
        return result

    def stop(self) -> None:
        self.is_stopping = True
        self._room.put(None)

    def wait(self) -> None:
        if self._thread.is_alive():  # In a forked child it is not.
            self._ended.wait()  # A `join` that Ctrl-C interrupts takes the thread for ended.
            self._thread.join()

    def _run(self) -> None:
        _runs.add(self)
        try:
            with Store.open(self.folder, os.environ.get("DRIFTLINE_DATABASE_URL")) as store:
                asyncio.run(self._until_stopped(store))
        except BaseException as error:
            self._error = error
        finally:
            wait_for_chores(_CHORES_S)
            torch.set_num_threads(self._torch_threads)  # A worker sets it for all later threads.
            _runs.discard(self)
            self._ended.set()
            self._results.put(None)

    async def _until_stopped(self, store: Store) -> None:
        specs = as_known(self._specs, store)
        async with Engine(store, self._options) as engine, aclosing(EngineJob(engine)) as job:
            work = asyncio.create_task(self._analyse(job, specs))
            try:
                while not work.done() and not self.is_stopping:
                    await asyncio.wait([work], timeout=_POLL_S)
                    _check_reached(job)
            finally:
                work.cancel()
                with suppress(asyncio.CancelledError):
                    await work

    async def _analyse(self, job: EngineJob, specs: Sequence[CameraSpec]) -> None:
        await job.prepare(specs)
        job.listen(self._publish)
        await job.begin({})
        await job.finished()

    def _publish(self, _frame: Frame, result: FrameResult) -> None:
        """Holds up the event loop, and so the whole engine, while the caller is behind."""
        if not self.is_stopping:
            self._room.get()
            self._results.put(result)

    def interrupt(self) -> None:
        """For a caller on another thread, which must not take this for the source's end."""
        if self.caller is not threading.current_thread() and not self.caller.daemon:
            self._error = UserError("Python is exiting. Join the thread that calls analyse().")
        self.stop()
        self.wait()


def _check_reached(job: EngineJob) -> None:
    """A wrong address would be tried for ever, in silence. A camera that once worked still is."""
    for camera in job.cameras():
        is_silent = camera.state is CameraState.OFFLINE and not any(camera.frames.values())
        if is_silent and camera.error and not is_finite(camera.spec.source):
            raise SourceError(camera.error)


def _interrupt_all() -> None:
    for run in _runs.copy():
        run.interrupt()


# Saving needs thread pools and new threads, and `atexit` runs only once Python has stopped both.
threading._register_atexit(_interrupt_all)  # type: ignore[attr-defined]
os.register_at_fork(after_in_child=_runs.clear)
# With no handler at all, `logging` would print warnings.
logging.getLogger("driftline").addHandler(logging.NullHandler())
