"""Fills a batch from what is already waiting. No partition idles in the hope of more."""

import math

from driftline.scheduling.board import Board
from driftline.scheduling.limiter import Lease
from driftline.scheduling.models import Ladder, Rung
from driftline.scheduling.work import Batch, Task
from driftline.scheduling.workers import Worker


def gather(
    board: Board, worker: Worker, head: Task, ladder: Ladder, rung: Rung, lease: Lease
) -> Batch:
    """Add tasks to `head` while the batch fits the window, the slack and each member's deadline.

    The limit on items thus follows the live cost estimate and the partition's share.
    """
    tasks = [head]
    items = head.items
    share = worker.partition.share

    def suits(task: Task) -> bool:
        return items + task.items <= ladder.spec.max_batch and _accepts(board, task, ladder, rung)

    if items < ladder.spec.max_batch:
        longest_ns = min(board.window_ns, _left_ns(head, board.now_ns))
        allowance_ns = None
        for task in board.queues.companions(head, suits):
            longest_ns = min(longest_ns, _left_ns(task, board.now_ns))
            if rung.cost.worst_ns(items + task.items, share) > longest_ns:
                break
            if allowance_ns is None:
                allowance_ns = _allowance_ns(board, head, ladder, rung)
            if rung.cost.worst_ns(items + task.items) > allowance_ns:
                break
            tasks.append(task)
            items += task.items
    return Batch(ladder.model, rung, tasks, items, lease)


def feeder(board: Board, worker: Worker, head: Task, ladder: Ladder) -> Task | None:
    """An earlier stage of another frame to run first, so that its output can join `head`'s batch.

    This holds DeepRT's window open with useful work, where the original would idle.
    """
    cost = ladder.preferred.cost
    share = worker.partition.share
    if ladder.spec.max_batch == 1 or not cost.curve.fixed_ns:
        return None
    task = board.queues.first_feeding(ladder.spec.id)
    if task is None or (theirs := task.stage.ladder) is None:
        return None
    items = board.queues.category_items(head) + head.stage.mean_items
    if items > ladder.spec.max_batch or ladder.floor.cost.worst_ns(items, share) > board.window_ns:
        return None
    delay_ns = theirs.preferred.cost.worst_ns(task.items)
    needed_ns = delay_ns / share + cost.worst_ns(items, share) + board.window_ns / 4
    if needed_ns > _left_ns(head, board.now_ns):
        return None
    outlook = board.outlook
    if outlook.is_guaranteed and outlook.safe_slack_ns(board.now_ns, delay_ns) < delay_ns:
        return None
    return task


def _allowance_ns(board: Board, head: Task, ladder: Ladder, rung: Rung) -> float:
    """Companions run ahead of their turn, so they may hold up frames with earlier deadlines.

    In overload that is a price worth paying, since batching is one of the ways out of it.
    """
    if head.is_urgent and not board.outlook.is_guaranteed:
        return math.inf
    counted_ns = ladder.floor.cost.worst_ns(head.items) if head.is_urgent else 0
    full_ns = rung.cost.worst_ns(ladder.spec.max_batch)
    return counted_ns + board.outlook.safe_slack_ns(board.now_ns, full_ns - counted_ns)


def _accepts(board: Board, task: Task, ladder: Ladder, rung: Rung) -> bool:
    """Whether a task can be served by the variant that was chosen from another's ladder."""
    theirs = task.stage.ladder
    stream = task.frame.stream
    if theirs is None or (stream and (stream.spec.id, task.stage.spec.name) in board.updates):
        return False
    if rung is ladder.preferred:
        return theirs.preferred.name == rung.name
    # The other stepped down for lack of time. This one may too, and below its floor if that did.
    lowest = theirs.floor.accuracy if rung.accuracy >= ladder.floor.accuracy else -math.inf
    return any(each.name == rung.name and each.accuracy >= lowest for each in theirs.rungs)


def _left_ns(task: Task, now_ns: int) -> float:
    return math.inf if task.due_ns is None else task.due_ns - now_ns
