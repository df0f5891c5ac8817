"""Fills a batch from what is already waiting. No partition idles in the hope of more."""

import math

from driftline.scheduling.board import Board
from driftline.scheduling.limiter import Lease
from driftline.scheduling.models import Ladder, Rung
from driftline.scheduling.work import Batch, Task
from driftline.scheduling.workers import Worker


def gather(
    board: Board,
    worker: Worker,
    head: Task,
    ladder: Ladder,
    rung: Rung,
    lease: Lease,
    spare_ns: float,
) -> Batch:
    """Add tasks to `head` while the batch fits the window and every member's deadline.

    The companions may add at most `spare_ns` of work. The limit on items thus follows the live
    cost estimate and the partition's share.
    """
    tasks, items = [head], head.items
    if items >= ladder.spec.max_batch:
        return Batch(ladder.model, rung, tasks, items, lease)
    share, is_preferred = worker.partition.share, rung is ladder.preferred
    longest_ns = min(board.window_ns, rung.cost.worst_ns(items, share) + spare_ns / share)

    def suits(task: Task) -> bool:
        theirs = task.stage.ladder
        if theirs is None or items + task.items > ladder.spec.max_batch:
            return False
        if board.updates and _awaits_update(board, task):
            return False
        if is_preferred:
            return theirs.preferred.name == rung.name
        # The head stepped down for lack of time. Others follow, but only as far as it went.
        reach = theirs.rungs[: theirs.rungs.index(theirs.preferred) + 1]
        if rung.accuracy >= ladder.floor.accuracy:
            reach = reach[reach.index(theirs.floor) :]
        return any(each.name == rung.name for each in reach)

    longest_ns = min(longest_ns, _left_ns(head, board.now_ns))
    for task in board.queues.companions(head, suits):
        longest_ns = min(longest_ns, _left_ns(task, board.now_ns))
        if rung.cost.worst_ns(items + task.items, share) > longest_ns:
            break
        tasks.append(task)
        items += task.items
    return Batch(ladder.model, rung, tasks, items, lease)


def _left_ns(task: Task, now_ns: int) -> float:
    return math.inf if task.due_ns is None else task.due_ns - now_ns


def _awaits_update(board: Board, task: Task) -> bool:
    stream = task.frame.stream
    return stream is not None and (stream.spec.id, task.stage.spec.name) in board.updates
