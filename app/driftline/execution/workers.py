"""The threads that carry out the scheduler's batches and steps."""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeAlias, TypeVar

from driftline.domain.frames import Frame
from driftline.execution.request_work import RequestRunner, RequestWork
from driftline.inference.cuda.partitions import GpuPartition
from driftline.scheduling.actions import RunBatch
from driftline.scheduling.events import Outcome

log = logging.getLogger(__name__)

BatchRunner: TypeAlias = Callable[[str, Sequence[tuple[Any, str]]], Sequence[Outcome]]
"""Given a variant's name, and each frame with the name of its stage. Runs on a worker."""

T = TypeVar("T")

HUNG_CHECKS = 60
"""Checks are counted, not timed, so that a pause of the whole process is blamed on no worker."""
_NICENESS = 10
"""A tenth of a contended core. With less, one that held the GIL would hold up the event loop."""


class ScheduledFrame(Protocol):
    """What execution needs of a frame. The rest is between the camera and its `BatchRunner`."""

    frame: Frame
    stage_ns: dict[str, int]
    cpu_ns: dict[str, int]

    @property
    def is_typical(self) -> bool: ...

    def piece(self, stage: str, first: int, items: int) -> Self: ...

    def abandon(self) -> None:
        """Its worker has hung, and may wake at any time."""


class BatchResult(NamedTuple):
    outcomes: tuple[Outcome, ...]
    is_typical: bool
    start_ns: int
    end_ns: int
    cpu_ns: int


@dataclass(slots=True, eq=False)
class _Assignment:
    hung: Callable[[], None]
    checks_left: int


class Workers:
    """A thread for each partition, started when it is first needed. For the event loop."""

    def __init__(self, partitions: Sequence[str]) -> None:
        self.restarts = 0
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        # With fewer workers than cores, as under a container's quota, no core is theirs to claim.
        is_all = len(cores) == len(partitions)
        self._cores = dict(zip(partitions, cores, strict=True)) if is_all else {}
        self._loop = asyncio.get_running_loop()
        self._threads: dict[tuple[str, bool], ThreadPoolExecutor] = {}
        self._assignments: dict[tuple[str, bool], _Assignment] = {}

    def start(
        self,
        partition: str,
        work: Callable[[], T],
        done: Callable[[T], None],
        hung: Callable[[], None],
        *,
        gives_way: bool = False,
    ) -> None:
        """Exactly one of `done` and `hung` is called, on the event loop."""
        # A thread cannot take its priority back, so a spare partition has one of each kind.
        key = partition, gives_way
        if key not in self._threads:
            setting_up = _lower if gives_way else partial(_pin, self._cores.get(partition))
            self._threads[key] = ThreadPoolExecutor(1, f"driftline-{partition}", setting_up)
        assignment = self._assignments[key] = _Assignment(
            hung, HUNG_CHECKS * (_NICENESS if gives_way else 1)
        )

        def report(result: T) -> None:
            if self._assignments.get(key) is assignment:
                del self._assignments[key]
                done(result)

        self._threads[key].submit(lambda: self._loop.call_soon_threadsafe(report, work()))

    def revive(self) -> None:
        """Call it about once a second. A thread cannot be ended, so a hung one is left behind."""
        for key, assignment in list(self._assignments.items()):
            assignment.checks_left -= 1
            if assignment.checks_left <= 0:
                log.error("The worker %s has hung. Another takes its place.", key[0])
                self.restarts += 1
                self._threads.pop(key).shutdown(wait=False)
                del self._assignments[key]
                assignment.hung()

    def close(self) -> None:
        for thread in self._threads.values():
            thread.shutdown()


def failed(count: int) -> BatchResult:
    """Of a batch that was given up."""
    now_ns = time.monotonic_ns()
    return BatchResult((Outcome(failed=True),) * count, False, now_ns, now_ns, 0)


def call_in(partition: GpuPartition | None, work: Callable[[], T]) -> T:
    """None is a core, which there is no need to enter."""
    if partition is None:
        return work()
    with partition.enter():
        return work()


def run_frames(
    batch: RunBatch,
    runner: BatchRunner,
    frames: Sequence[tuple[ScheduledFrame, str]],
    partition: GpuPartition | None,
) -> BatchResult:
    start_ns = time.monotonic_ns()
    cpu_ns = time.thread_time_ns()
    try:
        outcomes = tuple(call_in(partition, partial(runner, batch.variant, frames)))
    except Exception:
        log.exception("Model %s failed on a batch", batch.model)
        outcomes = (Outcome(failed=True),) * len(frames)
    end_ns = time.monotonic_ns()
    cpu_ns = time.thread_time_ns() - cpu_ns
    for work, stage in frames:
        work.stage_ns[stage] = work.stage_ns.get(stage, 0) + end_ns - start_ns
        work.cpu_ns[stage] = work.cpu_ns.get(stage, 0) + cpu_ns // len(frames)
    # A GPU's batches are so large that nearly all hold a still frame, and must count all the same.
    is_typical = (any if partition else all)(work.is_typical for work, _ in frames)
    return BatchResult(outcomes, is_typical, start_ns, end_ns, cpu_ns)


def run_requests(
    batch: RunBatch,
    runner: RequestRunner,
    works: Sequence[RequestWork],
    partition: GpuPartition | None,
) -> BatchResult:
    start_ns = time.monotonic_ns()
    cpu_ns = time.thread_time_ns()
    try:
        call_in(partition, partial(runner, works))
    except Exception as error:
        for work in works:
            work.error = error
    end_ns = time.monotonic_ns()
    cpu_ns = time.thread_time_ns() - cpu_ns
    for work in works:
        work.partition = batch.partition
        work.start_ns = start_ns
        work.end_ns = end_ns
        work.input_end_ns = work.input_end_ns or start_ns
        work.output_start_ns = work.output_start_ns or end_ns
    outcomes = tuple(Outcome(failed=work.error is not None) for work in works)
    return BatchResult(outcomes, True, start_ns, end_ns, cpu_ns)


def run_as_frames(variant: str, runner: BatchRunner, works: Sequence[RequestWork]) -> None:
    """A `RequestRunner` for a model that cameras use, once given its first two arguments."""
    outcomes = runner(variant, [(work.payload, work.stage) for work in works])
    for work, outcome in zip(works, outcomes, strict=True):
        work.result = outcome


def _pin(core: int | None) -> None:
    """Handing Python's lock back and forth, workers would otherwise wake on each other's core."""
    if core is not None:
        with suppress(OSError):
            os.sched_setaffinity(0, {core})


def _lower() -> None:
    # Elsewhere a priority belongs to the whole process.
    if sys.platform == "linux":
        with suppress(OSError):
            thread = threading.get_native_id()
            niceness = os.getpriority(os.PRIO_PROCESS, thread) + _NICENESS
            os.setpriority(os.PRIO_PROCESS, thread, niceness)
