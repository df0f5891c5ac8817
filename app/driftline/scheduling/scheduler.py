"""The scheduler: an event and the time go in, and actions come out."""

from collections import defaultdict
from copy import deepcopy
from functools import partial

from driftline.scheduling.actions import Action, Request, RunBatch, RunStep, RunUpdate, WakeAt
from driftline.scheduling.adaptive import AdaptivePolicy
from driftline.scheduling.configure import configure
from driftline.scheduling.events import (
    BatchFinished,
    Event,
    FrameArrived,
    RequestArrived,
    RequestWithdrawn,
    StepFinished,
    Tick,
)
from driftline.scheduling.flow import FrameFlow
from driftline.scheduling.policy import Drop, Policy, Wait
from driftline.scheduling.pools import Pools
from driftline.scheduling.shares import StageLoad, share_needed
from driftline.scheduling.specs import CORES, StreamSpec
from driftline.scheduling.state import SiteState
from driftline.scheduling.streams import Task
from driftline.scheduling.training import TrainingJob
from driftline.scheduling.work import TaskBatch, Update
from driftline.scheduling.workers import Usage, Work, Worker


class ProtocolError(Exception):
    """The driver reported the end of work that it was not given. Nothing has changed."""


class Scheduler:
    """Decides what runs when. It reads no clock, so the same inputs give the same actions.

    Call it from one thread at a time. Send `SetPartitions`, `SetModel` and `SetStream` first, then
    frames. Work is timed from the call that starts it to the call that reports its end.
    """

    def __init__(self, policy: Policy | None = None) -> None:
        """Each pool has a copy of the policy."""
        self._policies = defaultdict[str, Policy](partial(deepcopy, policy or AdaptivePolicy()))
        self._pools = Pools()
        self._actions: list[Action] = []
        self._flow = FrameFlow(self._pools, self._actions)
        self._wake_ns: int | None = None

    def handle(self, event: Event, now_ns: int) -> list[Action]:
        """A time earlier than the last one counts as the last one."""
        states = self._pools.values()
        for state in states:
            state.now_ns = max(now_ns, state.now_ns)
        match event:
            case BatchFinished():
                self._finish_batch(event)
            case FrameArrived():
                self._flow.admit_frame(event)
            case StepFinished():
                self._finish_step(event)
            case RequestArrived():
                self._flow.admit_request(event)
            case RequestWithdrawn():
                self._flow.withdraw(event.request)
            case Tick():
                self._wake_ns = None
            case _:
                configure(self._pools, self._flow, event)
        self._flow.expire()
        wakes_ns = []
        for state in states:
            state.refresh()
            for worker in state.workers.values():
                if worker.work is None:
                    wakes_ns.append(self._occupy(state, worker))
            for spare in state.spares.values():
                if spare.work is None:
                    wakes_ns.append(self._occupy(state, spare))
                    if spare.work is None:
                        break
        wakes_ns.append(self._flow.next_expiry_ns())
        self._ask_to_wake(wakes_ns)
        actions = self._actions.copy()
        self._actions.clear()
        return actions

    def slack_share(self, pool: str = CORES) -> float:
        """The part of a pool's time, from 0 to 1, that live streams should leave unused."""
        return self._pools[pool].slack_share()

    @property
    def is_overloaded(self) -> bool:
        """Whether the cores are losing frames for lack of time."""
        return self._pools.cores.is_overloaded

    def usage(self, now_ns: int) -> dict[str, Usage]:
        """Where each partition's time has gone."""
        return {
            name: worker.usage(max(now_ns, state.now_ns))
            for state in self._pools.values()
            for name, worker in state.workers.items()
        }

    def stream(self, name: str) -> StreamSpec | None:
        stream = self._pools.streams.get(name)
        return stream.spec if stream else None

    def loads(self, pool: str) -> list[StageLoad]:
        return self._pools[pool].loads()

    def need(self, pool: str) -> float:
        """The share of a GPU that a pool's cameras need for their SLOs, and to learn."""
        return share_needed(self.loads(pool), self._pools[pool].limits.learning_share)

    def frame_rate(self, pool: str) -> float:
        return sum(1e9 / stream.spec.period_ns for stream in self._pools[pool].streams.values())

    def is_unused(self, pool: str) -> bool:
        state = self._pools[pool]
        is_idle = all(worker.work is None for worker in state.workers.values())
        return is_idle and state.queues.is_empty and not state.streams and not state.jobs

    def _occupy(self, state: SiteState, worker: Worker) -> int | None:
        """Find work for an idle partition. Returns a time if the policy would rather wait."""
        policy = self._policies[state.pool]
        while isinstance(choice := policy.choose(state, worker), Drop):
            self._flow.drop(choice.task.frame, choice.reason)
        if isinstance(choice, Wait):
            return choice.until_ns
        if choice is not None:
            self._start(state, worker, choice)
        return None

    def _start(self, state: SiteState, worker: Worker, work: Work) -> None:
        name = worker.partition.id
        share = worker.partition.share
        if isinstance(work, TaskBatch):
            state.limiter.take(work.permit, in_turn=not work.tasks[0].is_urgent)
            for task in work.tasks:
                self._flow.start(task)
            worst_ns = work.rung.cost.worst_ns(work.items, share)
            requests = tuple(map(_request, work.tasks))
            gives_way = worker.partition.is_spare and state.has_cameras
            model = work.model.spec.id
            variant = work.rung.name
            self._actions.append(RunBatch(name, model, variant, requests, gives_way))
        elif isinstance(work, TrainingJob):
            state.jobs.start(work)
            worst_ns = work.cost.worst_ns(1, share)
            self._actions.append(RunStep(name, work.spec.id))
        else:
            del state.updates[work.stream, work.stage]
            if work.waiter:
                self._flow.dequeue(work.waiter)
            worst_ns = int(work.cost_ns / share)
            self._actions.append(RunUpdate(name, work.stream, work.stage))
        worker.start(work, worst_ns, state.now_ns)

    def _finish_batch(self, event: BatchFinished) -> None:
        state = self._pools.holding(event.partition)
        worker = state.workers.get(event.partition) or state.spares.get(event.partition)
        if worker is None or not isinstance(batch := worker.work, TaskBatch):
            raise ProtocolError(f"partition {event.partition} is running no batch")
        if len(event.outcomes) != len(batch.tasks):
            raise ProtocolError(f"{len(event.outcomes)} outcomes for {len(batch.tasks)} requests")
        elapsed_ns = self._free(state, worker, batch)
        share = worker.partition.share
        state.limiter.release(batch.permit)
        if event.outcomes[0].declined and (ladder := batch.tasks[0].stage.ladder):
            batch.rung = ladder.preferred
        is_telling = event.representative and batch.tasks[0].frame.scale is not None
        if is_telling and not any(outcome.failed for outcome in event.outcomes):
            batch.rung.cost.observe(event.cpu_ns or elapsed_ns, batch.items, share, state.now_ns)
        is_rationed = state.is_rationed
        for task, outcome in zip(batch.tasks, event.outcomes, strict=True):
            if is_rationed and (stream := task.frame.stream):
                stream.charge(
                    elapsed_ns * share * batch.billed_part(task), state.grant(stream), state.now_ns
                )
            self._flow.finish(task, outcome)

    def _finish_step(self, event: StepFinished) -> None:
        state = self._pools.holding(event.partition)
        worker = state.workers.get(event.partition)
        if worker is None or not isinstance(work := worker.work, TrainingJob | Update):
            raise ProtocolError(f"partition {event.partition} is running no step")
        elapsed_ns = self._free(state, worker, work)
        if isinstance(work, TrainingJob):
            state.jobs.finish(work, elapsed_ns)
            if event.representative:
                work.cost.observe(elapsed_ns, 1, worker.partition.share, state.now_ns)
        elif work.waiter and not work.waiter.frame.dropped:
            self._flow.enqueue(work.waiter)

    def _free(self, state: SiteState, worker: Worker, work: Work) -> int:
        overrun_ns = max(0, state.now_ns - worker.free_ns)
        elapsed_ns = worker.finish(state.now_ns)
        if worker.retired:
            del (state.spares if worker.partition.is_spare else state.workers)[worker.partition.id]
        self._policies[state.pool].finished(state, work, elapsed_ns, overrun_ns)
        return elapsed_ns

    def _ask_to_wake(self, times_ns: list[int | None]) -> None:
        pending_ns = self._wake_ns
        for time_ns in times_ns:
            if time_ns is not None and (self._wake_ns is None or time_ns < self._wake_ns):
                self._wake_ns = time_ns
        if self._wake_ns is not None and self._wake_ns != pending_ns:
            self._actions.append(WakeAt(self._wake_ns))


def _request(task: Task) -> Request:
    stream = task.frame.stream
    name = None if stream is None else stream.spec.id
    return Request(
        name, task.frame.number, task.stage.spec.name, task.items, task.first, task.queued_ns
    )
