"""Post-training int8 for the convolutions and large matrix products of an OpenVINO graph.

A FakeQuantize on a layer's input, and integer weights behind a scale, are the pattern that the CPU
plugin turns into integer kernels. Everything else, attention included, stays in f32.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from driftline.domain.errors import ModelError
from driftline.inference.backends.interface import Array
from driftline.inference.backends.open_vino import OpenVinoBackend

# Without VNNI, x86 adds pairs of u8 × i8 products in 16 bits, and 8-bit weights overflow them.
_WEIGHT_LIMIT = 63
# Below this many weights, rounding a product's input costs as much as integers save.
_LARGE_MATRIX = 2**19


def quantise(graph: Any, batches: Iterable[Array]) -> list[list[Array]]:
    """Rewrite `graph` in place. Returns the outputs that it gave for each batch beforehand.

    Each layer's input gets the whole range that it reached on `batches`. Clipping outliers would
    gain a little on this scene, and lose much more when the light changes.
    """
    layers = _layers(graph)
    if not layers:
        raise ModelError("The model has no layer that int8 would speed up.")
    ranges, outputs = _observe(graph.clone(), batches)
    names = {layer.get_name() for layer in layers}
    rounded = set()
    for layer, source, (low, high) in zip(
        layers, [layer.input_value(0) for layer in layers], ranges, strict=True
    ):
        if (key := (source.get_node().get_name(), source.get_index())) not in rounded:
            rounded.add(key)
            _round_activations(source, low, high, names)
        _round_weights(layer)
    graph.validate_nodes_and_infer_types()
    return outputs


def save(graph: Any, path: Path) -> None:
    """Writes `path`, which must end in .xml, and the weights beside it."""
    try:
        ov.save_model(graph, path, compress_to_fp16=False)
    except RuntimeError as error:
        raise OSError(f"cannot write {path.name}") from error


def _weights(layer: Any) -> Array | None:
    source = layer.input_value(1).get_node()
    is_fixed = source.get_type_name() == "Constant" and source.get_element_type() == ov.Type.f32
    return np.asarray(source.data) if is_fixed else None


def _layers(graph: Any) -> list[Any]:
    return [
        node
        for node in graph.get_ordered_ops()
        if node.get_type_name() in ("Convolution", "MatMul")
        and (weights := _weights(node)) is not None
        and (
            node.get_type_name() == "Convolution"
            or (weights.ndim == 2 and weights.size >= _LARGE_MATRIX)
        )
    ]


def _observe(graph: Any, batches: Iterable[Array]) -> tuple[Array, list[list[Array]]]:
    """The lowest and highest input of each layer, and the graph's own outputs."""
    extremes = []
    for layer in _layers(graph):
        source = layer.input_value(0)
        axes = np.arange(source.get_partial_shape().rank.get_length())
        extremes += [ops.reduce_min(source, axes), ops.reduce_max(source, axes)]
    ranges = ops.result(ops.concat([ops.unsqueeze(e, 0) for e in extremes], 0))
    # Operators run in the order that the results need them. Were the ranges last, every layer's
    # input would be held until the end.
    watched = ov.Model([ranges, *graph.get_results()], graph.get_parameters())
    runner = OpenVinoBackend().compile_graph(watched)
    answers = [runner(batch) for batch in batches]
    seen = np.array([answer.pop(0) for answer in answers])
    return np.stack([seen[:, 0::2].min(axis=0), seen[:, 1::2].max(axis=0)], axis=1), answers


def _round_activations(source: Any, low: float, high: float, layers: set[str]) -> None:
    # Zero must be exactly representable, or padding would shift every border.
    high = max(high, -low, 1e-6)
    limits = np.float32(0 if low >= 0 else -high * 128 / 127), np.float32(high)
    readers = source.get_target_inputs()
    rounded = ops.fake_quantize(source, *limits, *limits, 256).output(0)
    feeds_convolution = any(r.get_node().get_type_name() == "Convolution" for r in readers)
    for reader in readers:
        node = reader.get_node()
        # A skip connection that reads the same bytes lets a whole residual block stay in integers.
        is_skip = feeds_convolution and node.get_type_name() == "Add"
        if is_skip or node.get_name() in layers:
            reader.replace_source_output(rounded)


def integer_weights(weights: Array, axes: tuple[int, ...] | None = None) -> tuple[Array, Array]:
    """Symmetric, and the step of each output channel. `axes` are all but that channel's."""
    axes = axes or tuple(range(1, weights.ndim))
    steps = np.maximum(np.abs(weights).max(axis=axes, keepdims=True), 1e-12) / _WEIGHT_LIMIT
    taps = int(np.prod(weights.shape[2:]))
    integers = _round_kernels((weights / steps).reshape(-1, taps)).reshape(weights.shape)
    return integers.astype(np.int8), steps.astype(np.float32)


def _round_weights(layer: Any) -> None:
    weights = _weights(layer)
    assert weights is not None
    outputs_last = layer.get_type_name() == "MatMul" and not layer.get_attributes()["transpose_b"]
    integers, steps = integer_weights(weights, (0,) if outputs_last else None)
    scaled = ops.multiply(ops.convert(ops.constant(integers), "f32"), ops.constant(steps))
    layer.input(1).replace_source_output(scaled.output(0))


def _round_kernels(kernels: Array) -> Array:
    """Round each row so that its sum survives too, by turning the closest calls the other way.

    Neighbouring pixels are alike, so most of a kernel's error is the error in its sum. This makes
    7-bit weights about as faithful as plainly rounded 8-bit ones (after SQuant, Guo et al., 2022).
    """
    integers: Array = np.rint(kernels)
    if kernels.shape[1] == 1:
        return integers
    errors = kernels - integers
    owed = np.rint(errors.sum(axis=1))
    rows = np.flatnonzero(owed)
    while len(rows):
        step = np.sign(owed[rows])
        taps = (errors[rows] * step[:, None]).argmax(axis=1)
        integers[rows, taps] += step
        errors[rows, taps] -= step
        owed[rows] -= step
        rows = rows[owed[rows] != 0]
    return np.asarray(np.clip(integers, -_WEIGHT_LIMIT, _WEIGHT_LIMIT))
