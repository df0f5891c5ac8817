"""Which variant serves a frame: the most accurate one that the moment can afford."""

from driftline.scheduling.board import Board
from driftline.scheduling.models import Ladder, Rung
from driftline.scheduling.work import Batch, Task
from driftline.scheduling.workers import Worker


class VariantChooser:
    def __init__(self, *, adapts: bool) -> None:
        self._adapts = adapts
        self._epoch = 0

    def last_resort(self, ladder: Ladder) -> Rung:
        return ladder.rungs[0] if self._adapts else ladder.preferred

    def forgive(self) -> None:
        """With nothing waiting, past overruns delay no one, so their debts lapse."""
        self._epoch += 1

    def account(self, batch: Batch, overrun_ns: int) -> None:
        model = batch.model
        if model.debt_epoch != self._epoch:
            model.debt_ns, model.debt_epoch = 0, self._epoch
        if ladder := batch.tasks[0].stage.ladder:
            saved_ns = ladder.preferred.cost.typical_ns(batch.items)
            saved_ns -= batch.rung.cost.typical_ns(batch.items)
            model.debt_ns = max(0, model.debt_ns + overrun_ns - saved_ns)

    def choose(
        self, board: Board, worker: Worker, task: Task, ladder: Ladder
    ) -> tuple[Rung, float]:
        """The variant, and the time that its batch may take on for other tasks."""
        if not self._adapts or len(ladder.rungs) == 1:
            return ladder.preferred, float("inf")
        rung = ladder.preferred
        in_debt = ladder.model.debt_epoch == self._epoch and ladder.model.debt_ns > 0
        if in_debt or (board.jobs and board.slack_share() < board.limits.learning_share):
            rung = ladder.floor
        if board.outlook.expected_slack_ns(board.now_ns) < 0:
            rung = ladder.rungs[0]
        assert task.due_ns is not None
        index = ladder.rungs.index(rung)
        left_ns = task.due_ns - board.now_ns
        share = worker.partition.share
        while index and ladder.rungs[index].cost.worst_ns(task.items, share) > left_ns:
            index -= 1
        return ladder.rungs[index], float("inf")
