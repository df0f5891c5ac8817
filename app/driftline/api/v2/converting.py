"""Turns lists of values into tensors, and keeps long conversions off the event loop."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from math import prod
from typing import Any, TypeVar

import numpy as np

from driftline.domain.serving import BYTES, DTYPES, OverloadError, RequestError, Tensor
from driftline.domain.tensor_bytes import strings

T = TypeVar("T")

SLICE_VALUES = 2048
SMALL_BYTES = 2 << 20
"""So many bytes are copied, or `SLICE_VALUES` values converted, in about a millisecond."""

_MOST_WAITING = 32
_PAUSE_S = 1e-4
_REST_BESIDE_CAMERAS = 4.0
_REST: ContextVar[float] = ContextVar("rest", default=0.0)
"""How long this thread rests after each slice, in multiples of the time that the slice took."""
_KINDS: dict[str, set[type]] = {"b": {bool}, "f": {int, float}, "O": {str, bytes}}


class Converter:
    """One thread, since its work holds the GIL."""

    def __init__(self, has_cameras: Callable[[], bool]) -> None:
        self._has_cameras = has_cameras
        self._thread = ThreadPoolExecutor(1, "driftline-v2")
        self._waiting = 0

    async def run(self, work: Callable[[], T], *, is_small: bool, may_refuse: bool = True) -> T:
        if is_small:
            return work()
        if may_refuse and self._waiting >= _MOST_WAITING:
            raise OverloadError(
                "The server is overloaded with large requests. Send binary tensors, or try later."
            )
        rest = _REST_BESIDE_CAMERAS * self._has_cameras()

        def work_with_rests() -> T:
            _REST.set(rest)
            return work()

        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(work_with_rests))
        finally:
            self._waiting -= 1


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
    for values in giving_way(slices):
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
    tensor = np.concatenate(parts)
    if tensor.size != prod(shape):
        raise RequestError(
            f"The input {name!r} has {tensor.size} values, but its shape {list(shape)} takes "
            f"{prod(shape)}. Send as many as its shape says."
        )
    return tensor.reshape(shape)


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
