"""A client's call, and the plain requests that the scheduler runs for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from numpy.typing import NDArray

from driftline.scheduling.actions import DropReason


@dataclass(frozen=True, slots=True)
class RequestTerms:
    """What the scheduler must know of a request beside its size. See `RequestArrived`."""

    priority: int = 1
    deadline_ns: int | None = None
    start_by_ns: int | None = None
    lingers: bool = False


@dataclass(slots=True, eq=False)
class RequestWork:
    """One model's part in a call. Times are `time.monotonic_ns`, and 0 until they have come."""

    model: str
    """The scheduler's name for it."""
    payload: Any
    """For a model that cameras use, a `FrameWork`. Its result is then an `Outcome`."""
    items: int = 1
    shape: str = ""
    scale: float | None = 1.0
    variant: str | None = None
    stage: str = ""
    """In a pipeline, its stage, and the part that fed it."""
    parent: "RequestWork | None" = None
    result: Any = None
    error: Exception | None = None
    dropped: DropReason | None = None
    queued_ns: int = 0
    start_ns: int = 0
    input_end_ns: int = 0
    """The batch has been put together, and the model starts."""
    output_start_ns: int = 0
    end_ns: int = 0
    partition: str = ""
    leads_items: int = 0
    """The size of its batch, if it was the first in it."""


RequestRunner: TypeAlias = Callable[[Sequence[RequestWork]], None]
"""Runs a batch on a worker, and gives each member its `result` or its `error`."""


@dataclass(slots=True, eq=False)
class Call:
    """One inference call, from its first byte to its reply's last."""

    model: str
    protocol: str
    """`http` or `grpc`."""
    receive_start_ns: int
    receive_end_ns: int = 0
    send_start_ns: int = 0
    send_end_ns: int = 0
    version: int = 0
    request_id: str = ""
    parts: list[RequestWork] = field(default_factory=list)
    """One for a model. For a pipeline, one for each stage that ran, parents first."""
    inputs: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    outputs: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    error: str | None = None

    @property
    def failed(self) -> bool:
        return self.error is not None
