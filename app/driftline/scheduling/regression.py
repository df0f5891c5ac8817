"""Fits a cost curve to a profiler's timings, and to live ones on parts of a GPU."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import median

import numpy as np

from driftline.scheduling.costs import CostCurve

# The plainest comes first, and another must fit clearly better to displace it.
_EXPONENTS = (1.0, 0.9, 1.1, 0.8, 1.2, 0.7, 1.3, 0.6, 0.5)
_CLEARLY = 0.8


@dataclass(frozen=True, slots=True)
class CostPoint:
    items: int
    p50_ns: float
    p99_ns: float
    share: float = 1.0


def fit_curve(measurements: Sequence[CostPoint]) -> CostCurve:
    """Non-linear least squares on relative error, with no negative term.

    The medians give the shape, because a p99 from a short profile is one noisy run. The median
    ratio of p99 to p50 then lifts it to the worst case.
    """
    if not measurements or any(min(m.items, m.p50_ns, m.share) <= 0 for m in measurements):
        raise ValueError("a cost curve needs measurements with positive sizes, shares and times")
    sizes = {m.items for m in measurements}
    shares = {m.share for m in measurements}
    exponents = _EXPONENTS if len(sizes) > 2 else (1.0,)
    serials = np.linspace(0, 1, 21).tolist() if len(shares) > 1 else [0.0]
    fits = {
        exponent: min(
            (_fit(measurements, exponent, *rest) for rest in product(serials, _terms(len(sizes)))),
            key=lambda fit: fit[0],
        )
        for exponent in exponents
    }
    error, curve = min(fits.values(), key=lambda fit: fit[0])
    if error + 1e-12 > _CLEARLY * fits[1.0][0]:
        curve = fits[1.0][1]
    tail = max(1.0, median(m.p99_ns / m.p50_ns for m in measurements))
    return replace(curve, fixed_ns=curve.fixed_ns * tail, item_ns=curve.item_ns * tail, tail=tail)


def fit_shares(profile: CostCurve, slowdowns: Mapping[float, float]) -> CostCurve:
    """Refit a curve's level and serial part, given how many times slower it ran at each share.

    The profile itself stands for the whole card, until the model has run there.
    """
    points = {1.0: 1.0, **slowdowns}
    if len(points) == 1:
        return profile.scaled(points[1.0])
    rows = np.array([[1 / slowdown, 1 / share / slowdown] for share, slowdown in points.items()])
    weights = np.linalg.lstsq(rows, np.ones(len(rows)))[0]
    if weights.min() < 0:
        # Slower or faster than Amdahl's law allows. Then live timings outrank the profile.
        serial = float(weights[1] < 0)
        level = median(x / (serial + (1 - serial) / share) for share, x in slowdowns.items())
        return replace(profile.scaled(level), serial=serial)
    level = float(weights.sum())
    return replace(profile.scaled(level), serial=float(weights[0]) / level)


def _terms(sizes: int) -> list[tuple[int, ...]]:
    """Which of the fixed and the per-item term to fit. One size cannot tell them apart."""
    return [(1,), (0, 1), (0,)] if sizes > 1 else [(1,)]


def _fit(
    measurements: Sequence[CostPoint], exponent: float, serial: float, terms: tuple[int, ...]
) -> tuple[float, CostCurve]:
    rows = np.array(
        [
            np.array([1.0, m.items**exponent]) * (serial + (1 - serial) / m.share) / m.p50_ns
            for m in measurements
        ]
    )
    weights = np.zeros(2)
    weights[list(terms)] = np.linalg.lstsq(rows[:, terms], np.ones(len(rows)))[0]
    weights = weights.clip(min=0)
    error = float(np.square(rows @ weights - 1).sum())
    return error, CostCurve(float(weights[0]), float(weights[1]), exponent, serial)
