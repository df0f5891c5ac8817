"""Pictures in, and proposals out, for a file whose layout is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from driftline.domain.arrays import Floats, Image
from driftline.domain.detections import Proposals
from driftline.domain.manifests import PixelFormat
from driftline.domain.score_scales import SIGMOID
from driftline.inference.backends.interface import Array, Precision
from driftline.inference.detectors.codecs import STRIDE, resize, wanted_side
from driftline.inference.detectors.hub_config import IMAGENET_MEAN, IMAGENET_STD
from driftline.inference.detectors.interface import MIN_TOTAL_SCORE, proposals
from driftline.inference.detectors.onnx_files.layouts import Layout, Shape, Unpacked

_PADDING = 114
_COMPARED_ROWS = 20


@dataclass(frozen=True, slots=True)
class OnnxCodec:
    classes: tuple[str, ...]
    size: int
    shape: Shape | None
    """The height and width that the file demands, if it does."""
    dtype: str
    layout: Layout = Layout.V8
    outputs: tuple[int, ...] = (0,)
    pixels: PixelFormat = "rgb"
    least_side: int = STRIDE
    max_batch: int = 1

    def to_facts(self) -> dict[str, Any]:
        facts = {field.name: getattr(self, field.name) for field in fields(self)}
        return facts | {"layout": self.layout.name}

    @classmethod
    def from_facts(cls, facts: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in facts.items()
        }
        values["layout"] = Layout[facts["layout"]]
        return cls(**values)

    def encode(self, image: Image, side: int | None) -> Array:
        scale = wanted_side(image, self.size, side) / max(image.shape[:2])
        shape = self._shape_for(round(image.shape[0] * scale), round(image.shape[1] * scale))
        left, top, width, height = self._place(image, shape)
        picture = resize(image, height, width).transpose(2, 0, 1)
        ground = np.full((3, *shape), _PADDING, self.dtype)
        ground[:, top : top + height, left : left + width] = (
            picture[::-1] if self.pixels.startswith("bgr") else picture
        )
        if self.dtype != "uint8" and not self.pixels.endswith("255"):
            ground /= 255
            if self.pixels == "imagenet":
                ground -= np.reshape(IMAGENET_MEAN, (3, 1, 1))
                ground /= np.reshape(IMAGENET_STD, (3, 1, 1))
        return ground

    def part(self, outputs: Sequence[Array], index: int) -> list[Array]:
        if self.layout is Layout.FLAT_LIST:
            return [outputs[0][outputs[0][:, 0] == index]]
        return [outputs[number][index] for number in self.outputs]

    def decode(self, outputs: Sequence[Array], encoded: Array, image: Image) -> Proposals:
        shape = encoded.shape[1], encoded.shape[2]
        boxes, scores = self.unpack(outputs, shape)
        hopeful = scores.sum(axis=1) >= MIN_TOTAL_SCORE
        left, top, width, height = self._place(image, shape)
        scale = np.tile([image.shape[1] / width, image.shape[0] / height], 2)
        boxes = (boxes[hopeful] - (left, top, left, top)) * scale
        return proposals(boxes, scores[hopeful], self.classes, image, SIGMOID)

    def unpack(self, outputs: Sequence[Array], shape: Shape) -> Unpacked:
        floats = [output.astype(np.float32, copy=False) for output in outputs]
        return self.layout.value.unpack(floats, shape, len(self.classes))

    def agrees(
        self, actual: Sequence[Array], expected: Sequence[Array], precision: Precision
    ) -> bool:
        """Whether two runs on one picture of the usual size say the same."""
        return self.parts_agree(self.part(actual, 0), self.part(expected, 0), precision)

    def parts_agree(
        self, actual: Sequence[Array], expected: Sequence[Array], precision: Precision
    ) -> bool:
        if not self.layout.value.is_ranked:
            return all(
                _values_agree(*pair, precision) for pair in zip(actual, expected, strict=True)
            )
        if any(np.isnan(output).any() for output in actual):
            return False
        shape = self._shape_for(self.size, self.size)
        ours, theirs = (
            np.hstack([boxes / max(shape), scores])
            for boxes, scores in (self.unpack(each, shape) for each in (actual, expected))
        )
        return _best_have_twins(ours, theirs, precision) and _best_have_twins(
            theirs, ours, precision
        )

    def _shape_for(self, height: int, width: int) -> Shape:
        height, width = (max(self.least_side, STRIDE * -(-n // STRIDE)) for n in (height, width))
        return self.shape or (height, width)

    def _place(self, image: Image, shape: Shape) -> tuple[int, int, int, int]:
        """The left, top, width and height of the picture within the input."""
        fit = self.layout.value.fit
        if fit == "stretch":
            return 0, 0, shape[1], shape[0]
        scale = min(shape[0] / image.shape[0], shape[1] / image.shape[1])
        height, width = (max(1, round(n * scale)) for n in image.shape[:2])
        if fit == "corner":
            return 0, 0, width, height
        return (shape[1] - width) // 2, (shape[0] - height) // 2, width, height


def _values_agree(actual: Array, expected: Array, precision: Precision) -> bool:
    """Value by value, since a norm would see only the boxes, which dwarf the scores."""
    tolerance = 0.005 if precision == "f32" else 0.03
    if actual.shape != expected.shape:
        return False
    return bool(np.isclose(actual, expected, rtol=tolerance, atol=tolerance).mean() >= 0.999)


def _best_have_twins(rows: Floats, others: Floats, precision: Precision) -> bool:
    """Nine in ten of the best rows, of box and scores. Rounding can replace the worst ones."""
    tolerance = 0.01 if precision == "f32" else 0.05
    best = rows[np.argsort(-rows[:, 4:].max(axis=1))[:_COMPARED_ROWS]]
    twins = [(np.abs(others - row).max(axis=1) <= tolerance).any() for row in best]
    return bool(sum(twins) >= 0.9 * len(twins))
