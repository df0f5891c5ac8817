"""Turns lists of values into tensors, and keeps long conversions off the event loop."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from enum import Enum, auto
from math import prod
from typing import Any, TypeVar

import numpy as np

from driftline.domain.serving import BYTES, DTYPES, OverloadError, RequestError, Tensor
from driftline.domain.tensor_bytes import strings

T = TypeVar("T")

SLICE_VALUES = 2048
_SMALL_BYTES = 2 << 20
"""So many bytes are copied, or `SLICE_VALUES` values converted, in about a millisecond."""

_MOST_WAITING = 32
_PAUSE_S = 1e-4
_REST_BESIDE_CAMERAS = 4.0
_REST: ContextVar[float] = ContextVar("rest", default=0.0)
"""How long this thread rests after each slice, in multiples of the time that the slice took."""
_KINDS: dict[str, set[type]] = {"b": {bool}, "f": {int, float}, "O": {str, bytes}}


class Effort(Enum):
    LIGHT = auto()
    COPYING = auto()
    CONVERTING = auto()


def effort_of(size_bytes: int = 0, values: int = 0) -> Effort:
    """Of copying so many bytes, and converting so many values one by one."""
    if values > SLICE_VALUES:
        return Effort.CONVERTING
    return Effort.COPYING if size_bytes > _SMALL_BYTES else Effort.LIGHT


class Converter:
    """One thread converts, since that holds the GIL. Copies have another, not to wait behind it."""

    def __init__(self, has_cameras: Callable[[], bool]) -> None:
        self.refusals = 0
        self._has_cameras = has_cameras
        self._threads = {
            effort: ThreadPoolExecutor(1, f"driftline-{effort.name.lower()}")
            for effort in (Effort.COPYING, Effort.CONVERTING)
        }
        self._waiting: Counter[Effort] = Counter()

    async def run(self, work: Callable[[], T], effort: Effort, *, may_refuse: bool = True) -> T:
        if effort is Effort.LIGHT:
            return work()
        if may_refuse and self._waiting[effort] >= _MOST_WAITING:
            self.refusals += 1
            advice = "Send binary tensors" if effort is Effort.CONVERTING else "Send fewer at once"
            raise OverloadError(
                f"The server is overloaded with large requests. {advice}, or try later."
            )
        rest = _REST_BESIDE_CAMERAS * self._has_cameras()

        def work_with_rests() -> T:
            _REST.set(rest)
            return work()

        self._waiting[effort] += 1
        try:
            return await asyncio.wrap_future(self._threads[effort].submit(work_with_rests))
        finally:
            self._waiting[effort] -= 1


def giving_way(slices: Iterable[T]) -> Iterator[T]:
    """Hands over the GIL between slices.

    A camera's worker needs it back after every numpy call, hundreds of times a frame.
    """
    rested_s = time.thread_time()
    for index, each in enumerate(slices):
        if index:
            time.sleep(_PAUSE_S + (time.thread_time() - rested_s) * _REST.get())
            rested_s = time.thread_time()
        yield each


def sliced(values: Any) -> Iterator[Any]:
    return (values[at : at + SLICE_VALUES] for at in range(0, len(values), SLICE_VALUES))


def from_values(
    name: str, datatype: str, shape: Sequence[int], slices: Iterable[Sequence[Any]]
) -> Tensor:
    dtype = DTYPES[datatype]
    parts = [np.zeros(0, dtype)]
    count = 0
    wanted = prod(shape)
    for values in giving_way(slices):
        if (count := count + len(values)) > wanted:
            break
        try:
            if not set(map(type, values)) <= _KINDS.get(dtype.kind, {int}):
                raise ValueError
            if datatype == BYTES:
                parts.append(strings([v.encode() if isinstance(v, str) else v for v in values]))
            else:
                with np.errstate(over="raise"):
                    parts.append(np.array(values, dtype))
        except (ValueError, ArithmeticError):
            raise RequestError(
                f"The input {name!r} holds a value that is no {datatype}. Correct its data."
            ) from None
    if count != wanted:
        raise RequestError(
            f"The input {name!r} has {'at least ' * (count > wanted)}{count} values, but its shape "
            f"{list(shape)} takes {wanted}. Send as many as its shape says."
        )
    return np.concatenate(parts).reshape(shape)


def top_classes(
    name: str, tensor: Tensor, count: int, labels: Sequence[str], batch: bool
) -> Tensor:
    """Triton's classification extension: `SCORE:INDEX:LABEL` for each item's highest values."""
    if tensor.dtype.kind not in "iuf":
        raise RequestError(f"The output {name!r} holds no scores. Ask for it without classes.")
    rows = tensor.reshape(len(tensor) if batch else 1, -1).astype(np.float64)
    best = np.argsort(-rows, axis=1, kind="stable")[:, :count]
    texts = [
        ":".join([f"{row[index]:f}", str(index), *labels[index : index + 1]]).encode()
        for row, indices in zip(rows, best.tolist(), strict=True)
        for index in indices
    ]
    return strings(texts).reshape(best.shape if batch else best.shape[1:])
