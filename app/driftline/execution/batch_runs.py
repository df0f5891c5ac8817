"""Runs one of the scheduler's batches, on a worker, and times it."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeAlias, TypeVar

from driftline.concurrency.cpu_clocks import thread_cpu_ns
from driftline.domain.frames import Frame
from driftline.execution.request_work import RequestRunner, RequestWork
from driftline.inference.cuda.partitions import GpuPartition
from driftline.scheduling.actions import RunBatch
from driftline.scheduling.events import Outcome

log = logging.getLogger(__name__)

BatchRunner: TypeAlias = Callable[[str, Sequence[tuple[Any, str]]], Sequence[Outcome]]
"""Given a variant's name, and each frame with the name of its stage. Runs on a worker."""

T = TypeVar("T")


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
    cpu_ns = thread_cpu_ns()
    try:
        outcomes = tuple(call_in(partition, partial(runner, batch.variant, frames)))
    except Exception:
        log.exception("Model %s failed on a batch", batch.model)
        outcomes = (Outcome(failed=True),) * len(frames)
    end_ns = time.monotonic_ns()
    cpu_ns = thread_cpu_ns() - cpu_ns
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
    cpu_ns = thread_cpu_ns()
    try:
        call_in(partition, partial(runner, works))
    except Exception as error:
        for work in works:
            work.error = error
    end_ns = time.monotonic_ns()
    cpu_ns = thread_cpu_ns() - cpu_ns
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
