"""Everything that the scheduler can ask of its driver, to be done in the order given."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Ending: TypeAlias = Literal["on_time", "late", "dropped"]

DropReason: TypeAlias = Literal["deadline", "failed", "removed", "no_model", "queue_full"]
"""`no_model`: the model is unknown, or none of its variants is offered."""


@dataclass(frozen=True, slots=True)
class Request:
    """One member of a batch: `items` items, counted from `first`."""

    stream: str | None
    """None for a plain request."""
    number: int
    """The frame's number, or the plain request's."""
    stage: str
    items: int
    first: int = 0
    """Above 0 only in a divisible stage."""
    queued_ns: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class RunBatch:
    """Answer with `BatchFinished`."""

    partition: str
    model: str
    variant: str
    requests: tuple[Request, ...]
    gives_way: bool = False
    """It must run at a lower priority in the system than the cameras' work."""


@dataclass(frozen=True, slots=True)
class RunStep:
    """Answer with `StepFinished`. A job never has two steps running."""

    partition: str
    job: str


@dataclass(frozen=True, slots=True)
class RunUpdate:
    """Answer with `StepFinished`. Other frames may pass through the stage meanwhile."""

    partition: str
    stream: str
    stage: str


@dataclass(frozen=True, slots=True)
class FrameEnded:
    """No batch holds the frame any longer. A stream's frames may end out of order."""

    stream: str
    frame: int
    status: Ending
    reason: DropReason | None = None


@dataclass(frozen=True, slots=True)
class RequestEnded:
    request: int
    status: Ending
    reason: DropReason | None = None


@dataclass(frozen=True, slots=True)
class WakeAt:
    """Send a `Tick` at this time or soon after. It replaces any earlier `WakeAt`."""

    time_ns: int


Action: TypeAlias = RunBatch | RunStep | RunUpdate | FrameEnded | RequestEnded | WakeAt
