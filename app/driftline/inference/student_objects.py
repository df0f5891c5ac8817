"""A stored student names its objects, so that it outlives a change in what is looked for."""

import json
from collections.abc import Sequence

import safetensors.torch
import torch

from driftline.domain.pipeline import DetectStage
from driftline.domain.relabelling import Rename, renamed
from driftline.inference.student import OBJECTS, Weights
from driftline.inference.student_compiler import load_weights, save_weights

_UNTRAINED_LOGIT = -3.0  # As in a new net.


def save_student(weights: Weights, stage: DetectStage) -> bytes:
    return _saved(weights, stage.labels)


def rename_objects(renames: Sequence[Rename], data: bytes) -> bytes:
    """A student that does not name its objects has only those of its pipeline file."""
    if (known := _objects_in(data)) is None:
        return data
    return _saved(load_weights(data), renamed(known, renames))


def load_student(data: bytes, stage: DetectStage) -> Weights:
    """With one output for each of the stage's objects. It finds none that are new to it."""
    weights = load_weights(data)
    known = _objects_in(data) or stage.as_written.labels
    return weights if tuple(known) == stage.labels else _aligned(weights, known, stage.labels)


def _saved(weights: Weights, objects: Sequence[str]) -> bytes:
    names = torch.tensor(list(json.dumps(objects).encode()), dtype=torch.uint8)
    return save_weights({**weights, OBJECTS: names})


def _objects_in(data: bytes) -> list[str] | None:
    names = safetensors.torch.load(data).get(OBJECTS)
    return None if names is None else list(json.loads(names.numpy().tobytes()))


def _aligned(weights: Weights, known: Sequence[str], wanted: Sequence[str]) -> Weights:
    def rows(value: torch.Tensor, blank: float) -> torch.Tensor:
        new = torch.full_like(value[0], blank)
        kept = [value[known.index(name)] if name in known else new for name in wanted]
        return torch.cat([torch.stack(kept), value[len(known) :]])

    return {
        **weights,
        "head.weight": rows(weights["head.weight"], 0.0),
        "head.bias": rows(weights["head.bias"], _UNTRAINED_LOGIT),
    }
