"""What a worker can be given: a batch of tasks, or a model's update."""

from dataclasses import dataclass

from driftline.scheduling.limiter import Permit
from driftline.scheduling.models import ModelState, Rung
from driftline.scheduling.streams import Task


@dataclass(eq=False, slots=True)
class TaskBatch:
    model: ModelState
    rung: Rung
    tasks: list[Task]
    items: float
    """As the cost curve counts them."""
    permit: Permit

    def billed_part(self, task: Task) -> float:
        """The part of its time that counts against this task's stream.

        What a variant costs beyond the floor was a gift out of the slack, and is not billed.
        """
        part = task.items / self.items if self.items else 1 / len(self.tasks)
        if self.model.batch_items:
            # Nor is it a stream's doing that the partition had the time for a small batch.
            part *= self.model.batched_part(self.rung.cost, self.items)
        ladder = task.stage.ladder
        if ladder is None or ladder.floor.cost is self.rung.cost:
            return part
        floor_ns = ladder.floor.cost.typical_ns(self.items)
        return part * min(floor_ns / max(self.rung.cost.typical_ns(self.items), 1), 1.0)


@dataclass(frozen=True, slots=True)
class Update:
    stream: str
    stage: str
    cost_ns: int
    waiter: Task | None = None
    """The task that waits for it."""
