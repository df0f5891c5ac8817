"""Tensors as the inference protocol sends them: row-major and little-endian, with no padding.

Each element of a `BYTES` tensor follows its length, which takes four bytes.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from driftline.domain.serving import BYTES, DTYPES, RequestError, Tensor

_LENGTH_BYTES = 4


def from_bytes(name: str, datatype: str, shape: Sequence[int], data: bytes | memoryview) -> Tensor:
    """Numbers share `data`'s memory where they can. Raises `RequestError`."""
    count = prod(shape)
    if datatype == BYTES:
        return strings(_split(name, count, memoryview(data))).reshape(shape)
    dtype = DTYPES[datatype]
    if len(data) != count * dtype.itemsize:
        raise RequestError(
            f"The input {name!r} has {len(data)} bytes, but {datatype} {list(shape)} takes "
            f"{count * dtype.itemsize}. Send as many as its shape says."
        )
    if datatype == "BOOL":
        return np.frombuffer(data, np.uint8).reshape(shape).astype(bool)
    tensor = np.frombuffer(data, dtype).reshape(shape)
    return tensor if tensor.flags.aligned else tensor.copy()


def to_bytes(tensor: Tensor) -> bytes:
    if tensor.dtype != object:
        return tensor.tobytes()
    return b"".join(len(each).to_bytes(_LENGTH_BYTES, "little") + each for each in tensor.flat)


def strings(values: Sequence[bytes]) -> Tensor:
    """Of the datatype `BYTES`, where numpy's own kind would lose trailing zeros."""
    return np.array(values, object)


def _split(name: str, count: int, data: memoryview) -> list[bytes]:
    values: list[bytes] = []
    at = 0
    while at + _LENGTH_BYTES <= len(data) and len(values) < count:
        start = at + _LENGTH_BYTES
        at = start + int.from_bytes(data[at:start], "little")
        values.append(bytes(data[start:at]))
    if len(values) != count or at != len(data):
        raise RequestError(
            f"The {len(data)} bytes of the input {name!r} are not {count} strings. "
            "Put each one's length before it, in four bytes."
        )
    return values
