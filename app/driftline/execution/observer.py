"""What can be watched of the workers and of clients' calls. Times are `time.monotonic_ns`."""

from dataclasses import dataclass
from typing import Protocol

from driftline.execution.request_work import Call, RequestWork
from driftline.execution.workers import ScheduledFrame


@dataclass(frozen=True, slots=True)
class BatchMember:
    work: ScheduledFrame | RequestWork
    stream: str | None
    """The camera. None for a plain request."""
    stage: str
    items: int
    queued_ns: int


@dataclass(frozen=True, slots=True)
class BatchSpan:
    partition: str
    model: str
    variant: str
    members: tuple[BatchMember, ...]
    start_ns: int
    end_ns: int


@dataclass(frozen=True, slots=True)
class StepSpan:
    partition: str
    job: str
    start_ns: int
    end_ns: int


class Observer(Protocol):
    """Called on the event loop, and must return at once."""

    def batch(self, span: BatchSpan) -> None:
        """Told before any of its frames is published, or any of its calls answered."""

    def step(self, span: StepSpan) -> None: ...

    def call(self, call: Call) -> None:
        """Its reply has been sent."""
