"""Which variant serves a frame: the most accurate one that the moment can afford."""

from driftline.scheduling.models import Ladder, Rung
from driftline.scheduling.state import SiteState
from driftline.scheduling.streams import Task
from driftline.scheduling.work import TaskBatch
from driftline.scheduling.workers import Worker


class VariantChooser:
    def __init__(self, *, adapts: bool) -> None:
        self._adapts = adapts
        self._epoch = 0

    def last_resort(self, ladder: Ladder) -> Rung:
        return ladder.rungs[0] if self._adapts else ladder.preferred

    def is_saturated(self, state: SiteState) -> bool:
        """Whether the streams would overfill the machine even on their last resorts."""
        slack = state.slack
        return (slack.least_load if self._adapts else slack.load) > slack.capacity

    def forgive(self) -> None:
        """With nothing waiting, past overruns delay no one, so their debts lapse."""
        self._epoch += 1

    def account(self, batch: TaskBatch, overrun_ns: int) -> None:
        """An overrun is a debt on its model, which time saved on cheaper variants repays."""
        model = batch.model
        if model.debt_epoch != self._epoch:
            model.debt_ns = 0
            model.debt_epoch = self._epoch
        if (overrun_ns or model.debt_ns) and (ladder := batch.tasks[0].stage.ladder):
            saved_ns = ladder.preferred.cost.typical_ns(batch.items)
            saved_ns -= batch.rung.cost.typical_ns(batch.items)
            model.debt_ns = max(0, model.debt_ns + overrun_ns - saved_ns)

    def choose(
        self, state: SiteState, worker: Worker, task: Task, ladder: Ladder, *, learning_waits: bool
    ) -> Rung:
        """Start from the preferred variant, and step down for each reason that there is."""
        rungs = ladder.rungs
        if not self._adapts or ladder.preferred is rungs[0]:
            return ladder.preferred
        assert task.due_ns is not None and task.frame.stream is not None
        if state.queues.urgent_count > 1 and state.overdraft_ns(task.frame.stream):
            return rungs[0]

        floor = rungs.index(ladder.floor)
        index = _affordable(state, task, ladder)
        if learning_waits or self._is_in_debt(ladder, task):
            index = min(index, floor)
        left_ns = (task.due_ns - state.now_ns) * worker.partition.share
        while index and rungs[index].cost.worst_ns(task.items) > left_ns:
            index -= 1
        if index < floor:
            ladder.floor.cost.recover(state.now_ns, is_last_resort=True)
        if index <= floor or not state.slack.is_guaranteed:
            return rungs[index]

        # Admission promised only the floor, so anything dearer must come out of the slack.
        floor_ns = ladder.floor.cost.worst_ns(task.items)
        wanted_ns = rungs[index].cost.worst_ns(task.items) - floor_ns
        slack_ns = state.slack.safe_slack_ns(state.now_ns, wanted_ns)
        for rung in rungs[index:floor:-1]:
            if rung.cost.worst_ns(task.items) - floor_ns <= slack_ns:
                return rung
        return ladder.floor

    def _is_in_debt(self, ladder: Ladder, task: Task) -> bool:
        """A debt too small for one step down to repay is carried until it has grown."""
        if ladder.model.debt_epoch != self._epoch or not ladder.model.debt_ns:
            return False
        saving_ns = ladder.preferred.cost.typical_ns(task.items)
        return ladder.model.debt_ns >= saving_ns - ladder.floor.cost.typical_ns(task.items)


def extra_for(
    state: SiteState, worker: Worker, task: Task, ladder: Ladder, *, learning_waits: bool = False
) -> Rung | None:
    """The best of a frame's extras that leaves it and every other frame on time."""
    if task.stage.spec.upstream is not None:
        return None
    for name in task.frame.extras:
        if (cost := ladder.model.costs.get(name)) is None:
            continue
        if task.due_ns is not None:
            is_last_resort = name == task.frame.extras[-1]
            cost.recover(state.now_ns, is_last_resort=is_last_resort)
            # A frame that may be late is better than a visitor who is not looked at.
            takes_ns = (
                cost.typical_ns if is_last_resort and task.frame.is_pressing else cost.worst_ns
            )
            if state.now_ns + takes_ns(1, worker.partition.share) > task.due_ns:
                continue
            wanted_ns = takes_ns() - ladder.floor.cost.worst_ns()
            if not _has_room(state, task, wanted_ns, learning_waits):
                continue
        return Rung(name, ladder.preferred.accuracy, cost)
    return None


def _has_room(state: SiteState, task: Task, wanted_ns: int, learning_waits: bool) -> bool:
    """A dozen cameras' worst cases together leave no room for any extra, on a half idle machine.

    So what is likely decides for one that presses. It does for others once learning has had its
    share, if they leave room for such a one. Not in overload, which they would make last for ever.
    """
    slack = state.slack
    is_pressing = task.frame.is_pressing
    if is_pressing or not (slack.is_guaranteed or learning_waits or state.is_overloaded):
        needed_ns = wanted_ns if is_pressing else 2 * wanted_ns
        if slack.likely_slack_ns(state.now_ns) >= needed_ns:
            return True
    return slack.safe_slack_ns(state.now_ns, wanted_ns) >= wanted_ns


def _affordable(state: SiteState, task: Task, ladder: Ladder) -> int:
    """The highest rung that makes this task's part of the saving that the site needs.

    Rounding down frees time for the next task to round up, so a steady overload is served by two
    neighbouring rungs, which loses less accuracy than swinging between the ends.
    """
    index = ladder.rungs.index(ladder.preferred)
    if cut := state.slack.cut_needed(state.now_ns):
        # Profiled costs, because the live ones date from different moments: a variant last used
        # while the machine was slow would look dearer than the one above it, and never be chosen.
        costs_ns = [rung.cost.curve.typical_ns(task.items) for rung in ladder.rungs]
        allowed_ns = costs_ns[index] - cut * (costs_ns[index] - costs_ns[0])
        while index and costs_ns[index] > allowed_ns:
            index -= 1
    return index
