"""The threads that carry out the scheduler's batches and steps."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from driftline.runtime.request_work import RequestRunner, RequestWork
from driftline.runtime.sight import FrameWork
from driftline.scheduling.actions import RunBatch
from driftline.scheduling.events import Outcome

log = logging.getLogger(__name__)

BatchRunner: TypeAlias = Callable[[str, Sequence[tuple[FrameWork, str]]], Sequence[Outcome]]
"""Given a variant's name, and each frame with the name of its stage. Runs on a worker."""

_NICENESS = 10
"""A tenth of a contended core. With less, one that held the GIL would hold up the event loop."""


class Ran(NamedTuple):
    outcomes: tuple[Outcome, ...]
    is_typical: bool
    start_ns: int
    end_ns: int
    cpu_ns: int


class Workers:
    """A thread for each partition, started when it is first needed."""

    def __init__(self) -> None:
        self._threads: dict[tuple[str, bool], ThreadPoolExecutor] = {}

    def start(self, partition: str, work: Callable[[], None], *, gives_way: bool = False) -> None:
        # A thread cannot take its priority back, so a spare partition has one of each kind.
        thread = self._threads.get((partition, gives_way))
        if thread is None:
            thread = ThreadPoolExecutor(1, f"driftline-{partition}", _lower if gives_way else None)
            self._threads[partition, gives_way] = thread
        thread.submit(work)

    def close(self) -> None:
        for thread in self._threads.values():
            thread.shutdown()


def run_frames(
    batch: RunBatch, runner: BatchRunner, frames: Sequence[tuple[FrameWork, str]]
) -> Ran:
    start_ns, cpu_ns = time.monotonic_ns(), time.thread_time_ns()
    try:
        outcomes = tuple(runner(batch.variant, frames))
    except Exception:
        log.exception("Model %s failed on a batch", batch.model)
        outcomes = (Outcome(failed=True),) * len(frames)
    end_ns, cpu_ns = time.monotonic_ns(), time.thread_time_ns() - cpu_ns
    for work, stage in frames:
        work.stage_ns[stage], work.cpu_ns[stage] = end_ns - start_ns, cpu_ns // len(frames)
    return Ran(outcomes, all(work.is_typical for work, _ in frames), start_ns, end_ns, cpu_ns)


def run_requests(batch: RunBatch, runner: RequestRunner, works: Sequence[RequestWork]) -> Ran:
    start_ns, cpu_ns = time.monotonic_ns(), time.thread_time_ns()
    try:
        runner(works)
    except Exception as error:
        for work in works:
            work.error = error
    end_ns, cpu_ns = time.monotonic_ns(), time.thread_time_ns() - cpu_ns
    for work in works:
        work.partition, work.start_ns, work.end_ns = batch.partition, start_ns, end_ns
        work.input_end_ns = work.input_end_ns or start_ns
        work.output_start_ns = work.output_start_ns or end_ns
    outcomes = tuple(Outcome(failed=work.error is not None) for work in works)
    return Ran(outcomes, True, start_ns, end_ns, cpu_ns)


def run_as_frames(variant: str, runner: BatchRunner, works: Sequence[RequestWork]) -> None:
    """A `RequestRunner` for a model that cameras use, once given its first two arguments."""
    outcomes = runner(variant, [(work.payload, work.stage) for work in works])
    for work, outcome in zip(works, outcomes, strict=True):
        work.result = outcome


def _lower() -> None:
    # Elsewhere a priority belongs to the whole process.
    if sys.platform == "linux":
        with suppress(OSError):
            thread = threading.get_native_id()
            niceness = os.getpriority(os.PRIO_PROCESS, thread) + _NICENESS
            os.setpriority(os.PRIO_PROCESS, thread, niceness)
