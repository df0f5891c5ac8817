"""Fills a batch from what is already waiting. No partition idles in the hope of more."""

import math

from driftline.scheduling.limiter import Permit
from driftline.scheduling.models import Ladder, Rung
from driftline.scheduling.state import SiteState
from driftline.scheduling.streams import Task
from driftline.scheduling.work import TaskBatch
from driftline.scheduling.workers import Worker


def gather(
    state: SiteState, worker: Worker, head: Task, ladder: Ladder, rung: Rung, permit: Permit
) -> TaskBatch:
    """Add tasks to `head` while the batch fits the window, the slack and each member's deadline.

    The limit on items thus follows the live cost estimate and the partition's share.
    """
    tasks = [head]
    items = head.items
    share = worker.partition.share

    def suits(task: Task) -> bool:
        return items + task.items <= ladder.spec.max_batch and _accepts(state, task, ladder, rung)

    if items < ladder.spec.max_batch:
        longest_ns = min(state.window_ns, _left_ns(head, state.now_ns))
        allowance_ns = None
        for task in state.queues.companions(head, suits):
            longest_ns = min(longest_ns, _left_ns(task, state.now_ns))
            if rung.cost.worst_ns(items + task.items, share) > longest_ns:
                break
            if allowance_ns is None:
                allowance_ns = _allowance_ns(state, head, ladder, rung)
            if rung.cost.worst_ns(items + task.items) > allowance_ns:
                break
            tasks.append(task)
            items += task.items
    return TaskBatch(ladder.model, rung, tasks, items, permit)


def feeder(state: SiteState, worker: Worker, head: Task, ladder: Ladder) -> Task | None:
    """An earlier stage of another frame to run first, so that its output can join `head`'s batch.

    This holds DeepRT's window open with useful work, where the original would idle.
    """
    cost = ladder.preferred.cost
    share = worker.partition.share
    if ladder.spec.max_batch == 1 or not cost.curve.fixed_ns:
        return None
    task = state.queues.first_feeding(ladder.spec.id)
    if task is None or (theirs := task.stage.ladder) is None:
        return None
    items = state.queues.category_items(head) + head.stage.mean_items
    if items > ladder.spec.max_batch or ladder.floor.cost.worst_ns(items, share) > state.window_ns:
        return None
    delay_ns = theirs.preferred.cost.worst_ns(task.items)
    needed_ns = delay_ns / share + cost.worst_ns(items, share) + state.window_ns / 4
    if needed_ns > _left_ns(head, state.now_ns):
        return None
    slack = state.slack
    if slack.is_guaranteed and slack.safe_slack_ns(state.now_ns, delay_ns) < delay_ns:
        return None
    return task


def is_window_open(state: SiteState) -> bool:
    """Whether, on a GPU, the most urgent batch is short of its planned size and may wait for it."""
    if not state.is_on_gpu:
        return False
    head = next(state.queues.urgent())
    if (ladder := head.stage.ladder) is None or head.stage.spec.upstream is not None:
        return False
    is_short = state.queues.category_items(head) < ladder.model.batch_items
    return is_short and state.now_ns - head.queued_ns < state.window_ns / 2


def _allowance_ns(state: SiteState, head: Task, ladder: Ladder, rung: Rung) -> float:
    """Companions run ahead of their turn, so they may hold up frames with earlier deadlines.

    In overload that is a price worth paying, since batching is one of the ways out of it. On a GPU
    the slack has counted on it.
    """
    if head.is_urgent and (state.is_on_gpu or not state.slack.is_guaranteed):
        return math.inf
    counted_ns = ladder.floor.cost.worst_ns(head.items) if head.is_urgent else 0
    full_ns = rung.cost.worst_ns(ladder.spec.max_batch)
    return counted_ns + state.slack.safe_slack_ns(state.now_ns, full_ns - counted_ns)


def _accepts(state: SiteState, task: Task, ladder: Ladder, rung: Rung) -> bool:
    """Whether a task can be served by the variant that was chosen from another's ladder."""
    theirs = task.stage.ladder
    stream = task.frame.stream
    if theirs is None or (stream and (stream.spec.id, task.stage.spec.name) in state.updates):
        return False
    if rung is ladder.preferred:
        return theirs.preferred.name == rung.name
    # The other stepped down for lack of time. This one may too, and below its floor if that did.
    lowest = theirs.floor.accuracy if rung.accuracy >= ladder.floor.accuracy else -math.inf
    return any(each.name == rung.name and each.accuracy >= lowest for each in theirs.rungs)


def _left_ns(task: Task, now_ns: int) -> float:
    return math.inf if task.due_ns is None else task.due_ns - now_ns
