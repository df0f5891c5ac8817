"""How much of each colour a crop shows. A trunk's features say more of shape than of paint."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from driftline.domain.arrays import Floats, Image
from driftline.domain.pipeline import REGIONS, ClassifyStage

if TYPE_CHECKING:
    from driftline.inference.backends.graph_tail import GraphTail

_HUES = 24
_LEVELS = (0.3, 0.55, 0.8, 1.0)
"""Square roots of brightness. Each has a bin for every hue, and one for grey."""
COLOURS = (_HUES + 1) * len(_LEVELS)

_STEP = 4  # Every fourth pixel each way is plenty for a histogram.
_SPREAD = 0.3
"""Of the crop's side: how fast a pixel's say falls from the middle, where the object is."""
_GREY = 0.2
"""The chroma, over the root of the brightness, below which a pixel's hue is mostly noise."""
_SHARPNESS = 40.0  # A pixel is then shared between the two or three nearest bins.
_OPPONENTS = np.array([[1, 0], [-0.5, 0.866], [-0.5, -0.866]], np.float32)
_ANGLES = np.arange(_HUES) * math.tau / _HUES
_RING = [(0.0, 0.0), *zip(0.9 * np.cos(_ANGLES), 0.9 * np.sin(_ANGLES), strict=True)]
_BINS = np.array([(*hue, level) for hue in _RING for level in _LEVELS], np.float32)
_TO_BINS = 2 * _SHARPNESS * _BINS.T
_OFFSETS = -_SHARPNESS * np.square(_BINS).sum(axis=1)


def sees_colours(stage: ClassifyStage) -> bool:
    """The teacher's classes are shapes, and a fixed region's colours follow the weather."""
    return not stage.taught and stage.upstream != REGIONS


def with_colours(features: Floats, crops: Image) -> Floats:
    return np.hstack([features, colour_shares(crops)])


def colour_shares(crops: Image) -> Floats:
    """N × `COLOURS`: the square roots of a soft histogram, so each row is a unit vector."""
    weights = _weights(crops.shape[1])
    pixels = crops[:, ::_STEP, ::_STEP].reshape(len(crops), len(weights), 3) / np.float32(255)
    brightness = pixels.max(axis=2, keepdims=True) + 1 / 255
    chroma = pixels @ _OPPONENTS
    hue = chroma / np.sqrt(np.square(chroma).sum(axis=2, keepdims=True) + _GREY**2 * brightness)
    points = np.concatenate([hue, np.sqrt(brightness)], axis=2)
    return np.asarray(np.sqrt(weights @ softmax(points @ _TO_BINS + _OFFSETS, axis=2)))


def write_colour_shares(op: "GraphTail", crops: str, size: int) -> str:
    """`colour_shares`, in an ONNX graph."""
    sampled = op("Slice", crops, [0, 0], [size, size], [1, 2], [_STEP, _STEP])
    pixels = op("Div", op("CastLike", op("Reshape", sampled, [0, -1, 3]), 0.0), 255.0)
    brightness = op("Add", op("ReduceMax", pixels, axes=[2]), 1 / 255)
    chroma = op("MatMul", pixels, _OPPONENTS)
    squares = op("Add", op("ReduceSumSquare", chroma, axes=[2]), op("Mul", brightness, _GREY**2))
    points = op("Concat", op("Div", chroma, op("Sqrt", squares)), op("Sqrt", brightness), axis=2)
    bins = op("Softmax", op("Add", op("MatMul", points, _TO_BINS), _OFFSETS), axis=2)
    return op("Sqrt", op("Flatten", op("MatMul", _weights(size)[None], bins)))


def _weights(size: int) -> Floats:
    along = np.exp(-np.square((np.arange(0, size, _STEP) / size - 0.5) / _SPREAD) / 2)
    return np.asarray(np.outer(along, along).ravel() / along.sum() ** 2, np.float32)
