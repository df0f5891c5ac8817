"""Converts a plain ResNet into a trunk's graphs without importing torch."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np

from driftline.inference.backends.graph_builder import GraphBuilder
from driftline.inference.backends.onnx_runtime import OnnxRuntimeRunner
from driftline.inference.conversion import Conversion
from driftline.inference.hub import CONFIG, WEIGHTS, read_json
from driftline.inference.patterns import dead_leaves
from driftline.inference.resnet_graph import Checkpoint, ResNetWriter, normalised

_EXITS = 3
_PROBE_BATCH = 8


def convert_resnet(folder: Path, size: int, paths: Callable[[int], Path]) -> Conversion:
    for exit in range(_EXITS):
        with paths(exit).with_suffix(".weights").open("wb") as weights:
            paths(exit).write_bytes(_up_to(exit, folder, size, GraphBuilder(weights)))
    crops = dead_leaves(_PROBE_BATCH, size, size)
    expected = OnnxRuntimeRunner(paths(_EXITS - 1), optimise=False)(crops)
    return Conversion({"dims": [found.shape[1] for found in expected]}, crops, expected, None)


def _up_to(exit: int, folder: Path, size: int, op: GraphBuilder) -> bytes:
    settings = read_json(folder / CONFIG)["pretrained_cfg"]
    mean = np.array(settings["mean"])
    std = np.array(settings["std"])
    crops = op.input("crops", np.uint8, ["batch", size, size, 3])
    pixels = normalised(op, crops, 1 / (255 * std), -mean / std)
    stages = ResNetWriter(op, Checkpoint(folder / WEIGHTS)).stages(pixels)
    pooled = [op("ReduceMean", x, axes=[2, 3], keepdims=0) for x in islice(stages, 1, exit + 2)]
    return op.finish({name: ["batch", f"features_{n}"] for n, name in enumerate(pooled)})
