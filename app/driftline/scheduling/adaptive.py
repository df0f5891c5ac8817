"""Driftline's policy: frames by earliest deadline, and everything else in the slack."""

import math
from dataclasses import replace

from driftline.scheduling.batching import feeder, gather, is_window_open
from driftline.scheduling.limiter import Permit
from driftline.scheduling.models import Ladder
from driftline.scheduling.policy import Choice, Drop, Wait
from driftline.scheduling.requests import Throttle, form_batch, suits_spare
from driftline.scheduling.state import SiteState
from driftline.scheduling.streams import Task
from driftline.scheduling.training import Reserve, TrainingJob
from driftline.scheduling.variants import VariantChooser, extra_for
from driftline.scheduling.work import TaskBatch, Update
from driftline.scheduling.workers import Work, Worker

_TURN_NS = 200_000_000
_STALLED_NS = 1_000_000_000  # Many steps' time, and two passes' of the teacher.
_JOBS_TRIED = 8
_FULL = 0.1
_SHEDDING_MARGIN = 0.1
_OVERLOAD_MARGIN = 0.3
"""Of its SLO. In overload a frame is begun only with this much to spare, whatever the estimates
say: there are others to take its place, and one that ends late has wasted all its work."""


class AdaptivePolicy:
    """After DeepRT (Yang et al., SEC 2021) and AdaInf (Shubha and Shen, SIGCOMM 2023).

    With `adapts=False` every stage keeps its preferred variant, to measure what adapting gains.
    """

    def __init__(self, *, adapts: bool = True) -> None:
        self._variants = VariantChooser(adapts=adapts)
        self._training_lead_ns = 0
        """Time given to training less time given to background batches, which share equally."""
        self._reserve = Reserve()
        self._stepped_ns = -math.inf
        self._throttle = Throttle()
        self._needs_spare = False
        """Whether the last scan of the background left a request that is too long for the slack."""

    def choose(self, state: SiteState, worker: Worker) -> Choice:
        if worker.partition.is_spare:
            return self._background(state, worker)
        if state.queues.urgent_count:
            # Learning's reserved share may go ahead of waiting frames, but only with time to spare.
            # So may any step while a batch fills: small batches would use up a GPU's slack.
            if (self._is_learning_owed(state) or is_window_open(state)) and (
                step := self._step(state, worker, spare_ns=state.window_ns / 2)
            ):
                return step
            if choice := self._urgent(state, worker):
                return choice
        else:
            self._variants.forgive()
            state.is_overloaded = False
        if state.updates and (update := self._update(state, worker)):
            return update
        if self._training_lead_ns <= 0:
            return self._step(state, worker) or self._background(state, worker)
        choice = self._background(state, worker)
        if choice is not None and not isinstance(choice, Wait):
            return choice
        # It is not training's turn, so this core is lent to a spare that has or wants one.
        if self._needs_spare and any(spare.work is None for spare in state.spares.values()):
            return choice
        if state.spares and state.unlent_partitions() <= 0:
            return choice
        return self._step(state, worker) or choice

    def finished(self, state: SiteState, work: Work, elapsed_ns: int, overrun_ns: int) -> None:
        if isinstance(work, TrainingJob):
            self._reserve.spend(elapsed_ns)
            self._stepped_ns = state.now_ns
            self._training_lead_ns = min(self._training_lead_ns + elapsed_ns, _TURN_NS)
        elif isinstance(work, TaskBatch) and work.tasks[0].is_urgent:
            self._variants.account(work, overrun_ns)
        elif isinstance(work, TaskBatch):
            self._training_lead_ns = max(self._training_lead_ns - elapsed_ns, -_TURN_NS)
            if work.tasks[0].frame.stream is None:
                self._throttle.spend(work)

    def _urgent(self, state: SiteState, worker: Worker) -> Choice:
        is_tight = state.slack_share() < state.limits.learning_share
        for task in state.queues.urgent():
            ladder = task.stage.ladder
            if ladder is None:
                return Drop(task, "no_model")
            # Fuller batches cost latency, so they are sought only when time is short.
            first = feeder(state, worker, task, ladder) if is_tight else None
            choice = first and self._serve(state, worker, first)
            if choice := choice or self._serve(state, worker, task):
                return choice
        return None

    def _serve(self, state: SiteState, worker: Worker, task: Task) -> Choice:
        """None if no instance of its model is free."""
        ladder = task.stage.ladder
        assert ladder is not None
        permit = state.limiter.offer(ladder.spec, worker.partition.device)
        if permit is None:
            return None
        if self._is_hopeless(state, worker, task, ladder):
            return Drop(task)
        if state.updates and (update := _update_before(state, worker, task, ladder)):
            return update
        # Learning that has found no room of late would gain nothing by an extra's loss.
        is_learning = state.now_ns - self._stepped_ns < _STALLED_NS
        is_owed = is_learning and bool(task.frame.extras) and self._is_learning_owed(state)
        if extra := extra_for(state, worker, task, ladder, learning_waits=is_owed):
            return TaskBatch(ladder.model, extra, [task], task.items, permit)
        # Short of that, fuller batches free enough time for learning, and cost no accuracy.
        is_full = state.slack_share() < _FULL * state.limits.learning_share
        waits = is_full and self._is_learning_owed(state)
        rung = self._variants.choose(state, worker, task, ladder, learning_waits=waits)
        return gather(state, worker, task, ladder, rung, permit)

    def _is_learning_owed(self, state: SiteState) -> bool:
        if state.is_overloaded or not state.jobs.waiting() or not state.may_train():
            return False
        rate = state.limits.learning_share * state.slack.capacity
        return self._reserve.balance_ns(rate, state.now_ns) > 0

    def _is_hopeless(self, state: SiteState, worker: Worker, task: Task, ladder: Ladder) -> bool:
        deadline_ns = task.frame.deadline_ns
        stream = task.frame.stream
        cost = self._variants.last_resort(ladder).cost
        if deadline_ns is None:
            return False
        rest_ns = task.stage.after.least_ns * (state.queues.urgent_count > 1)
        is_first = task.is_urgent and task.stage.spec.upstream is None
        if stream and is_first and state.is_overloaded and not task.frame.is_pressing:
            # A short queue, as behind a pass of the teacher, can still be served whole.
            frame_ns = cost.typical_ns() + task.stage.after.expected_ns
            queue_ns = (state.queues.urgent_count - 1) * frame_ns / state.slack.capacity
            rest_ns = int(min(queue_ns, _OVERLOAD_MARGIN * (stream.spec.slo_ns or 0)))
        elif rest_ns and stream and self._variants.is_saturated(state):
            # Some frames must go. Lose them before any work is spent on them, and leave the rest
            # enough time to queue for a shared batch. Their later stages wait behind the first
            # stages of newer frames, which are due earlier by their own worst case.
            slo_ns = stream.spec.slo_ns or 0
            after_ns = task.stage.after.worst_ns + task.stage.after.waiting_ns
            rest_ns = min(after_ns, slo_ns // 2) + int(_SHEDDING_MARGIN * slo_ns)
        items = task.items * (task.frame.scale or 1.0)
        if items < (planned := ladder.model.batch_items) < state.queues.category_items(task):
            # Behind a backlog, a small batch for one frame's sake would cost several others.
            items = planned
        if state.now_ns + rest_ns + cost.typical_ns(items, worker.partition.share) <= deadline_ns:
            return False
        # An estimate that drops everything would never be corrected, so now and then test it.
        is_probe = stream is None or (task.is_urgent and state.queues.urgent_count == 1)
        return not (is_probe and cost.is_stale(state.now_ns))

    def _background(self, state: SiteState, worker: Worker) -> Choice:
        offers: list[tuple[Task, Ladder, Permit]] = []
        is_spare = worker.partition.is_spare
        self._needs_spare = False
        for task in state.queues.background():
            ladder = task.stage.ladder
            if ladder is None:
                return Drop(task, "no_model")
            if self._is_hopeless(state, worker, task, ladder):
                return Drop(task)
            if is_spare and not suits_spare(state, task, ladder):
                continue
            if permit := state.limiter.offer(ladder.spec, worker.partition.device):
                offers.append((task, ladder, permit))
        if not offers:
            return None
        offers.sort(key=lambda offer: (state.limiter.turn(offer[2]), offer[0].ticket))
        slack_ns = math.inf if is_spare else state.slack.safe_slack_ns(state.now_ns)
        waits = []
        for task, ladder, permit in offers:
            if task.frame.stream is not None:
                if ladder.preferred.cost.worst_ns(task.items) <= slack_ns:
                    rung = extra_for(state, worker, task, ladder) or ladder.preferred
                    return gather(state, worker, task, ladder, rung, permit)
                continue
            choice: TaskBatch | Wait | None = self._throttle.wait(state)
            choice = choice or form_batch(state, worker, task, ladder, permit, slack_ns)
            if isinstance(choice, TaskBatch):
                return choice
            waits += [choice.until_ns] if choice else []
            self._needs_spare |= choice is None
        return Wait(min(waits)) if waits else None

    def _update(self, state: SiteState, worker: Worker) -> Update | None:
        slack_ns = state.slack.safe_slack_ns(state.now_ns)
        return next((each for each in state.updates.values() if each.cost_ns <= slack_ns), None)

    def _step(self, state: SiteState, worker: Worker, spare_ns: float = 0.0) -> TrainingJob | None:
        jobs = state.jobs.waiting()
        if not jobs or not state.may_train():
            return None
        slack_ns = -math.inf
        for job in jobs[:_JOBS_TRIED]:
            job.cost.relax(state.now_ns)
            wanted_ns = job.cost.worst_ns() + spare_ns
            if slack_ns == -math.inf:
                slack_ns = state.slack.safe_slack_ns(state.now_ns, wanted_ns)
            if wanted_ns <= slack_ns:
                return job
        return None


def _update_before(state: SiteState, worker: Worker, task: Task, ladder: Ladder) -> Update | None:
    """The update that would serve this very frame, if the frame and all others can wait."""
    assert task.frame.stream is not None and task.due_ns is not None
    update = state.updates.get((task.frame.stream.spec.id, task.stage.spec.name))
    if update is None:
        return None
    both_ns = update.cost_ns + ladder.preferred.cost.worst_ns(task.items)
    if state.now_ns + both_ns / worker.partition.share > task.due_ns:
        return None
    if state.slack.safe_slack_ns(state.now_ns, update.cost_ns) < update.cost_ns:
        return None
    return replace(update, waiter=task)
