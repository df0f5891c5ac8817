"""A partition as it runs: what it is doing, and where its time went."""

from dataclasses import dataclass, replace
from typing import TypeAlias

from driftline.scheduling.specs import Partition
from driftline.scheduling.training import TrainingJob
from driftline.scheduling.work import TaskBatch, Update

Work: TypeAlias = TaskBatch | TrainingJob | Update


@dataclass(frozen=True, slots=True)
class Usage:
    """Totals since the partition was added. Subtract two readings for a recent share."""

    inference_ns: int
    training_ns: int
    idle_ns: int
    labelling_ns: int = 0


@dataclass(eq=False, slots=True)
class Worker:
    partition: Partition
    added_ns: int
    work: Work | None = None
    started_ns: int = 0
    free_ns: int = 0
    """When its work will end, in the worst case."""
    retired: bool = False
    inference_ns: int = 0
    training_ns: int = 0
    labelling_ns: int = 0

    def start(self, work: Work, worst_ns: int, now_ns: int) -> None:
        self.work = work
        self.started_ns = now_ns
        self.free_ns = now_ns + worst_ns

    def finish(self, now_ns: int) -> int:
        """Returns the time that the work took."""
        elapsed_ns = now_ns - self.started_ns
        if isinstance(self.work, TaskBatch):
            self.inference_ns += elapsed_ns
        elif isinstance(self.work, TrainingJob) and self.work.spec.is_labelling:
            self.labelling_ns += elapsed_ns
        else:
            self.training_ns += elapsed_ns
        self.work = None
        self.free_ns = now_ns
        return elapsed_ns

    def usage(self, now_ns: int) -> Usage:
        ended = replace(self)
        if ended.work is not None:
            ended.finish(now_ns)
        busy_ns = ended.inference_ns + ended.training_ns + ended.labelling_ns
        idle_ns = now_ns - self.added_ns - busy_ns
        return Usage(ended.inference_ns, ended.training_ns, idle_ns, ended.labelling_ns)
