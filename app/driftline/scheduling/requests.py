"""Plain requests: how many may wait, and how their batches form, after Triton's dynamic batcher."""

import math

from driftline.scheduling.limiter import Permit
from driftline.scheduling.models import Ladder, ModelState
from driftline.scheduling.policy import Wait
from driftline.scheduling.state import SiteState
from driftline.scheduling.streams import Task
from driftline.scheduling.training import Reserve
from driftline.scheduling.work import TaskBatch
from driftline.scheduling.workers import Worker

_ALWAYS_QUEUED = 32
"""So many may wait however slow the model is: a few patient clients are no flood."""
_LEAST_SHARE = 0.1
_WAKING_NS = 2_000_000
"""Timers are late, so a batch that waits for company sets out this much before it must."""


def is_full(state: SiteState, model: ModelState, load: float) -> bool:
    """Whether one more request would overfill the queue, taking the others to be like it."""
    spec = model.spec
    waiting = model.requests_waiting
    if waiting >= spec.max_queue:
        return True
    if spec.max_backlog_ns is None or waiting < _ALWAYS_QUEUED:
        return False
    instances = sum(group.count for group in spec.instances) or math.inf
    cores = min(max(state.slack_share(), _LEAST_SHARE) * state.slack.capacity, instances)
    each_ns = min((cost.typical_ns(load) for cost in model.costs.values()), default=0)
    return waiting * each_ns > cores * spec.max_backlog_ns


def form_batch(
    state: SiteState, worker: Worker, head: Task, ladder: Ladder, permit: Permit, slack_ns: float
) -> TaskBatch | Wait | None:
    """The largest batch of a preferred size, or all there is once it is full or has waited enough.

    None if not even `head` fits the slack.
    """
    spec = ladder.spec
    cost = ladder.preferred.cost
    share = worker.partition.share
    scale = head.frame.scale or 1.0
    if head.frame.scale is None and state.has_cameras and not worker.partition.is_spare:
        return None  # Nothing says how long it will take, so it must be able to give way.
    if cost.worst_ns(head.items * scale) > slack_ns:
        return None

    room_ns = math.inf if worker.partition.is_spare else min(slack_ns, state.window_ns)
    tasks = [head]
    items = head.items
    due_ns = _due_ns(head)
    preferred = int(items in spec.preferred_batches)
    is_cut = False
    if items < spec.max_batch:
        for task in state.queues.companions(head, lambda task: _is_alike(task, ladder)):
            worst_ns = cost.worst_ns((items + task.items) * scale, share)
            allowed_ns = min(room_ns, min(due_ns, _due_ns(task)) - state.now_ns)
            if is_cut := items + task.items > spec.max_batch or worst_ns > allowed_ns:
                break
            tasks.append(task)
            items = items + task.items
            due_ns = min(due_ns, _due_ns(task))
            if items in spec.preferred_batches:
                preferred = len(tasks)

    if preferred:
        del tasks[preferred:]
        items = sum(task.items for task in tasks)
    elif spec.max_delay_ns and not is_cut:
        wanted = max(spec.preferred_batches, default=spec.max_batch)
        latest_ns = due_ns - cost.worst_ns(wanted * scale, share)
        start_ns = min(
            min(task.queued_ns for task in tasks) + spec.max_delay_ns,
            min(latest_ns, *(task.frame.start_by_ns or math.inf for task in tasks)) - _WAKING_NS,
        )
        if items < wanted and start_ns > state.now_ns:
            return Wait(int(start_ns))
    return TaskBatch(ladder.model, ladder.preferred, tasks, items * scale, permit)


def suits_spare(state: SiteState, task: Task, ladder: Ladder) -> bool:
    """A spare runs what was too long for an idle partition, and a busy model's other instances."""
    if task.frame.stream is not None:
        return False
    if state.unlent_partitions() > 0:
        return True
    return bool(ladder.spec.instances) and any(
        isinstance(worker.work, TaskBatch) and worker.work.model is ladder.model
        for workers in (state.workers, state.spares)
        for worker in workers.values()
    )


class Throttle:
    """Keeps requests out of learning's share while the teacher waits for time.

    The teacher runs at idle priority, so a flood would otherwise stop it altogether.
    """

    def __init__(self) -> None:
        self._allowance = Reserve()

    def spend(self, batch: TaskBatch) -> None:
        self._allowance.spend(batch.rung.cost.typical_ns(batch.items))

    def wait(self, state: SiteState) -> Wait | None:
        limits = state.limits
        share = max(state.slack_share() - limits.learning_share, _LEAST_SHARE)
        rate = share * state.slack.capacity
        if not limits.teacher_waits or not rate:
            self._allowance.refill()
            return None
        balance_ns = self._allowance.balance_ns(rate, state.now_ns)
        return Wait(state.now_ns + math.ceil(-balance_ns / rate)) if balance_ns < 0 else None


def _is_alike(task: Task, ladder: Ladder) -> bool:
    theirs = task.stage.ladder
    return theirs is not None and theirs.preferred.name == ladder.preferred.name


def _due_ns(task: Task) -> float:
    return math.inf if task.due_ns is None else task.due_ns
