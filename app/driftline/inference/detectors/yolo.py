"""A user's ONNX file with YOLO-style output."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from driftline.domain.arrays import Floats, Image
from driftline.domain.detections import Proposals
from driftline.domain.errors import ModelError
from driftline.domain.manifests import DetectorManifest
from driftline.inference.backends.interface import Array, Precision
from driftline.inference.conversion import Conversion
from driftline.inference.detectors.codecs import STRIDE, corners, resize, wanted_side
from driftline.inference.detectors.interface import MIN_TOTAL_SCORE, proposals
from driftline.inference.patterns import dead_leaves

Layout: TypeAlias = Literal["v8", "v8-rows", "v5", "final"]
"""v8: a column for each anchor, of box and class scores. v8-rows: the same, transposed.
v5: a row for each anchor, with objectness after the box. final: rows of corners, score and class.
"""

_PADDING = 114
_MAX_FINAL_ROWS = 1000
_DTYPES = {"tensor(float)": "float32", "tensor(float16)": "float16"}


@dataclass(frozen=True, slots=True)
class YoloCodec:
    """Pictures keep their aspect, and are centred on a grey ground, as in YOLO's training."""

    classes: tuple[str, ...]
    size: int
    shape: tuple[int, int] | None
    """The height and width that the file demands, if it does."""
    dtype: str
    layout: Layout
    max_batch: int

    def encode(self, image: Image, side: int | None) -> Array:
        scale = wanted_side(image, self.size, side) / max(image.shape[:2])
        height, width = self.shape or (
            STRIDE * max(1, -(-round(n * scale) // STRIDE)) for n in image.shape[:2]
        )
        left, top, inner_width, inner_height = _letterbox(image, height, width)
        ground = np.full((3, height, width), _PADDING, self.dtype)
        picture = resize(image, inner_height, inner_width).transpose(2, 0, 1)
        ground[:, top : top + inner_height, left : left + inner_width] = picture
        ground /= 255
        return ground

    def decode(self, outputs: Sequence[Array], encoded: Array, image: Image) -> Proposals:
        boxes, scores = self._unpack(outputs[0].astype(np.float32, copy=False))
        left, top, width, height = _letterbox(image, *encoded.shape[1:])
        scale = np.tile([image.shape[1] / width, image.shape[0] / height], 2)
        return proposals((boxes - (left, top, left, top)) * scale, scores, self.classes, image)

    def _unpack(self, output: Floats) -> tuple[Floats, Floats]:
        if self.layout == "final":
            return output[:, :4], output[:, 4:5] * (output[:, 5:] == np.arange(len(self.classes)))
        rows = output.T if self.layout == "v8" else output
        scores = rows[:, 5:] * rows[:, 4:5] if self.layout == "v5" else rows[:, 4:]
        hopeful = scores.sum(axis=1) >= MIN_TOTAL_SCORE
        return corners(rows[hopeful, :4]), scores[hopeful]


def _letterbox(image: Image, height: int, width: int) -> tuple[int, int, int, int]:
    """The left, top, width and height of the picture within the input."""
    scale = min(height / image.shape[0], width / image.shape[1])
    inner_height, inner_width = (max(1, round(n * scale)) for n in image.shape[:2])
    return (width - inner_width) // 2, (height - inner_height) // 2, inner_width, inner_height


def anchors_agree(actual: Sequence[Array], expected: Sequence[Array], precision: Precision) -> bool:
    """Value by value, since a norm would see only the boxes, which dwarf the scores."""
    tolerance = 0.005 if precision == "f32" else 0.03
    if actual[0].shape != expected[0].shape:
        return False
    return bool(np.isclose(actual[0], expected[0], rtol=tolerance, atol=tolerance).mean() >= 0.999)


def inspect_yolo(manifest: DetectorManifest, draft: Path) -> Conversion:
    """Nothing needs converting. ONNX Runtime, with no optimisation, is the reference."""
    from driftline.inference.backends.onnx_runtime import OnnxRuntimeRunner

    reference = OnnxRuntimeRunner(Path(manifest.source), optimise=False)
    inputs = reference.session.get_inputs()
    axes = [n if isinstance(n, int) else None for n in inputs[0].shape]
    dtype = _DTYPES.get(inputs[0].type)
    if len(inputs) > 1 or dtype is None or len(axes) != 4 or axes[0] not in (1, None):
        raise _wrong_input(manifest)
    if axes[1] not in (3, None):
        raise _wrong_input(manifest)
    shape = (axes[2] or manifest.size, axes[3] or manifest.size) if axes[2] or axes[3] else None
    metadata = reference.session.get_modelmeta().custom_metadata_map
    classes = manifest.classes or _named_classes(metadata.get("names", ""))
    if not classes:
        raise ModelError(
            f"{manifest.source} does not name its classes. List them, in order, under `classes` "
            f"in the manifest of model {manifest.name}."
        )
    codec = YoloCodec(classes, manifest.size, shape, dtype, "v8", 1)
    pixels = codec.encode(dead_leaves(1, manifest.size, manifest.size)[0], None)[None]
    expected = reference(pixels)
    layout = _layout(manifest, expected[0], len(classes))
    facts = {"classes": classes, "shape": shape, "dtype": dtype, "layout": layout}
    return Conversion(facts | {"batched": axes[0] is None}, pixels, expected, None)


def _wrong_input(manifest: DetectorManifest) -> ModelError:
    return ModelError(
        f"{manifest.source} must have one float input, of batch × 3 × height × width. "
        "Export it again that way, with a batch of 1 or a dynamic one."
    )


def _named_classes(text: str) -> tuple[str, ...]:
    """Ultralytics writes a Python dict from index to name, and older versions a list."""
    try:
        names = ast.literal_eval(text)
        if isinstance(names, dict):
            names = [names[index] for index in sorted(names, key=int)]
    except (ValueError, SyntaxError, TypeError):
        return ()
    return tuple(map(str, names)) if isinstance(names, list | tuple) else ()


def _layout(manifest: DetectorManifest, output: Array, classes: int) -> Layout:
    if output.ndim == 3:
        _, rows, columns = output.shape
        # With one or two classes the width fits other layouts too, but their scores are not whole.
        last = output[0, :, -1]
        if columns == 6 and rows <= _MAX_FINAL_ROWS and (last == np.rint(last)).all():
            return "final"
        if rows == 4 + classes and columns > rows:
            return "v8"
        if columns in (4 + classes, 5 + classes):
            return "v5" if columns == 5 + classes else "v8-rows"
        if rows == 4 + classes:
            return "v8"
    raise ModelError(
        f"{manifest.source} gives an output of shape {list(output.shape)}, which is no YOLO layout "
        f"for {classes} classes. Check `classes` in the manifest, and that it is a detection model."
    )
