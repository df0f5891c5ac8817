"""A stored student names its objects, so that it outlives a change in what is looked for."""

import json
from collections.abc import Sequence

import safetensors.torch
import torch

from driftline.domain.pipeline import DetectStage
from driftline.inference.student import OBJECTS, Weights
from driftline.inference.student_compiler import load_weights, save_weights

_UNTRAINED_LOGIT = -3.0  # As in a new net.


def save_student(weights: Weights, stage: DetectStage) -> bytes:
    names = torch.tensor(list(json.dumps(stage.labels).encode()), dtype=torch.uint8)
    return save_weights({**weights, OBJECTS: names})


def load_student(data: bytes, stage: DetectStage) -> Weights:
    """With one output for each of the stage's objects. It finds none that are new to it."""
    weights = load_weights(data)
    names = safetensors.torch.load(data).get(OBJECTS)
    known = stage.as_written.labels if names is None else json.loads(names.numpy().tobytes())
    return weights if tuple(known) == stage.labels else _aligned(weights, known, stage.labels)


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
