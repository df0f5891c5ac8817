"""A served model's tensors, and the requests that are made for it."""

import math
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from driftline.domain import serving
from driftline.domain.errors import ModelError
from driftline.domain.serving import BYTES

BF16 = "BF16"
DTYPES: Mapping[str, np.dtype[Any]] = {**serving.DTYPES, BF16: np.dtype("<u2")}

Shape: TypeAlias = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Port:
    """An input or an output. Its shape has no batch dimension, and -1 where it may vary."""

    name: str
    datatype: str
    shape: Shape
    optional: bool = False

    def accepts(self, shape: Shape) -> bool:
        return len(shape) == len(self.shape) and all(
            given >= 0 and wanted in (-1, given)
            for wanted, given in zip(self.shape, shape, strict=True)
        )

    def size_bytes(self, shape: Shape) -> int | None:
        """None where the shape and the type do not settle it."""
        if self.datatype == BYTES or -1 in shape:
            return None
        return math.prod(shape) * DTYPES[self.datatype].itemsize


@dataclass(frozen=True, slots=True)
class ModelInfo:
    name: str
    max_batch: int
    """0 for a model with no batch dimension."""
    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]
    wants_sequences: bool = False

    @classmethod
    def described_by(cls, metadata: Mapping[str, Any], config: Mapping[str, Any]) -> "ModelInfo":
        max_batch = int(config.get("max_batch_size", 0))
        optional = {each["name"] for each in config.get("input", ()) if each.get("optional")}

        def ports(key: str) -> dict[str, Port]:
            found = {}
            for each in metadata.get(key, ()):
                name = each["name"]
                datatype = each["datatype"]
                if datatype not in DTYPES:
                    raise ModelError(f"Tensor {name!r} has the unknown type {datatype!r}.")
                shape = tuple(map(int, each.get("shape", ())))[bool(max_batch) :]
                found[name] = Port(name, datatype, shape, name in optional)
            return found

        sequences = "sequence_batching" in config
        return cls(metadata["name"], max_batch, ports("inputs"), ports("outputs"), sequences)


@dataclass(frozen=True, slots=True)
class InputTensor:
    datatype: str
    shape: Shape
    data: bytes
    """As the protocol sends it: row-major and little-endian."""


Step: TypeAlias = Mapping[str, InputTensor]
"""One item's inputs, or one request's."""


@dataclass(frozen=True, slots=True)
class Place:
    """A range of a registered shared-memory region."""

    region: str
    offset: int
    size: int

    def parameters(self) -> dict[str, str | int]:
        return {
            "shared_memory_region": self.region,
            "shared_memory_offset": self.offset,
            "shared_memory_byte_size": self.size,
        }


@dataclass(frozen=True, slots=True)
class PerfRequest:
    inputs: Step
    input_places: Mapping[str, Place] = field(default_factory=dict)
    output_places: Mapping[str, Place] = field(default_factory=dict)
    parameters: Mapping[str, int | bool] = field(default_factory=dict)


def pack_numbers(values: Any, datatype: str) -> bytes:
    if datatype == BF16:
        values = np.asarray(values, np.float32).view(np.uint32) >> 16
    return np.asarray(values).astype(DTYPES[datatype]).tobytes()


def pack_strings(strings: Iterable[bytes]) -> bytes:
    return b"".join(struct.pack("<I", len(string)) + string for string in strings)


def holds_strings(data: bytes, count: int) -> bool:
    """Whether it is exactly this many strings, each behind its length."""
    offset = 0
    for _ in range(count):
        if offset + 4 > len(data):
            return False
        offset += 4 + struct.unpack_from("<I", data, offset)[0]
    return offset == len(data)
