"""A model that clients call by name, as its folder in a repository describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from driftline.domain.errors import UserError
from driftline.domain.manifests import (
    BackendName,
    Batching,
    ClassifierManifest,
    InstanceGroup,
    Precision,
)
from driftline.domain.pipeline import Pipeline

Tensor: TypeAlias = NDArray[Any]
"""One of the datatype `BYTES` holds `bytes` objects."""

BYTES = "BYTES"
DTYPES: Mapping[str, np.dtype[Any]] = MappingProxyType(
    {
        "BOOL": np.dtype(bool),
        **{f"UINT{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
        **{f"INT{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
        **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
        BYTES: np.dtype(object),
    }
)
DATATYPES = MappingProxyType({dtype: name for name, dtype in DTYPES.items()})


class RequestError(UserError):
    """A client's request is malformed, or does not suit its model."""


class OverloadError(UserError):
    """There is no room for a request now. It may be sent again later."""


class DeadlineError(UserError):
    """A request could not be served in the time that it allowed."""


class UnavailableError(UserError):
    """A model is known, but is not loaded or could not be."""


@dataclass(frozen=True, slots=True)
class TensorSpec:
    name: str
    datatype: str
    dims: tuple[int, ...]
    """Without the batch dimension. -1 is any length."""
    reshape: tuple[int, ...] | None = None
    """The same as the model file has it, where that differs."""
    labels: tuple[str, ...] = ()
    """The names of an output's classes."""
    layout: str = ""
    """`NCHW` or `NHWC`, for clients that prepare pictures by the config."""


def shape_fits(shape: Sequence[int], dims: Sequence[int]) -> bool:
    return len(shape) == len(dims) and all(d in (-1, n) for n, d in zip(shape, dims, strict=True))


@dataclass(frozen=True, slots=True)
class WarmInput:
    datatype: str
    dims: tuple[int, ...]
    data: Literal["zero", "random"] | Path


@dataclass(frozen=True, slots=True)
class WarmUp:
    name: str
    batch: int
    count: int
    inputs: Mapping[str, WarmInput]


@dataclass(frozen=True, slots=True)
class ServedConfig:
    name: str
    versions: Mapping[int, Path | ClassifierManifest | Pipeline]
    """What each version is: an ONNX file, a timm classifier, or a whole pipeline."""
    max_batch: int | None = None
    """0 if its tensors have no batch dimension. None leaves that to the model file."""
    inputs: tuple[TensorSpec, ...] = ()
    """Like `outputs`: if empty, those of the model file."""
    outputs: tuple[TensorSpec, ...] = ()
    instances: tuple[InstanceGroup, ...] = ()
    batching: Batching | None = None
    """None runs each request alone."""
    warm_ups: tuple[WarmUp, ...] = ()
    backend: BackendName | None = None
    precision: Precision | None = None
    notes: tuple[str, ...] = field(default=(), compare=False)
    """Settings that were given and have no effect."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    """For clients to read from the model's config."""
