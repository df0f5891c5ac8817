"""Drives the scheduler with the real clock, and runs what it decides on one thread a core."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

from driftline.runtime.scheduler_log import SchedulerLog
from driftline.runtime.sight import FrameWork
from driftline.runtime.threads import Account
from driftline.scheduling import events
from driftline.scheduling.actions import Action, FrameEnded, RunBatch, RunStep, WakeAt
from driftline.scheduling.events import Event, Outcome
from driftline.scheduling.scheduler import Scheduler
from driftline.scheduling.specs import JobSpec, Limits, ModelSpec, Partition

log = logging.getLogger(__name__)

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, T]
"""Work that yields wherever it may be put aside for a frame. It returns its result."""

BatchRunner: TypeAlias = Callable[[str, Sequence[tuple[FrameWork, str]]], Sequence[Outcome]]
"""Given a variant's name, and each frame with the name of its stage. Runs on a worker."""

_STEP_NS = 40_000_000


@dataclass(frozen=True, slots=True)
class _Job:
    steps: Steps[Any]
    weight: float
    account: Account
    result: asyncio.Future[Any]


class Dispatcher:
    def __init__(self, cores: int, learning_share: float, log: SchedulerLog | None = None) -> None:
        self._log = log
        self.scheduler = Scheduler()
        self.partitions = tuple(Partition(f"cpu{index}") for index in range(cores))
        self.models: dict[str, ModelSpec] = {}
        self._loop = asyncio.get_running_loop()
        self._workers = {p.id: ThreadPoolExecutor(1, f"driftline-{p.id}") for p in self.partitions}
        self._runners: dict[str, BatchRunner] = {}
        self._frames: dict[tuple[str, int], tuple[FrameWork, Callable[[bool], None]]] = {}
        self._jobs: dict[str, _Job] = {}
        self._numbers = itertools.count()
        self._timer: asyncio.TimerHandle | None = None
        self._limits = Limits(learning_share=learning_share)
        self._closed = False
        self.send(events.SetPartitions(self.partitions))
        self.send(events.SetLimits(self._limits))

    def send(self, event: Event) -> None:
        if self._closed:
            return
        now_ns = time.monotonic_ns()
        if self._log:
            self._log.write(event, now_ns)
        for action in self.scheduler.handle(event, now_ns):
            self._carry_out(action)

    def set_model(self, spec: ModelSpec, runner: BatchRunner) -> None:
        self.models[spec.id], self._runners[spec.id] = spec, runner
        self.send(events.SetModel(spec))

    def remove_model(self, model: str) -> None:
        self.send(events.RemoveModel(model))
        self.models.pop(model, None)
        self._runners.pop(model, None)

    def leave_cores_free(self, count: int) -> None:
        """Keep training off this many cores, for the teacher, but never off all of them."""
        limits = Limits(max(len(self.partitions) - count, 1), self._limits.learning_share)
        if limits != self._limits:
            self._limits = limits
            self.send(events.SetLimits(limits))

    def slack_cores(self) -> float:
        """The cores' worth of time that training can expect."""
        slack = self.scheduler.slack_share() * len(self.partitions)
        return min(slack, self._limits.training_partitions or slack)

    def slack_for(self, weight: float) -> float:
        """The cores that one more job of this weight would get."""
        weights = weight + sum(job.weight for job in self._jobs.values())
        return min(self.slack_cores() * weight / weights, 1.0)

    def submit(
        self, stream: str, work: FrameWork, deadline_ns: int | None, done: Callable[[bool], None]
    ) -> None:
        """`done` is called once, and told whether the frame went through its whole graph."""
        number = next(self._numbers)
        self._frames[stream, number] = (work, done)
        self.send(events.FrameArrived(stream, number, work.frame.arrived_ns, deadline_ns))

    async def in_slack(self, steps: Steps[T], weight: float, account: Account) -> T:
        """Take the steps as the scheduler finds time for them. Cancelling drops the rest."""
        name = f"job{next(self._numbers)}"
        result: asyncio.Future[T] = self._loop.create_future()
        self._jobs[name] = _Job(steps, weight, account, result)
        self.send(events.SetJob(JobSpec(name, weight, _STEP_NS)))
        try:
            return await result
        finally:
            self._end_job(name)

    def close(self) -> None:
        """Waits for the steps and batches in progress, which are short."""
        self._closed = True
        if self._timer:
            self._timer.cancel()
        for worker in self._workers.values():
            worker.shutdown()

    def _carry_out(self, action: Action) -> None:
        match action:
            case RunBatch():
                frames = [
                    (self._frames[request.stream or "", request.number][0], request.stage)
                    for request in action.requests
                ]
                runner = self._runners[action.model]
                self._workers[action.partition].submit(self._run_batch, action, runner, frames)
            case RunStep():
                self._workers[action.partition].submit(self._step, action, self._jobs[action.job])
            case FrameEnded():
                # Not called here: it may send events, and the actions in hand must come first.
                _, done = self._frames.pop((action.stream, action.frame))
                self._loop.call_soon(done, action.status != "dropped")
            case WakeAt():
                if self._timer:
                    self._timer.cancel()
                delay_s = (action.time_ns - time.monotonic_ns()) / 1e9
                self._timer = self._loop.call_later(delay_s, self.send, events.Tick())
            case _:
                raise TypeError(f"the engine asked for nothing that could lead to {action}")

    def _run_batch(
        self, batch: RunBatch, runner: BatchRunner, frames: Sequence[tuple[FrameWork, str]]
    ) -> None:
        start_ns, cpu_ns = time.monotonic_ns(), time.thread_time_ns()
        try:
            outcomes = tuple(runner(batch.variant, frames))
        except Exception:
            log.exception("Model %s failed on a batch", batch.model)
            outcomes = (Outcome(failed=True),) * len(frames)
        elapsed_ns, cpu_ns = time.monotonic_ns() - start_ns, time.thread_time_ns() - cpu_ns
        for work, stage in frames:
            work.stage_ns[stage], work.cpu_ns[stage] = elapsed_ns, cpu_ns // len(frames)
        typical = all(work.is_typical for work, _ in frames)
        finished = events.BatchFinished(batch.partition, outcomes, typical)
        self._loop.call_soon_threadsafe(self.send, finished)

    def _step(self, step: RunStep, job: _Job) -> None:
        finish: Callable[[], None] | None = None
        try:
            job.account.charge(partial(next, job.steps))
        except StopIteration as end:
            finish = partial(job.result.set_result, end.value)
        except Exception as error:
            finish = partial(job.result.set_exception, error)
        self._loop.call_soon_threadsafe(self._stepped, step, job, finish)

    def _stepped(self, step: RunStep, job: _Job, finish: Callable[[], None] | None) -> None:
        if finish is not None:
            self._end_job(step.job)
            if not job.result.done():
                finish()
        self.send(events.StepFinished(step.partition))

    def _end_job(self, name: str) -> None:
        if self._jobs.pop(name, None):
            self.send(events.RemoveJob(name))
