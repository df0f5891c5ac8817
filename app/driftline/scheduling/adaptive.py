"""Driftline's policy: frames by earliest deadline, and everything else in the slack."""

import math
from dataclasses import replace

from driftline.scheduling.batching import feeder, gather
from driftline.scheduling.board import Board
from driftline.scheduling.limiter import Lease
from driftline.scheduling.models import Ladder
from driftline.scheduling.policy import Choice, Drop, Wait
from driftline.scheduling.requests import Ration, form_batch, suits_spare
from driftline.scheduling.training import Job, Reserve
from driftline.scheduling.variants import VariantChooser
from driftline.scheduling.work import Batch, Task, Update
from driftline.scheduling.workers import Work, Worker

_TURN_NS = 200_000_000
_JOBS_TRIED = 8
_FULL = 0.1
_SHEDDING_MARGIN = 0.1


class AdaptivePolicy:
    """After DeepRT (Yang et al., SEC 2021) and AdaInf (Shubha and Shen, SIGCOMM 2023).

    With `adapts=False` every stage keeps its preferred variant, to measure what adapting gains.
    """

    def __init__(self, *, adapts: bool = True) -> None:
        self._variants = VariantChooser(adapts=adapts)
        self._training_lead_ns = 0
        """Time given to training less time given to background batches, which share equally."""
        self._reserve = Reserve()
        self._ration = Ration()
        self._needs_spare = False
        """Whether the last look at the background left a request that is too long for the slack."""

    def choose(self, board: Board, worker: Worker) -> Choice:
        if worker.partition.is_spare:
            return self._background(board, worker)
        if board.queues.urgent_count:
            # Learning's reserved share may go ahead of waiting frames, but only with time to spare.
            if self._is_learning_owed(board) and (
                step := self._step(board, worker, spare_ns=board.window_ns / 2)
            ):
                return step
            if choice := self._urgent(board, worker):
                return choice
        else:
            self._variants.forgive()
        if board.updates and (update := self._update(board, worker)):
            return update
        if self._training_lead_ns <= 0:
            return self._step(board, worker) or self._background(board, worker)
        choice = self._background(board, worker)
        if choice is not None and not isinstance(choice, Wait):
            return choice
        # It is not training's turn, so this core is lent to a spare that has or wants one.
        if self._needs_spare and any(spare.work is None for spare in board.spares.values()):
            return choice
        if board.spares and board.unlent_partitions() <= 0:
            return choice
        return self._step(board, worker) or choice

    def finished(self, board: Board, work: Work, elapsed_ns: int, overrun_ns: int) -> None:
        if isinstance(work, Job):
            self._reserve.spend(elapsed_ns)
            self._training_lead_ns = min(self._training_lead_ns + elapsed_ns, _TURN_NS)
        elif isinstance(work, Batch) and work.tasks[0].is_urgent:
            self._variants.account(work, overrun_ns)
        elif isinstance(work, Batch):
            self._training_lead_ns = max(self._training_lead_ns - elapsed_ns, -_TURN_NS)
            if work.tasks[0].frame.stream is None:
                self._ration.spend(work)

    def _urgent(self, board: Board, worker: Worker) -> Choice:
        is_tight = board.slack_share() < board.limits.learning_share
        for task in board.queues.urgent():
            ladder = task.stage.ladder
            if ladder is None:
                return Drop(task, "no_model")
            # Fuller batches cost latency, so they are sought only when time is short.
            first = feeder(board, worker, task, ladder) if is_tight else None
            choice = first and self._serve(board, worker, first)
            if choice := choice or self._serve(board, worker, task):
                return choice
        return None

    def _serve(self, board: Board, worker: Worker, task: Task) -> Choice:
        """None if no instance of its model is free."""
        ladder = task.stage.ladder
        assert ladder is not None
        lease = board.limiter.offer(ladder.spec, worker.partition.device)
        if lease is None:
            return None
        if self._is_hopeless(board, worker, task, ladder):
            return Drop(task)
        if board.updates and (update := _update_before(board, worker, task, ladder)):
            return update
        # Short of that, fuller batches free enough time for learning, and cost no accuracy.
        is_full = board.slack_share() < _FULL * board.limits.learning_share
        waits = is_full and self._is_learning_owed(board)
        rung = self._variants.choose(board, worker, task, ladder, learning_waits=waits)
        return gather(board, worker, task, ladder, rung, lease)

    def _is_learning_owed(self, board: Board) -> bool:
        if not board.jobs.waiting() or not board.may_train():
            return False
        rate = board.limits.learning_share * board.outlook.capacity
        return self._reserve.balance_ns(rate, board.now_ns) > 0

    def _is_hopeless(self, board: Board, worker: Worker, task: Task, ladder: Ladder) -> bool:
        deadline_ns = task.frame.deadline_ns
        stream = task.frame.stream
        cost = self._variants.last_resort(ladder).cost
        if deadline_ns is None:
            return False
        rest_ns = task.stage.after.least_ns * (board.queues.urgent_count > 1)
        if rest_ns and stream and self._variants.is_saturated(board):
            # Some frames must go. Lose them before any work is spent on them, and leave the rest
            # enough time to queue for a shared batch. Their later stages wait behind the first
            # stages of newer frames, which are due earlier by their own worst case.
            slo_ns = stream.spec.slo_ns or 0
            rest_ns = min(task.stage.after.worst_ns, slo_ns // 2) + int(_SHEDDING_MARGIN * slo_ns)
        items = task.items * (task.frame.scale or 1.0)
        if board.now_ns + rest_ns + cost.typical_ns(items, worker.partition.share) <= deadline_ns:
            return False
        # An estimate that drops everything would never be corrected, so now and then test it.
        is_probe = stream is None or (task.is_urgent and board.queues.urgent_count == 1)
        return not (is_probe and cost.is_stale(board.now_ns))

    def _background(self, board: Board, worker: Worker) -> Choice:
        offers: list[tuple[Task, Ladder, Lease]] = []
        is_spare = worker.partition.is_spare
        self._needs_spare = False
        for task in board.queues.background():
            ladder = task.stage.ladder
            if ladder is None:
                return Drop(task, "no_model")
            if self._is_hopeless(board, worker, task, ladder):
                return Drop(task)
            if is_spare and not suits_spare(board, task, ladder):
                continue
            if lease := board.limiter.offer(ladder.spec, worker.partition.device):
                offers.append((task, ladder, lease))
        if not offers:
            return None
        offers.sort(key=lambda offer: (board.limiter.turn(offer[2]), offer[0].ticket))
        slack_ns = math.inf if is_spare else board.outlook.safe_slack_ns(board.now_ns)
        waits = []
        for task, ladder, lease in offers:
            if task.frame.stream is not None:
                if ladder.preferred.cost.worst_ns(task.items) <= slack_ns:
                    return gather(board, worker, task, ladder, ladder.preferred, lease)
                continue
            choice: Batch | Wait | None = self._ration.wait(board)
            choice = choice or form_batch(board, worker, task, ladder, lease, slack_ns)
            if isinstance(choice, Batch):
                return choice
            waits += [choice.until_ns] if choice else []
            self._needs_spare |= choice is None
        return Wait(min(waits)) if waits else None

    def _update(self, board: Board, worker: Worker) -> Update | None:
        slack_ns = board.outlook.safe_slack_ns(board.now_ns)
        return next((each for each in board.updates.values() if each.cost_ns <= slack_ns), None)

    def _step(self, board: Board, worker: Worker, spare_ns: float = 0.0) -> Job | None:
        jobs = board.jobs.waiting()
        if not jobs or not board.may_train():
            return None
        slack_ns = -math.inf
        for job in jobs[:_JOBS_TRIED]:
            job.cost.relax(board.now_ns)
            wanted_ns = job.cost.worst_ns() + spare_ns
            if slack_ns == -math.inf:
                slack_ns = board.outlook.safe_slack_ns(board.now_ns, wanted_ns)
            if wanted_ns <= slack_ns:
                return job
        return None


def _update_before(board: Board, worker: Worker, task: Task, ladder: Ladder) -> Update | None:
    """The update that would serve this very frame, if the frame and all others can wait."""
    assert task.frame.stream is not None and task.due_ns is not None
    update = board.updates.get((task.frame.stream.spec.id, task.stage.spec.name))
    if update is None:
        return None
    both_ns = update.cost_ns + ladder.preferred.cost.worst_ns(task.items)
    if board.now_ns + both_ns / worker.partition.share > task.due_ns:
        return None
    if board.outlook.safe_slack_ns(board.now_ns, update.cost_ns) < update.cost_ns:
        return None
    return replace(update, waiter=task)
