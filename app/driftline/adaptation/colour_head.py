"""Fits a head for classes that people alone teach, which may differ by colour or by shape.

A class such as "ours" is one paint among many. A linear head gives it half of all paints, so the
colours get a Gaussian kernel, which gives it only what is near its examples.
"""

from collections.abc import Generator

import numpy as np
from scipy.special import expit

from driftline.adaptation.ridge import SHARPNESS, ColourKernel, Head, fit_head
from driftline.domain.arrays import Floats, Ints

_REACH = 2.5
"""Two examples at the mean distance are alike by e to the minus this. From 2 to 3 does as well."""
_LEAST_SPREAD = 0.02  # About that of one object's own crops.
_PENALTY = 0.2
_FREE_BIAS = 100.0  # Added to the kernel, it leaves the bias all but unpenalised.
_MOST_CENTRES = 300
"""Bounds the cost of a fit and of serving. Each class keeps an equal part, its latest."""
_FOLDS = 8
_DECISIVENESS = 4.0
"""The log odds of colour's say against shape's, for each standard error by which it leads."""
_WORST_ERROR = 1.0
"""That of a plainly wrong class. Beyond it, one mistaken answer would decide between the two."""


def fit_colour_head(
    features: Floats, colours: Floats, places: Floats, targets: Floats, answers: Ints
) -> Generator[None, None, Head]:
    """Rows with the same number in `answers` show one object, and share one answer's weight.

    Shape and colour each get a say by how well they predict answers that were left out.
    """
    _, objects, views = np.unique(answers, return_inverse=True, return_counts=True)
    weights = 1 / views[objects]
    most = max(_MOST_CENTRES // targets.shape[1], 1)
    latest = np.concatenate([np.flatnonzero(column)[-most:] for column in targets.T])

    def by_shape(rows: Ints) -> Head:
        return fit_head(features[rows], places[rows], targets[rows], weights[rows])

    def by_colour(rows: Ints) -> tuple[ColourKernel, Floats]:
        return _fit_kernel(colours[rows], targets[rows], weights[rows])

    leads = np.zeros(len(views))
    folds = objects[latest] % _FOLDS
    for fold in np.unique(folds):
        known = latest[folds != fold]
        asked = latest[folds == fold]
        if len(known):
            kernel, bias = by_colour(known)
            shaped = by_shape(known).logits(features[asked], places[asked])
            fitted = np.stack([shaped, kernel.logits(colours[asked]) + bias]) / SHARPNESS
            errors = np.minimum(np.square(fitted - targets[asked]).sum(axis=2), _WORST_ERROR)
            np.add.at(leads, objects[asked], (errors[0] - errors[1]) * weights[asked])
        yield
    say = float(expit(_DECISIVENESS * leads.sum() / (np.linalg.norm(leads) + 1e-9)))
    shape = by_shape(np.arange(len(targets)))
    kernel, bias = by_colour(latest)
    return Head(
        shape.matrix * (1 - say),
        shape.bias * (1 - say) + bias * say,
        ColourKernel(kernel.centres, kernel.gain, kernel.matrix * say),
    )


def _fit_kernel(colours: Floats, targets: Floats, weights: Floats) -> tuple[ColourKernel, Floats]:
    """Kernel ridge regression. Also gives the bias."""
    gain = _REACH / (2 * float(colours.var(axis=0).sum()) + _LEAST_SPREAD)
    likeness = ColourKernel(colours, gain, targets).likeness(colours).astype(np.float64)
    matrix = np.linalg.solve(likeness + _FREE_BIAS + np.diag(_PENALTY / weights), targets)
    matrix *= SHARPNESS
    bias = matrix.sum(axis=0) * _FREE_BIAS
    return ColourKernel(colours, gain, matrix.astype(np.float32)), bias.astype(np.float32)
