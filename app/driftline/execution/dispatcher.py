"""Gives the scheduler the engine's work, and hands what it decides to the workers."""

import asyncio
import itertools
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from driftline.concurrency.cpu import CpuAccount
from driftline.concurrency.tasks import in_thread
from driftline.execution.batch_runs import (
    BatchResult,
    BatchRunner,
    ScheduledFrame,
    failed,
    run_as_frames,
    run_frames,
    run_requests,
)
from driftline.execution.clocked_scheduler import ClockedScheduler
from driftline.execution.gpu_memory import prefetching
from driftline.execution.gpu_partitions import GpuPartitions, device_of_pool
from driftline.execution.lock_waits import LockWaits
from driftline.execution.observer import Observer
from driftline.execution.request_work import RequestRunner, RequestTerms, RequestWork
from driftline.execution.slack_job import SlackJob
from driftline.execution.updates import Updates
from driftline.execution.workers import Workers
from driftline.scheduling import events
from driftline.scheduling.actions import (
    Action,
    FrameEnded,
    RequestEnded,
    RunBatch,
    RunStep,
    RunUpdate,
)
from driftline.scheduling.events import Event
from driftline.scheduling.scheduler import Scheduler
from driftline.scheduling.specs import CORES, JobSpec, Limits, ModelSpec, Partition, StreamSpec
from driftline.scheduling.workers import Usage

if TYPE_CHECKING:  # It brings pydantic and the database, which a bare GPU machine may lack.
    from driftline.execution.scheduler_log import SchedulerLog

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, T]
"""Work that yields wherever it may be put aside for a frame. It returns its result."""

_STEP_NS = 40_000_000
_MOST_HUNG = 3


class Dispatcher:
    """Call it on the event loop, where it calls back.

    Workers tell the scheduler of their work's end themselves, so the scheduler has a lock.
    """

    def __init__(
        self, cores: int, learning_share: float, log: "SchedulerLog | None" = None
    ) -> None:
        self.scheduler = Scheduler()
        self.learning_share = learning_share
        self.partitions = tuple(Partition(f"cpu{index}") for index in range(cores))
        """The CPU's."""
        self.gpus = GpuPartitions(self.scheduler, self._set_partitions)
        self.models: dict[str, ModelSpec] = {}
        self.observer: Observer | None = None
        self.gives_way = False
        """Whether every batch runs at a low priority, for the sake of other processes' cameras."""
        self.requests_account = CpuAccount()
        """What plain requests have taken. It comes out of the slack, so it is no overhead."""
        self.lock_waits = LockWaits()
        self._loop = asyncio.get_running_loop()
        self._clocked = ClockedScheduler(self.scheduler, self._carry_out, log)
        self._lock = self._clocked.lock
        self._on_loop = self._clocked.on_loop
        names = [partition.id for partition in self.partitions]
        self._workers = Workers(names, self._lock, self._on_loop.post)
        self.updates = Updates(self.send)
        self._spares: dict[str, Partition] = {}
        self._runners: dict[str, BatchRunner] = {}
        self._request_runners: dict[str, RequestRunner] = {}
        self._requests: dict[int, tuple[RequestWork, asyncio.Future[None]]] = {}
        self._frames: dict[tuple[str, int], tuple[ScheduledFrame, Callable[[bool], None]]] = {}
        self._jobs: dict[str, SlackJob] = {}
        self._numbers = itertools.count()
        self._limits = Limits(learning_share=learning_share)
        self._set_partitions()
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
        self._clocked.send(event)

    def usage(self, now_ns: int) -> dict[str, Usage]:
        with self._lock:
            return self.scheduler.usage(now_ns)

    def set_model(self, spec: ModelSpec, runner: BatchRunner) -> None:
        self.models[spec.id] = spec
        self._runners[spec.id] = runner
        self.send(events.SetModel(spec))

    def serve_model(self, spec: ModelSpec, runner: RequestRunner) -> None:
        """Like `set_model`, for a model that takes only plain requests."""
        wanted = max(sum(group.count for group in spec.instances), len(self.partitions))
        if wanted > len(self._spares) and not spec.devices:
            names = (f"spare{index}" for index in range(wanted))
            self._spares = {name: Partition(name, is_spare=True) for name in names}
            self._set_partitions()
        self.models[spec.id] = spec
        self._request_runners[spec.id] = runner
        self.send(events.SetModel(spec))

    def remove_model(self, model: str) -> None:
        self.send(events.RemoveModel(model))
        self.models.pop(model, None)
        self._runners.pop(model, None)
        self._request_runners.pop(model, None)

    def set_stream(self, stream: StreamSpec, pipeline: str) -> None:
        """Each stage whose model has `devices` runs in the pipeline's partition of one of them."""
        stream = self.gpus.placed(stream, pipeline, self.models)
        self.gpus.provide_for(stream)
        self.send(events.SetStream(stream))

    def device_of(self, stream: str) -> str:
        """Where its first stage and its jobs run: `cpu` or `cuda:N`."""
        return device_of_pool(self.pool_of(stream))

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

    def slack_cores(self, stream: str | None = None) -> float:
        """The cores' worth of time that training can expect. A GPU's partition counts as one."""
        if pool := self.pool_of(stream):
            return self.scheduler.slack_share(pool)
        slack = self.scheduler.slack_share() * len(self.partitions)
        return min(slack, self._limits.training_partitions or slack)

    def slack_for(self, weight: float, stream: str | None = None) -> float:
        """The cores that one more job of this weight would get."""
        pool = self.pool_of(stream)
        with self._lock:
            others = sum(job.spec.weight for job in self._jobs.values() if job.spec.pool == pool)
        weights = weight + others
        return min(self.slack_cores(stream) * weight / weights, 1.0)

    def submit(
        self,
        stream: str,
        work: ScheduledFrame,
        deadline_ns: int | None,
        done: Callable[[bool], None],
        extras: tuple[str, ...] = (),
        *,
        is_pressing: bool = False,
    ) -> None:
        """`done` is called once, and told whether the frame went through its whole graph."""
        number = next(self._numbers)
        self._frames[stream, number] = (work, done)
        arrived_ns = work.frame.arrived_ns
        self.send(
            events.FrameArrived(stream, number, arrived_ns, deadline_ns, 1, extras, is_pressing)
        )

    async def request(self, work: RequestWork, terms: RequestTerms) -> None:
        """Returns when `work` has its result, its error, or a reason why it was dropped.

        Cancelling withdraws it, unless it is already running.
        """
        if self._clocked.is_closed:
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

    async def in_slack(
        self,
        steps: Steps[T],
        weight: float,
        account: CpuAccount,
        *,
        stream: str | None = None,
        is_labelling: bool = False,
    ) -> T:
        """Take the steps as the scheduler finds time for them. Cancelling drops the rest.

        They all run on the device that `stream` has now, even if it then moves.
        """
        name = f"job{next(self._numbers)}"
        result: asyncio.Future[T] = self._loop.create_future()
        spec = JobSpec(name, weight, _STEP_NS, self.pool_of(stream), is_labelling)
        self._jobs[name] = SlackJob(spec, steps, account, result)
        self.send(events.SetJob(spec))
        try:
            return await result
        finally:
            with self._lock:
                self._end_job(name)
            self._on_loop.post()

    async def drain(self) -> None:
        """Start nothing more, and wait off the event loop for what is in progress."""
        self._clocked.close()
        await in_thread(self._workers.close)

    def close(self) -> None:
        """Waits for the steps and batches in progress, which are short."""
        self._clocked.close()
        self._workers.close()
        for number in list(self._requests):
            self._end_request(RequestEnded(number, "dropped", "removed"))
        self._on_loop.post()

    def pool_of(self, stream: str | None) -> str:
        spec = None if stream is None else self.scheduler.stream(stream)
        return spec.stages[0].pool if spec else CORES

    def _set_partitions(self) -> None:
        every = (*self.partitions, *self._spares.values(), *self.gpus.specs())
        self.send(events.SetPartitions(every))

    def _carry_out(self, action: Action) -> None:
        """Under the lock, on any thread, like all that follows."""
        match action:
            case RunBatch():
                self._start_batch(action)
            case RequestEnded():
                self._end_request(action)
            case RunStep():
                self._start_step(action, self._jobs[action.job])
            case RunUpdate():
                self._on_loop.add(self.updates.grant, action)
            case FrameEnded():
                _, done = self._frames.pop((action.stream, action.frame))
                self._on_loop.add(done, action.status != "dropped")

    def _start_batch(self, batch: RunBatch) -> None:
        works: Sequence[ScheduledFrame | RequestWork]
        on_gpu = self.gpus.current.get(batch.partition)
        if batch.requests[0].stream is None:
            works = plain = [self._requests[each.number][0] for each in batch.requests]
            runner = self._request_runners.get(batch.model)
            runner = runner or partial(run_as_frames, batch.variant, self._runners[batch.model])
            run = partial(run_requests, batch, runner, plain, on_gpu)
        else:
            works = whole = [self._frames[r.stream or "", r.number][0] for r in batch.requests]
            frames = [
                (work.piece(r.stage, r.first, r.items), r.stage)
                for work, r in zip(whole, batch.requests, strict=True)
            ]
            serve = self._runners[batch.model]
            if on_gpu:
                serve = prefetching(serve, batch, self.scheduler, on_gpu.gpu)
            run = partial(run_frames, batch, serve, frames, on_gpu)
            if not on_gpu:
                run = partial(self.lock_waits.time, run)
        ran = partial(self._ran, batch, works)

        def hung() -> None:
            for work in works:
                if isinstance(work, RequestWork):
                    work.error = TimeoutError("the model has hung")
                else:
                    work.abandon()
            ran(failed(len(works)))

        gives_way = batch.gives_way or self.gives_way
        self._workers.start(batch.partition, run, ran, hung, gives_way=gives_way)

    def _ran(
        self, batch: RunBatch, works: Sequence[ScheduledFrame | RequestWork], ran: BatchResult
    ) -> None:
        cpu_ns = ran.cpu_ns if batch.partition in self._spares else None
        if batch.requests[0].stream is None:
            self.requests_account.cpu_s += ran.cpu_ns / 1e9
        if self.observer:
            self._on_loop.add(self.observer.batch, batch, works, ran.start_ns, ran.end_ns)
        self._clocked.handle(
            events.BatchFinished(batch.partition, ran.outcomes, ran.is_typical, cpu_ns)
        )

    def _start_step(self, step: RunStep, job: SlackJob) -> None:
        start_ns = time.monotonic_ns()

        def stepped(finish: Callable[[], None] | None) -> None:
            end_ns = time.monotonic_ns()
            if finish is not None:
                self._end_job(step.job)
                self._on_loop.add(_unless_done, job.result, finish)
            self._clocked.handle(events.StepFinished(step.partition))
            if self.observer:
                self._on_loop.add(self.observer.step, step, start_ns, end_ns)

        hung = partial(job.result.set_exception, TimeoutError("a training step has hung"))
        run = partial(job.step, self.gpus.current.get(step.partition))
        self._workers.start(step.partition, run, stepped, partial(stepped, hung))

    def _end_request(self, ended: RequestEnded) -> None:
        work, done = self._requests.pop(ended.request)
        work.dropped = ended.reason
        self._on_loop.add(_unless_done, done, partial(done.set_result, None))

    def _end_job(self, name: str) -> None:
        if self._jobs.pop(name, None):
            self._clocked.handle(events.RemoveJob(name))


def _unless_done(future: asyncio.Future[T], finish: Callable[[], None]) -> None:
    """Whoever awaited it may have been cancelled."""
    if not future.done():
        finish()
