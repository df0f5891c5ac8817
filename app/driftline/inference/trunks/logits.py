"""A timm classifier with its own head, from normalised N × 3 × size × size floats to logits."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from driftline.domain.arrays import Floats
from driftline.domain.manifests import ClassifierManifest
from driftline.inference.backends.graph_builder import GraphBuilder
from driftline.inference.backends.onnx_runtime import OnnxRuntimeRunner
from driftline.inference.cache import entry_for
from driftline.inference.conversion import Conversion, cached_facts, convert, exported, graph_path
from driftline.inference.hub import CONFIG, WEIGHTS, fetch, read_json
from driftline.inference.network import Network
from driftline.inference.patterns import dead_leaves
from driftline.inference.resnet_graph import Checkpoint, ResNetWriter
from driftline.inference.trunks.trunk import is_plain_resnet

if TYPE_CHECKING:
    from torch import nn

_GRAPH = "logits"
_CALIBRATION_PICTURES = 16


def load_classifier(
    manifest: ClassifierManifest, max_batch: int, cache_dir: Path
) -> tuple[Network, int]:
    """Fetch and convert it, or take that from `cache_dir`. Also gives its number of classes."""
    folder = fetch(manifest)
    size = manifest.size
    assert folder is not None
    entry = entry_for(cache_dir, _GRAPH, folder, size)
    plain = is_plain_resnet(folder)
    recipe = partial(_write_resnet if plain else _trace, folder, size)
    facts = cached_facts(entry) or convert(manifest.name, recipe, entry, isolate=not plain)
    classes = facts["classes"]

    def calibration() -> list[Floats]:
        return np.split(_pictures(folder, size, _CALIBRATION_PICTURES), 4)

    module = partial(_module, folder, size)
    largest = (max(max_batch, 1), 3, size, size)
    return Network(_GRAPH, entry, exported(entry, _GRAPH), module, largest, calibration), classes


def _pictures(folder: Path, size: int, count: int) -> Floats:
    settings = read_json(folder / CONFIG).get("pretrained_cfg", {})
    pixels = dead_leaves(count, size, size, seed=1) / 255
    pixels = (pixels - settings.get("mean", 0.5)) / settings.get("std", 0.25)
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)


def _module(folder: Path, size: int) -> "nn.Module":
    from driftline.inference.trunks.backbone import Backbone

    model: nn.Module = Backbone(folder, size).model
    return model


def _write_resnet(folder: Path, size: int, draft: Path) -> Conversion:
    path = graph_path(draft, _GRAPH)
    weights = Checkpoint(folder / WEIGHTS)
    with path.with_suffix(".weights").open("wb") as file:
        op = GraphBuilder(file)
        pictures = op.input("input", np.float32, ["batch", 3, size, size])
        *_, maps = ResNetWriter(op, weights).stages(pictures)
        logits = op("Flatten", op("GlobalAveragePool", maps))
        if "fc.weight" in weights.names:
            logits = op("Gemm", logits, weights.get("fc.weight"), weights.get("fc.bias"), transB=1)
        path.write_bytes(op.finish({logits: ["batch", "classes"]}))
    pixels = _pictures(folder, size, 1)
    expected = OnnxRuntimeRunner(path, optimise=False)(pixels)
    return Conversion({"classes": expected[0].shape[1]}, pixels, expected, None)


def _trace(folder: Path, size: int, draft: Path) -> Conversion:
    from driftline.inference.backends.export import trace
    from driftline.inference.backends.pytorch import TorchRunner

    module = _module(folder, size)
    pixels = _pictures(folder, size, 2)
    expected = TorchRunner(module)(pixels)
    graph_path(draft, _GRAPH).write_bytes(trace(module, [pixels], {0: "batch"}))
    return Conversion({"classes": expected[0].shape[1]}, pixels, expected, None)
