"""What a trace file holds, and its spelling in Triton's JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Record: TypeAlias = dict[str, Any]

INPUT = "TENSOR_QUEUE_INPUT"
OUTPUT = "TENSOR_BACKEND_OUTPUT"
_KINDS = {"f": "FP", "i": "INT", "u": "UINT"}
_VALUES_AT_ONCE = 1024


@dataclass(frozen=True, slots=True, eq=False)
class Tensor:
    activity: str
    name: str
    values: NDArray[Any]

    @property
    def size_bytes(self) -> int:
        is_strings = self.values.dtype.kind == "O"
        return self.values.nbytes + (sum(map(len, self.values.flat)) if is_strings else 0)


@dataclass(frozen=True, slots=True)
class Trace:
    """A request, a frame, or one stage of either."""

    id: int
    model: str
    version: int
    timestamps: Mapping[str, int]
    """In nanoseconds on the monotonic clock."""
    parent_id: int | None = None
    request_id: str = ""
    details: Mapping[str, str | int] = field(default_factory=dict)
    """Driftline's additions, such as the camera, the variant and the partition."""
    tensors: Sequence[Tensor] = ()

    @property
    def start_ns(self) -> int:
        return min(self.timestamps.values())

    @property
    def end_ns(self) -> int:
        return max(self.timestamps.values())

    def records(self) -> Iterator[Record]:
        header: Record = {"id": self.id, "model_name": self.model, "model_version": self.version}
        if self.request_id:
            header["request_id"] = self.request_id
        times = [{"name": name, "ns": ns} for name, ns in self.timestamps.items()]
        timestamps = {"id": self.id, "timestamps": times}
        # Triton's trace_summary.py skips an id until it has seen its protocol or its parent.
        if self.parent_id is None:
            yield from (timestamps, {**header, **self.details})
        else:
            yield from ({**header, "parent_id": self.parent_id, **self.details}, timestamps)
        for tensor in self.tensors:
            yield {"id": self.id, "activity": tensor.activity, "tensor": _spell(tensor)}


@dataclass(frozen=True, slots=True)
class Run:
    """A batch or a training step on a partition. It has no id, so Triton's tools pass over it."""

    kind: Literal["batch", "training"]
    partition: str
    name: str
    """The model's, or the job's."""
    start_ns: int
    end_ns: int
    variant: str = ""
    batch_size: int = 0

    def records(self) -> Iterator[Record]:
        record: Record = {"kind": self.kind, "partition": self.partition, "name": self.name}
        if self.kind == "batch":
            record |= {"variant": self.variant, "batch_size": self.batch_size}
        yield {"run": record | {"start_ns": self.start_ns, "end_ns": self.end_ns}}


class TraceSink(Protocol):
    def write(self, entries: Sequence[Trace | Run]) -> None:
        """One request or frame with its stages, or some runs. Returns at once."""


def _spell(tensor: Tensor) -> Record:
    values = tensor.values.ravel()
    kind = values.dtype.kind
    if kind in _KINDS:
        dtype = f"{_KINDS[kind]}{values.dtype.itemsize * 8}"
    else:
        dtype = "BOOL" if kind == "b" else "BYTES"
    # In pieces, since one long call would hold the interpreter's lock against the event loop.
    pieces = (
        _join(values[first : first + _VALUES_AT_ONCE])
        for first in range(0, len(values), _VALUES_AT_ONCE)
    )
    shape = ",".join(map(str, tensor.values.shape))
    return {"name": tensor.name, "data": ",".join(pieces), "shape": shape, "dtype": dtype}


def _join(values: NDArray[Any]) -> str:
    if values.dtype.kind in _KINDS:
        return ",".join(values.astype(str).tolist())
    if values.dtype.kind == "b":
        return ",".join(values.astype(np.uint8).astype(str).tolist())
    return ",".join(map(_quoted, values.tolist()))


def _quoted(value: bytes | str) -> str:
    try:
        return f'"{value.decode() if isinstance(value, bytes) else value}"'
    except UnicodeDecodeError:
        return f'"({len(value)} bytes)"'
