"""Holds a config against its model's own inputs and outputs, and fills in what it leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

import onnx

from driftline.domain.errors import ModelError
from driftline.domain.manifests import Batching
from driftline.domain.serving import DATATYPES, ServedConfig, TensorSpec
from driftline.inference.backends.interface import summarise

_DEFAULT_BATCH = 4
"""Triton's, for a model that can batch and whose config says nothing of its tensors."""


@dataclass(frozen=True, slots=True)
class Signature:
    """Whole shapes, with any batch dimension, in the order that the model takes and gives them."""

    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    unranked: frozenset[str] = frozenset()
    """The tensors of which the model does not even say how many dimensions they have."""


def read_signature(path: Path) -> Signature:
    try:
        graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    except Exception as error:  # Protobuf's errors, the file system's and its own all differ.
        raise ModelError(
            f"{path} is not an ONNX model: {summarise(error)}. Copy or export it again."
        ) from error
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [v for v in graph.input if v.name not in weights]
    outputs = list(graph.output)
    if not inputs or not outputs:
        raise ModelError(f"{path} has no inputs or no outputs. Copy or export it again.")
    return Signature(
        tuple(_spec(path, value) for value in inputs),
        tuple(_spec(path, value) for value in outputs),
        frozenset(v.name for v in (*inputs, *outputs) if not v.type.tensor_type.HasField("shape")),
    )


def complete(config: ServedConfig, signature: Signature) -> ServedConfig:
    """The same with its batch size and all its tensors. Raises `ModelError` if they disagree."""
    if config.max_batch is None:
        tensors = (*signature.inputs, *signature.outputs)
        if all(each.dims[:1] == (-1,) for each in tensors):
            batching = config.batching or Batching()
            max_batch = max(_DEFAULT_BATCH, *batching.preferred, 0)
            config = replace(config, max_batch=max_batch, batching=batching)
        else:
            config = replace(config, max_batch=0)
    if not config.max_batch and (given := config.batching) and _asks_for_batches(given):
        note = (
            f"Model {config.name} has a max_batch_size of 0, so its dynamic_batching forms no "
            "batches. Set max_batch_size, on a model whose first dimensions are free."
        )
        config = replace(config, notes=(*config.notes, note))
    inputs = _matched(config, "input", config.inputs, signature.inputs, signature.unranked)
    if missing := {each.name for each in signature.inputs} - {each.name for each in inputs}:
        raise ModelError(f"Model {config.name} also needs the input {min(missing)!r}. Add it.")
    outputs = _matched(config, "output", config.outputs, signature.outputs, signature.unranked)
    return replace(config, inputs=inputs, outputs=outputs)


def _asks_for_batches(batching: Batching) -> bool:
    """Otherwise it is there for its priorities or its queue policy."""
    return bool(batching.preferred or batching.max_delay_us) or batching == Batching()


def _spec(path: Path, value: Any) -> TensorSpec:
    kind = value.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type) if kind.elem_type else None
    if dtype is None or dtype not in DATATYPES:
        raise ModelError(
            f"{value.name!r} in {path} is of a type that Driftline does not support. "
            "Export it as a tensor of numbers or strings."
        )
    dims = tuple(axis.dim_value if axis.dim_value > 0 else -1 for axis in kind.shape.dim)
    return TensorSpec(value.name, DATATYPES[dtype], dims)


def _matched(
    config: ServedConfig,
    role: str,
    written: Sequence[TensorSpec],
    actual: Sequence[TensorSpec],
    unranked: frozenset[str],
) -> tuple[TensorSpec, ...]:
    batch = (-1,) if config.max_batch else ()
    by_name = {each.name: each for each in actual}
    specs = tuple(written) or tuple(replace(each, dims=each.dims[len(batch) :]) for each in actual)
    for spec in specs:
        subject = f"Model {config.name}: the {role} {spec.name!r}"
        if sum(other.name == spec.name for other in specs) > 1:
            raise ModelError(f"{subject} is in its config twice. Keep one.")
        if (own := by_name.get(spec.name)) is None:
            raise ModelError(f"{subject} is not in the model, which has {', '.join(by_name)}.")
        if own.datatype != spec.datatype:
            raise ModelError(f"{subject} is {own.datatype}, not {spec.datatype}. Change data_type.")
        if spec.reshape is not None and not _may_reshape(spec.dims, spec.reshape):
            raise ModelError(f"{subject} cannot be reshaped to a different size. Change reshape.")
        if spec.name in unranked:
            if not written:
                raise ModelError(f"{subject} has no shape in the model. Give it in the config.")
            continue
        shape = (*batch, *(spec.dims if spec.reshape is None else spec.reshape))
        fixed_one = config.max_batch == 1 and own.dims[:1] == (1,)
        if not _agrees((1, *shape[1:]) if fixed_one else shape, own.dims):
            raise ModelError(
                f"{subject} has the shape {list(own.dims)} in the model, but {list(shape)} by its "
                "config. Change dims, or max_batch_size, which puts a -1 first unless it is 0."
            )
    return specs


def _agrees(written: Sequence[int], own: Sequence[int]) -> bool:
    """A config may fix a length that the model leaves free, but not the reverse."""
    return len(written) == len(own) and all(b in (-1, a) for a, b in zip(written, own, strict=True))


def _may_reshape(dims: Sequence[int], shape: Sequence[int]) -> bool:
    free = dims.count(-1)
    return free == shape.count(-1) and prod(dims) == prod(shape)
