"""A classifier head on frozen features, solved in one step by ridge regression."""

import math
from dataclasses import dataclass

import numpy as np

from driftline.domain.arrays import Floats

GEOMETRY = 9
"""The number of values that `geometry` gives for a box."""

_PENALTY = 1.5  # On inputs of unit spread. Less fits the labels' mistakes, and more blurs classes.
_GEOMETRY_GAIN = 10.0
"""A few of these stand beside hundreds of features, and would otherwise be drowned out."""
SHARPNESS = 6.0  # Turns fitted values, which lie near 0 to 1, into logits.
_BALANCE_FLOOR = 0.05  # Of all weight, added to each class's so that a lone crop cannot dominate.


def geometry(boxes: Floats, size: tuple[int, int]) -> Floats:
    """Size and place. To a fixed camera, a lorry is above all large for where it stands."""
    rows = []
    (width, height) = size
    for x1, y1, x2, y2 in boxes.tolist():
        w, h = math.log(max((x2 - x1) / width, 1e-3)), math.log(max((y2 - y1) / height, 1e-3))
        x, y = (x1 + x2) / width / 2 - 0.5, y2 / height - 0.5
        rows.append((w, h, x, y, x * x, y * y, x * y, w * y, h * y))
    return np.array(rows, np.float32).reshape(-1, GEOMETRY)


@dataclass(frozen=True, slots=True, eq=False)
class ColourKernel:
    """Logits from how like each example's colours a crop's are. Colours are unit vectors."""

    centres: Floats
    gain: float
    matrix: Floats
    """Examples × classes."""

    def likeness(self, colours: Floats) -> Floats:
        return np.asarray(np.exp(2 * self.gain * (colours @ self.centres.T - 1)))

    def logits(self, colours: Floats) -> Floats:
        return self.likeness(colours) @ self.matrix


@dataclass(frozen=True, slots=True, eq=False)
class Head:
    matrix: Floats
    """(The trunk's features + `GEOMETRY`) × classes."""
    bias: Floats
    colours: ColourKernel | None = None

    def logits(self, features: Floats, places: Floats) -> Floats:
        """A crop's colours may follow the trunk's features."""
        dim = len(self.matrix) - GEOMETRY
        logits = features[:, :dim] @ self.matrix[:dim] + places @ self.matrix[dim:] + self.bias
        return logits + self.colours.logits(features[:, dim:]) if self.colours else logits

    def probabilities(self, features: Floats, places: Floats) -> Floats:
        logits = self.logits(features, places)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def fit_head(features: Floats, places: Floats, targets: Floats, weights: Floats) -> Head:
    """`targets` are N × classes probabilities. Rare classes are weighted up towards a balance."""
    classes = targets.argmax(axis=1)
    totals = np.bincount(classes, weights)
    weights = weights / (totals[classes] + _BALANCE_FLOOR * totals.sum())
    weights = (weights / weights.sum()).astype(np.float32)

    inputs = np.hstack([features, places]).astype(np.float32)
    mean = weights @ inputs
    prior = weights @ targets
    inputs -= mean
    spread = np.sqrt(weights @ np.square(inputs))
    # The floors keep a value that hardly varied in training from being blown up later.
    spread[:-GEOMETRY] += 0.3 * spread[:-GEOMETRY].mean() + 1e-6
    spread[-GEOMETRY:] = np.maximum(spread[-GEOMETRY:], 0.02) / _GEOMETRY_GAIN
    roots = np.sqrt(weights)[:, None]
    inputs *= roots / spread
    gram = (inputs.T @ inputs).astype(np.float64) + _PENALTY * np.eye(inputs.shape[1])
    matrix = np.linalg.solve(gram, inputs.T @ ((targets - prior) * roots)) / spread[:, None]
    bias = prior - mean @ matrix
    return Head((matrix * SHARPNESS).astype(np.float32), (bias * SHARPNESS).astype(np.float32))
