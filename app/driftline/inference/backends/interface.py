"""What every backend offers: a model goes in, and a function of numpy arrays comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from driftline.domain.manifests import BackendName

Array: TypeAlias = NDArray[Any]
OnnxModel: TypeAlias = bytes | Path
Precision: TypeAlias = Literal["f32", "f16", "int8"]

OPSET = 17


@dataclass(frozen=True, slots=True)
class Target:
    """One way to run a model."""

    backend: BackendName
    precision: Precision = "f32"
    device: str = "cpu"

    def __str__(self) -> str:
        return f"{self.backend} {self.precision} on {self.device}"


class Runner(Protocol):
    """A compiled model.

    A call computes on the calling thread alone, with the GIL released, so its cost shows in that
    thread's CPU time. Any thread may call at any time, and owns the arrays that it gets back.
    """

    def __call__(self, *inputs: Array) -> list[Array]: ...


class Backend(Protocol):
    """Compiles models. `callers` is how many threads must be able to compute at the same moment.

    Further callers are safe, but may have to wait for their turn.
    """

    @property
    def name(self) -> BackendName: ...

    def compile_onnx(self, model: OnnxModel, *, callers: int = 1) -> Runner: ...


def describe(model: OnnxModel) -> str:
    return str(model) if isinstance(model, Path) else "the model"


def summarise(error: BaseException) -> str:
    """One line of a library's error, which can run to pages."""
    lines = [line.strip() for line in str(error).splitlines()]
    telling = [line for line in lines if line and not line.startswith("Exception from")]
    return telling[0][:300].rstrip(".") if telling else type(error).__name__


def in_parts(run: Runner, inputs: Sequence[Array], limit: int) -> list[Array]:
    """Run at most `limit` items at a time."""
    if len(inputs[0]) <= limit:
        return run(*inputs)
    starts = range(0, len(inputs[0]), limit)
    parts = [run(*(array[start : start + limit] for array in inputs)) for start in starts]
    return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]
