"""Finds out how to feed and read a user's file, by trying it in ONNX Runtime."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from driftline.domain.errors import ModelError
from driftline.domain.manifests import DetectorManifest
from driftline.inference.backends.interface import Array, Runner
from driftline.inference.backends.onnx_runtime import OnnxRuntimeRunner
from driftline.inference.conversion import Conversion
from driftline.inference.detectors.codecs import STRIDE
from driftline.inference.detectors.onnx_files import graph
from driftline.inference.detectors.onnx_files.codec import OnnxCodec
from driftline.inference.detectors.onnx_files.layouts import Layout
from driftline.inference.detectors.onnx_files.recognition import (
    MOST_LISTED,
    ORIENTED,
    UnreadableError,
    are_spread,
    recognise,
)
from driftline.inference.patterns import dead_leaves

_DTYPES = {"tensor(float)": "float32", "tensor(float16)": "float16", "tensor(uint8)": "uint8"}
_ANY_BATCH = 1024
_LEAST_SIDES = (STRIDE, 5 * STRIDE)
"""An end-to-end model picks its 300 best cells, and an input must have that many."""
_SCORE_SLACK = 0.01
_LARGEST_RELATIVE = 2  # A box in shares of the picture may reach a little beyond it.


def inspect_file(manifest: DetectorManifest, copy: Path) -> Conversion:
    """The facts are an `OnnxCodec`'s. If the file must be changed to run, that goes to `copy`."""
    try:
        return _inspect(manifest, copy)
    except UnreadableError as error:
        raise ModelError(f"{manifest.source} {error}") from None


def _inspect(manifest: DetectorManifest, copy: Path) -> Conversion:
    path = Path(manifest.source)
    model = graph.read_graph(path)
    if any(value.name == graph.SIZES_INPUT for value in model.graph.input):
        graph.write_without_sizes(path, copy)
        path = copy
    reference = OnnxRuntimeRunner(path, optimise=False)
    inputs = reference.session.get_inputs()
    metadata = reference.session.get_modelmeta().custom_metadata_map
    _check_task(metadata.get("task"))
    codec = _first_guess(manifest, inputs, metadata)

    (picture,) = dead_leaves(1, manifest.size, manifest.size)
    pixels = codec.encode(picture, None)[None]
    names = [output.name for output in reference.session.get_outputs()]
    outputs = dict(zip(names, reference(pixels), strict=True))
    found = recognise(outputs, pixels.shape[2:], codec.classes, metadata.get("task"))
    usual = found.layout.value.pixels
    if usual == "rgb" and graph.divides_by_255(model, inputs[0].name):
        usual = "rgb-255"
    codec = replace(
        codec,
        layout=found.layout,
        classes=found.classes,
        outputs=found.outputs,
        pixels=manifest.pixels or usual,
    )
    codec = codec if codec.shape else _with_least_side(codec, reference)

    pixels = codec.encode(picture, None)[None]
    expected = reference(pixels)
    _check_values(codec, pixels, expected)
    if inputs[0].shape[0] != 1 and _takes_batches(codec, reference, pixels, expected):
        is_unrolled = codec.layout is Layout.LIST and "NonMaxSuppression" in graph.operators(model)
        # Ultralytics loops over as many pictures as it was exported with, and leaves others empty.
        codec = replace(
            codec, max_batch=int(metadata.get("batch", 1)) if is_unrolled else _ANY_BATCH
        )
    return Conversion(codec.to_facts(), pixels, expected, None)


def _check_task(task: str | None) -> None:
    if task == "obb":
        raise UnreadableError(ORIENTED)
    if task not in (None, "detect", "segment", "pose"):
        raise UnreadableError(
            f"was exported for the task `{task}`, which gives no boxes. "
            "Use a model that was trained for the task `detect`."
        )


def _first_guess(
    manifest: DetectorManifest, inputs: list[Any], metadata: Mapping[str, str]
) -> OnnxCodec:
    """Enough to make an input that the file accepts."""
    if len(inputs) != 1:
        raise UnreadableError(
            f"has the inputs {', '.join(each.name for each in inputs)}, and Driftline has only a "
            "picture to give it. Export it with that one input."
        )
    (given,) = inputs
    axes = [n if isinstance(n, int) else None for n in given.shape]
    if given.type not in _DTYPES or len(axes) != 4 or axes[1] not in (3, None) or axes[3] == 3:
        raise UnreadableError(
            f"takes a {given.type} of shape {given.shape}. Export it with a float or uint8 input "
            "of batch × 3 × height × width."
        )
    if axes[0] not in (1, None):
        raise UnreadableError(
            f"takes exactly {axes[0]} pictures at a time. "
            "Export it again with a batch of 1 or a dynamic one."
        )
    classes = manifest.classes or _named_classes(metadata.get("names", ""))
    if not classes:
        raise UnreadableError(
            "does not name its classes. List them, in order, under `classes` in the manifest of "
            f"model {manifest.name}, or write `classes: coco` if it was trained on COCO."
        )
    shape = (axes[2] or manifest.size, axes[3] or manifest.size) if axes[2] or axes[3] else None
    return OnnxCodec(classes, manifest.size, shape, _DTYPES[given.type])


def classes_in_file(path: Path) -> tuple[str, ...]:
    """Those that its metadata names, read without preparing it to run."""
    try:
        metadata = {each.key: each.value for each in graph.read_graph(path).metadata_props}
    except UnreadableError as error:
        raise ModelError(f"{path} {error}") from None
    return _named_classes(metadata.get("names", ""))


def _named_classes(text: str) -> tuple[str, ...]:
    """Ultralytics writes a Python dict from index to name, and older versions a list."""
    try:
        names = ast.literal_eval(text)
        if isinstance(names, dict):
            names = [names[index] for index in sorted(names, key=int)]
    except (ValueError, SyntaxError, TypeError):
        return ()
    return tuple(map(str, names)) if isinstance(names, list | tuple) else ()


def _with_least_side(codec: OnnxCodec, reference: Runner) -> OnnxCodec:
    """A file may declare any shape and run only some. Stretching models are trained on a square."""
    if codec.layout.value.fit != "stretch":
        for side in _LEAST_SIDES:
            if _try(reference, np.zeros((1, 3, side, side), codec.dtype)) is not None:
                return replace(codec, least_side=side)
    side = STRIDE * -(-codec.size // STRIDE)
    return replace(codec, shape=(side, side))


def _check_values(codec: OnnxCodec, pixels: Array, outputs: list[Array]) -> None:
    part = codec.part(outputs, 0)
    if any(np.isnan(output).any() for output in part):
        raise UnreadableError(
            "gives values that are not numbers. Check `pixels` in the manifest, "
            "or export it again in float32."
        )
    boxes, scores = codec.unpack(part, pixels.shape[2:])
    if scores.min(initial=0) < -_SCORE_SLACK or scores.max(initial=0) > 1 + _SCORE_SLACK:
        raise UnreadableError(
            f"gives scores from {scores.min():.3g} to {scores.max():.3g}, not from 0 to 1. "
            "Check `classes` in the manifest, and export it with its last sigmoid."
        )
    is_bunched = len(boxes) > MOST_LISTED and not are_spread(boxes[:, ::2], pixels.shape[2:])
    if is_bunched or 0 < np.abs(boxes).max(initial=0) <= _LARGEST_RELATIVE:
        raise UnreadableError(
            "gives boxes that are not in pixels, where its layout has them so. Check `classes` in "
            "the manifest, and export it straight to ONNX, not by way of another format."
        )


def _takes_batches(
    codec: OnnxCodec, reference: Runner, pixels: Array, expected: list[Array]
) -> bool:
    """A trace can bake in the batch that it saw, whatever its input declares."""
    outputs = _try(reference, np.concatenate([np.zeros_like(pixels), pixels]))
    if outputs is None:
        return False
    if codec.layout is not Layout.FLAT_LIST and any(len(outputs[n]) != 2 for n in codec.outputs):
        return False
    return codec.parts_agree(codec.part(outputs, 1), codec.part(expected, 0), "f32")


def _try(reference: Runner, pixels: Array) -> list[Array] | None:
    try:
        return reference(pixels)
    except Exception:  # ONNX Runtime's errors share no narrower base class.
        return None
