"""Everything that the scheduler can be told. Each `Set` event adds or replaces."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from driftline.scheduling.specs import JobSpec, Limits, ModelSpec, Partition, Quality, StreamSpec


@dataclass(frozen=True, slots=True)
class SetPartitions:
    """A partition left out finishes what it is running, and gets nothing more."""

    partitions: tuple[Partition, ...]


@dataclass(frozen=True, slots=True)
class SetLimits:
    limits: Limits


@dataclass(frozen=True, slots=True)
class SetModel:
    """Waiting work stays. A variant whose name and curve are unchanged keeps its live timings."""

    model: ModelSpec


@dataclass(frozen=True, slots=True)
class RemoveModel:
    """Work that waits for it is dropped."""

    model: str


@dataclass(frozen=True, slots=True)
class SetStream:
    """Frames that have already arrived finish on the graph that they started with."""

    stream: StreamSpec


@dataclass(frozen=True, slots=True)
class RemoveStream:
    """Its frames are dropped, each as soon as no batch holds it."""

    stream: str


@dataclass(frozen=True, slots=True)
class SetQuality:
    stream: str
    stage: str
    quality: Quality


@dataclass(frozen=True, slots=True)
class SetJob:
    job: JobSpec


@dataclass(frozen=True, slots=True)
class RemoveJob:
    """A step in progress must still be reported."""

    job: str


@dataclass(frozen=True, slots=True)
class OfferUpdate:
    """Asks for one `RunUpdate`: before the stage's next frame if it can wait, else in slack."""

    stream: str
    stage: str
    cost_ns: int


@dataclass(frozen=True, slots=True)
class FrameArrived:
    """Answered, sooner or later, by exactly one `FrameEnded`."""

    stream: str
    frame: int
    arrived_ns: int
    deadline_ns: int | None
    """Without one the frame never expires, and its sender must limit how many it has waiting."""
    items: int = 1
    """For the first stage."""
    extras: tuple[str, ...] = ()
    """Variants of the first stage's model that are dearer than it is promised, best first.

    It gets the first that fits both its deadline and the slack, and may then do without.
    """
    is_pressing: bool = False
    """An alert may hang on its extra, which therefore goes before learning."""


@dataclass(frozen=True, slots=True)
class RequestArrived:
    """Work for one model from outside any stream, answered by exactly one `RequestEnded`.

    It runs only in time that the streams do not need.
    """

    request: int
    model: str
    items: int = 1
    priority: int = 1
    """Among one model's requests, lower numbers go first."""
    deadline_ns: int | None = None
    variant: str | None = None
    """None takes the most accurate."""
    shape: str = ""
    scale: float | None = 1.0
    """What each item costs, in profiled items. None if that is not known for its shape."""
    start_by_ns: int | None = None
    """It times out if it still waits then."""
    lingers: bool = False
    """On timing out it goes behind the others of its priority, and is not dropped."""


@dataclass(frozen=True, slots=True)
class RequestWithdrawn:
    """Its sender has gone. It is dropped, unless it is running or has ended."""

    request: int


@dataclass(frozen=True, slots=True)
class Outcome:
    downstream: Mapping[str, int] = field(default_factory=dict)
    """Items for each stage that follows this one. A stage with none, or left out, is skipped."""
    failed: bool = False
    declined: bool = False
    """It was given an extra, and needed no more than its usual variant."""


@dataclass(frozen=True, slots=True)
class BatchFinished:
    partition: str
    outcomes: tuple[Outcome, ...]
    """One for each of the batch's requests, in the same order."""
    representative: bool = True
    """False keeps its time out of the cost estimates, as when the model turned out not to run."""
    cpu_ns: int | None = None
    """For a spare partition, whose elapsed time says little about the cost."""


@dataclass(frozen=True, slots=True)
class StepFinished:
    """Ends a `RunStep` or a `RunUpdate`, whether or not it succeeded."""

    partition: str
    representative: bool = True


@dataclass(frozen=True, slots=True)
class Tick:
    """Only time has passed. The answer to `WakeAt`, and harmless at any other time."""


Change: TypeAlias = (
    SetPartitions
    | SetLimits
    | SetModel
    | RemoveModel
    | SetStream
    | RemoveStream
    | SetQuality
    | SetJob
    | RemoveJob
    | OfferUpdate
)

Event: TypeAlias = (
    Change | FrameArrived | RequestArrived | RequestWithdrawn | BatchFinished | StepFinished | Tick
)
