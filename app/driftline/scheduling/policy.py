"""What a scheduling policy is: the choice of an idle partition's next piece of work."""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

from driftline.scheduling.actions import DropReason
from driftline.scheduling.state import SiteState
from driftline.scheduling.streams import Task
from driftline.scheduling.workers import Work, Worker


@dataclass(frozen=True, slots=True)
class Drop:
    """Give up this task's frame, and choose again."""

    task: Task
    reason: DropReason = "deadline"


@dataclass(frozen=True, slots=True)
class Wait:
    until_ns: int


Choice: TypeAlias = Work | Drop | Wait | None
"""None leaves the partition idle until the next event."""


class Policy(Protocol):
    def choose(self, state: SiteState, worker: Worker) -> Choice: ...

    def finished(self, state: SiteState, work: Work, elapsed_ns: int, overrun_ns: int) -> None:
        """Told of all work as it ends, with the time that it took beyond its worst case."""
