"""The scheduler's records of work in progress."""

from __future__ import annotations

from dataclasses import dataclass, field

from driftline.scheduling.actions import DropReason
from driftline.scheduling.limiter import Permit
from driftline.scheduling.models import ModelState, Rung
from driftline.scheduling.streams import Stage, Stream


@dataclass(eq=False, slots=True)
class FrameTasks:
    """A stream's frame, or a plain request, which is a frame of one stage and no stream."""

    stream: Stream | None
    number: int
    deadline_ns: int | None
    priority: int = 1
    scale: float | None = 1.0
    start_by_ns: int | None = None
    lingers: bool = False
    tasks: list[Task] = field(default_factory=list)
    """Those that are waiting or running. The frame ends with the last of them."""
    produced: dict[Stage, int] = field(default_factory=dict)
    """Items for stages whose upstream stage has not finished all its parts."""
    dropped: DropReason | None = None
    ended: bool = False


@dataclass(eq=False, slots=True)
class Task:
    """One stage's work on one frame, or a part of it."""

    frame: FrameTasks
    stage: Stage
    items: int
    first: int = 0
    due_ns: int | None = None
    """The frame's deadline, less the worst case of the stages still to come."""
    queued_ns: int = 0
    ticket: int = 0
    """Its place in the queues, or 0 while it is in none."""
    running: bool = False
    is_urgent: bool = False
    """Whether it is a camera's work with a deadline, which goes before everything else."""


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
