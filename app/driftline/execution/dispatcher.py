"""Drives the scheduler with the real clock, and hands what it decides to the workers."""

import asyncio
import itertools
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

from driftline.concurrency.cpu import CpuAccount
from driftline.execution.observer import Observer
from driftline.execution.request_work import RequestRunner, RequestTerms, RequestWork
from driftline.execution.scheduler_log import SchedulerLog
from driftline.execution.updates import Updates
from driftline.execution.workers import (
    BatchResult,
    BatchRunner,
    ScheduledFrame,
    Workers,
    failed,
    run_as_frames,
    run_frames,
    run_requests,
)
from driftline.scheduling import events
from driftline.scheduling.actions import (
    Action,
    FrameEnded,
    RequestEnded,
    RunBatch,
    RunStep,
    RunUpdate,
    WakeAt,
)
from driftline.scheduling.events import Event
from driftline.scheduling.scheduler import Scheduler
from driftline.scheduling.specs import JobSpec, Limits, ModelSpec, Partition

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, T]
"""Work that yields wherever it may be put aside for a frame. It returns its result."""

_STEP_NS = 40_000_000
_MOST_HUNG = 3


@dataclass(frozen=True, slots=True)
class _Job:
    steps: Steps[Any]
    weight: float
    account: CpuAccount
    result: asyncio.Future[Any]

    def step(self) -> Callable[[], None] | None:
        """On a worker. If that was the last, returns what to call on the event loop."""
        try:
            self.account.charge(partial(next, self.steps))
        except StopIteration as end:
            return partial(self.result.set_result, end.value)
        except Exception as error:
            return partial(self.result.set_exception, error)
        return None


class Dispatcher:
    """For the event loop only."""

    def __init__(self, cores: int, learning_share: float, log: SchedulerLog | None = None) -> None:
        self._log = log
        self.scheduler = Scheduler()
        self.learning_share = learning_share
        self.partitions = tuple(Partition(f"cpu{index}") for index in range(cores))
        self.models: dict[str, ModelSpec] = {}
        self.observer: Observer | None = None
        self.requests_account = CpuAccount()
        """What plain requests have taken. It comes out of the slack, so it is no overhead."""
        self._loop = asyncio.get_running_loop()
        self._workers = Workers([partition.id for partition in self.partitions])
        self.updates = Updates(self.send)
        self._spares: dict[str, Partition] = {}
        self._runners: dict[str, BatchRunner] = {}
        self._request_runners: dict[str, RequestRunner] = {}
        self._requests: dict[int, tuple[RequestWork, asyncio.Future[None]]] = {}
        self._frames: dict[tuple[str, int], tuple[ScheduledFrame, Callable[[bool], None]]] = {}
        self._jobs: dict[str, _Job] = {}
        self._numbers = itertools.count()
        self._timer: asyncio.TimerHandle | None = None
        self._limits = Limits(learning_share=learning_share)
        self._closed = False
        self.send(events.SetPartitions(self.partitions))
        self.send(events.SetLimits(self._limits))

    @property
    def restarts(self) -> int:
        return self._workers.restarts

    @property
    def is_healthy(self) -> bool:
        """Not once workers keep hanging, since only a new process is rid of them."""
        return self.restarts < _MOST_HUNG

    def revive(self) -> None:
        self._workers.revive()

    def send(self, event: Event) -> None:
        if self._closed:
            return
        now_ns = time.monotonic_ns()
        if self._log:
            self._log.write(event, now_ns)
        for action in self.scheduler.handle(event, now_ns):
            self._carry_out(action)

    def set_model(self, spec: ModelSpec, runner: BatchRunner) -> None:
        self.models[spec.id] = spec
        self._runners[spec.id] = runner
        self.send(events.SetModel(spec))

    def serve_model(self, spec: ModelSpec, runner: RequestRunner) -> None:
        """Like `set_model`, for a model that takes only plain requests."""
        wanted = max(sum(group.count for group in spec.instances), len(self.partitions))
        if wanted > len(self._spares):
            names = (f"spare{index}" for index in range(wanted))
            self._spares = {name: Partition(name, is_spare=True) for name in names}
            self.send(events.SetPartitions((*self.partitions, *self._spares.values())))
        self.models[spec.id] = spec
        self._request_runners[spec.id] = runner
        self.send(events.SetModel(spec))

    def remove_model(self, model: str) -> None:
        self.send(events.RemoveModel(model))
        self.models.pop(model, None)
        self._runners.pop(model, None)
        self._request_runners.pop(model, None)

    def leave_cores_free(self, count: int) -> None:
        """Keep training off this many cores, for the teacher, but never off all of them."""
        training = max(len(self.partitions) - count, 1)
        limits = replace(self._limits, training_partitions=training, teacher_waits=count > 0)
        if limits != self._limits:
            self._limits = limits
            self.send(events.SetLimits(limits))

    def set_resources(self, counts: Mapping[str, int]) -> None:
        """How many there are of the rate limiter's named resources."""
        self._limits = replace(self._limits, resources=dict(counts))
        self.send(events.SetLimits(self._limits))

    def slack_cores(self) -> float:
        """The cores' worth of time that training can expect."""
        slack = self.scheduler.slack_share() * len(self.partitions)
        return min(slack, self._limits.training_partitions or slack)

    def slack_for(self, weight: float) -> float:
        """The cores that one more job of this weight would get."""
        weights = weight + sum(job.weight for job in self._jobs.values())
        return min(self.slack_cores() * weight / weights, 1.0)

    def submit(
        self,
        stream: str,
        work: ScheduledFrame,
        deadline_ns: int | None,
        done: Callable[[bool], None],
        extras: tuple[str, ...] = (),
    ) -> None:
        """`done` is called once, and told whether the frame went through its whole graph."""
        number = next(self._numbers)
        self._frames[stream, number] = (work, done)
        arrived_ns = work.frame.arrived_ns
        self.send(events.FrameArrived(stream, number, arrived_ns, deadline_ns, extras=extras))

    async def request(self, work: RequestWork, terms: RequestTerms) -> None:
        """Returns when `work` has its result, its error, or a reason why it was dropped.

        Cancelling withdraws it, unless it is already running.
        """
        if self._closed:
            work.dropped = "removed"
            return
        number = next(self._numbers)
        done = self._loop.create_future()
        self._requests[number] = (work, done)
        work.queued_ns = time.monotonic_ns()
        arrival = events.RequestArrived(
            number,
            work.model,
            work.items,
            terms.priority,
            terms.deadline_ns,
            work.variant,
            work.shape,
            work.scale,
            terms.start_by_ns,
            terms.lingers,
        )
        self.send(arrival)
        try:
            await done
        except asyncio.CancelledError:
            self.send(events.RequestWithdrawn(number))
            raise

    async def in_slack(self, steps: Steps[T], weight: float, account: CpuAccount) -> T:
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
        self._workers.close()
        for number in list(self._requests):
            self._end_request(RequestEnded(number, "dropped", "removed"))

    def _carry_out(self, action: Action) -> None:
        match action:
            case RunBatch():
                self._start_batch(action)
            case RequestEnded():
                self._end_request(action)
            case RunStep():
                self._start_step(action, self._jobs[action.job])
            case RunUpdate():
                self.updates.grant(action)
            case FrameEnded():
                # Not called here: it may send events, and the actions in hand must come first.
                _, done = self._frames.pop((action.stream, action.frame))
                self._loop.call_soon(done, action.status != "dropped")
            case WakeAt():
                if self._timer:
                    self._timer.cancel()
                delay_s = (action.time_ns - time.monotonic_ns()) / 1e9
                self._timer = self._loop.call_later(delay_s, self.send, events.Tick())

    def _start_batch(self, batch: RunBatch) -> None:
        works: Sequence[ScheduledFrame | RequestWork]
        if batch.requests[0].stream is None:
            works = plain = [self._requests[each.number][0] for each in batch.requests]
            runner = self._request_runners.get(batch.model)
            runner = runner or partial(run_as_frames, batch.variant, self._runners[batch.model])
            run = partial(run_requests, batch, runner, plain)
        else:
            works = whole = [self._frames[r.stream or "", r.number][0] for r in batch.requests]
            frames = [
                (work.piece(r.stage, r.first, r.items), r.stage)
                for work, r in zip(whole, batch.requests, strict=True)
            ]
            run = partial(run_frames, batch, self._runners[batch.model], frames)
        ran = partial(self._ran, batch, works)

        def hung() -> None:
            for work in works:
                if isinstance(work, RequestWork):
                    work.error = TimeoutError("the model has hung")
                else:
                    work.abandon()
            ran(failed(len(works)))

        self._workers.start(batch.partition, run, ran, hung, gives_way=batch.gives_way)

    def _ran(
        self, batch: RunBatch, works: Sequence[ScheduledFrame | RequestWork], ran: BatchResult
    ) -> None:
        cpu_ns = ran.cpu_ns if batch.partition in self._spares else None
        self.send(events.BatchFinished(batch.partition, ran.outcomes, ran.is_typical, cpu_ns))
        if batch.requests[0].stream is None:
            self.requests_account.cpu_s += ran.cpu_ns / 1e9
        if self.observer:
            self.observer.batch(batch, works, ran.start_ns, ran.end_ns)

    def _start_step(self, step: RunStep, job: _Job) -> None:
        start_ns = time.monotonic_ns()

        def stepped(finish: Callable[[], None] | None) -> None:
            end_ns = time.monotonic_ns()
            if finish is not None:
                self._end_job(step.job)
                if not job.result.done():
                    finish()
            self.send(events.StepFinished(step.partition))
            if self.observer:
                self.observer.step(step, start_ns, end_ns)

        hung = partial(job.result.set_exception, TimeoutError("a training step has hung"))
        self._workers.start(step.partition, job.step, stepped, partial(stepped, hung))

    def _end_request(self, ended: RequestEnded) -> None:
        work, done = self._requests.pop(ended.request)
        work.dropped = ended.reason
        if not done.done():
            done.set_result(None)

    def _end_job(self, name: str) -> None:
        if self._jobs.pop(name, None):
            self.send(events.RemoveJob(name))
