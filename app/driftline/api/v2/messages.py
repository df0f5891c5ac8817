"""An inference request and its reply, whichever protocol carries them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from driftline.domain.serving import RequestError, Tensor

Parameters: TypeAlias = Mapping[str, Any]


@dataclass(slots=True)
class Input:
    """Its data is `raw`, or `values`, or in the shared memory that its parameters name."""

    name: str
    datatype: str
    shape: Sequence[int]
    parameters: Parameters
    raw: bytes | memoryview | None = None
    values: Iterable[Sequence[Any]] | None = None
    """In row-major order, a slice at a time."""
    text_bytes: int = 0
    """The size of the text that `values` has yet to parse."""


@dataclass(slots=True)
class InferRequest:
    model: str
    version: str
    id: str
    parameters: Parameters
    inputs: list[Input]
    outputs: list[tuple[str, Parameters]]
    """The ones that are wanted. If there are none, all are."""


@dataclass(slots=True)
class Output:
    name: str
    datatype: str
    shape: tuple[int, ...]
    tensor: Tensor | None
    """None if it went to shared memory."""
    parameters: dict[str, Any] = field(default_factory=dict)


def whole_number(parameters: Parameters, name: str) -> int:
    """0 if it is absent."""
    value = parameters.get(name, 0)
    if type(value) is not int or not 0 <= value < 1 << 64:
        raise RequestError(f"{name!r} must be a whole number, and not negative.")
    return value


def text(parameters: Parameters, name: str) -> str:
    """Empty if it is absent."""
    value = parameters.get(name, "")
    if not isinstance(value, str):
        raise RequestError(f"{name!r} must be a string.")
    return value
