"""Which variant serves a frame: the most accurate one that the moment can afford."""

from driftline.scheduling.board import Board
from driftline.scheduling.models import Ladder, Rung
from driftline.scheduling.work import Batch, Task
from driftline.scheduling.workers import Worker

_OWN_MARGIN = 1.5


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
        """An overrun is a debt on its model, which time saved on cheaper variants repays."""
        model = batch.model
        if model.debt_epoch != self._epoch:
            model.debt_ns, model.debt_epoch = 0, self._epoch
        if (overrun_ns or model.debt_ns) and (ladder := batch.tasks[0].stage.ladder):
            saved_ns = ladder.preferred.cost.typical_ns(batch.items)
            saved_ns -= batch.rung.cost.typical_ns(batch.items)
            model.debt_ns = max(0, model.debt_ns + overrun_ns - saved_ns)

    def choose(
        self, board: Board, worker: Worker, task: Task, ladder: Ladder, *, learning_waits: bool
    ) -> Rung:
        """Start from the preferred variant, and step down for each reason that there is."""
        rungs, index = ladder.rungs, ladder.rungs.index(ladder.preferred)
        if not self._adapts or not index:
            return ladder.preferred
        assert task.due_ns is not None and task.frame.stream is not None
        floor = rungs.index(ladder.floor)

        is_overdrawn = board.overdraft_ns(task.frame.stream) > 0
        if is_overdrawn and board.queues.urgent_count > 1:
            return rungs[0]
        if learning_waits or self._is_in_debt(ladder, task):
            index = floor

        costs_ns = [rung.cost.typical_ns(task.items) for rung in rungs]
        cut = board.outlook.cut_needed(board.now_ns)
        dearest_ns = costs_ns[rungs.index(ladder.preferred)]
        while index and costs_ns[index] > dearest_ns - cut * (dearest_ns - costs_ns[0]):
            index -= 1

        left_ns, share = task.due_ns - board.now_ns, worker.partition.share
        while index:
            worst_ns = rungs[index].cost.worst_ns(task.items, share)
            if worst_ns <= left_ns and (
                index <= floor or worst_ns <= _OWN_MARGIN * board.window_ns
            ):
                break
            index -= 1
        return rungs[index]

    def _is_in_debt(self, ladder: Ladder, task: Task) -> bool:
        """A debt too small for one step down to repay is carried until it has grown."""
        if ladder.model.debt_epoch != self._epoch or not ladder.model.debt_ns:
            return False
        saving_ns = ladder.preferred.cost.typical_ns(task.items)
        return ladder.model.debt_ns >= saving_ns - ladder.floor.cost.typical_ns(task.items)
