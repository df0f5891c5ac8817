"""Other systems' policies, behind the scheduler's own interface.

Each is given more than its original has: deadline order, the dropping of work that can no longer
finish, large frames in parts, and training in idle time. They serve only frames with deadlines.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from driftline.scheduling.models import Ladder, Rung
from driftline.scheduling.policy import Choice, Drop, Wait
from driftline.scheduling.state import SiteState
from driftline.scheduling.streams import Task
from driftline.scheduling.training import TrainingJob
from driftline.scheduling.work import TaskBatch
from driftline.scheduling.workers import Work, Worker
from driftline.simulation.workload import family

_BACK_OFF = 0.9


@dataclass(frozen=True, slots=True)
class BaselineSettings:
    variants: Mapping[str, str]
    """The one variant that serves each model."""
    idle_trainers: int = 0
    """How many partitions may train when they have nothing else to do."""
    batch: int = 1
    """In requests."""
    delay_ms: float = 0.0
    latency_target: float = 0.5
    """A batch's time, as a part of the smallest SLO."""
    training_share: float = 0.25
    period_s: float = 1.0


class UnbatchedEdf:
    """One request at a time, by earliest deadline."""

    def __init__(self, settings: BaselineSettings) -> None:
        self.settings = settings

    def choose(self, state: SiteState, worker: Worker) -> Choice:
        wakes_ns = []
        held = set()
        for head in state.queues.urgent():
            ladder = head.stage.ladder
            assert ladder is not None and head.frame.deadline_ns is not None
            rung = self._rung(ladder)
            cost_ns = rung.cost.typical_ns(head.items, worker.partition.share)
            if state.now_ns + cost_ns > head.frame.deadline_ns:
                return Drop(head)
            permit = state.limiter.offer(ladder.spec, worker.partition.device)
            if permit is None or ladder.model in held:
                continue
            tasks, is_full = self._fill(state, head, ladder)
            start_ns = state.now_ns if is_full else self.start_ns(tasks)
            if start_ns is not None and start_ns <= state.now_ns:
                return TaskBatch(
                    ladder.model, rung, tasks, sum(task.items for task in tasks), permit
                )
            held.add(ladder.model)
            wakes_ns += [] if start_ns is None else [start_ns]
        step = _next_job(state, self.settings.idle_trainers)
        return step or (Wait(min(wakes_ns)) if wakes_ns else None)

    def finished(self, state: SiteState, work: Work, elapsed_ns: int, overrun_ns: int) -> None:
        """Most baselines learn nothing from timings."""

    def batch_limit(self, model: str) -> int:
        return 1

    def start_ns(self, tasks: list[Task]) -> int | None:
        """When a batch that is not full may start. None is never."""
        return 0

    def _rung(self, ladder: Ladder) -> Rung:
        name = self.settings.variants[family(ladder.spec.id)]
        return next((rung for rung in ladder.rungs if rung.name == name), ladder.rungs[-1])

    def _fill(self, state: SiteState, head: Task, ladder: Ladder) -> tuple[list[Task], bool]:
        tasks = [head]
        room = ladder.spec.max_batch - head.items
        limit = self.batch_limit(ladder.spec.id)
        for task in state.queues.companions(head, lambda _: True):
            if len(tasks) >= limit or task.items > room:
                return tasks, True
            tasks.append(task)
            room -= task.items
        return tasks, len(tasks) >= limit or room <= 0


class FixedBatch(UnbatchedEdf):
    """Waits for a full batch."""

    def batch_limit(self, model: str) -> int:
        return self.settings.batch

    def start_ns(self, tasks: list[Task]) -> int | None:
        return None


class DelayedBatch(FixedBatch):
    """Triton's dynamic batcher: a full batch, or whatever there is after a delay."""

    def start_ns(self, tasks: list[Task]) -> int | None:
        return min(task.queued_ns for task in tasks) + int(self.settings.delay_ms * 1e6)


class Aimd(UnbatchedEdf):
    """Clipper (Crankshaw et al., NSDI 2017): the limit grows until a batch takes too long."""

    def __init__(self, settings: BaselineSettings) -> None:
        super().__init__(settings)
        self._limits: dict[str, float] = {}

    def batch_limit(self, model: str) -> int:
        return int(self._limits.get(model, 1))

    def finished(self, state: SiteState, work: Work, elapsed_ns: int, overrun_ns: int) -> None:
        if not isinstance(work, TaskBatch):
            return
        model = work.model.spec.id
        limit = self._limits.get(model, 1.0)
        if elapsed_ns > self.settings.latency_target * 2 * state.window_ns:
            self._limits[model] = max(1.0, limit * _BACK_OFF)
        elif len(work.tasks) >= int(limit):
            self._limits[model] = limit + 1


class FixedShare(UnbatchedEdf):
    """After Ekya (Bhardwaj et al., NSDI 2022): retraining owns a fixed share of every period.

    The share takes as few partitions as it can, and serves frames when no job wants it.
    """

    def choose(self, state: SiteState, worker: Worker) -> Choice:
        index = list(state.workers).index(worker.partition.id)
        owned = self.settings.training_share * len(state.workers) - index
        period_ns = round(self.settings.period_s * 1e9)
        into_ns = state.now_ns % period_ns
        step = _next_job(state, len(state.workers))
        if step and into_ns < owned * period_ns:
            return step
        next_period = Wait(state.now_ns - into_ns + period_ns) if step and owned > 0 else None
        return super().choose(state, worker) or next_period

    def batch_limit(self, model: str) -> int:
        return self.settings.batch


def _next_job(state: SiteState, trainers: int) -> TrainingJob | None:
    training = sum(isinstance(worker.work, TrainingJob) for worker in state.workers.values())
    waiting = state.jobs.waiting()
    return waiting[0] if waiting and training < trainers and state.may_train() else None
