"""A Kalman filter on one box, for an object that moves steadily in perspective.

A box is its centre and the logarithms of its sides. All noise is in units of the box's own size,
which lets the four coordinates share one 2 × 2 covariance: three numbers, and no matrix to invert.
It is in plain floats, since for the few boxes of a frame NumPy's calls cost more than they save.
"""

from math import exp, log
from typing import TypeAlias

from driftline.domain.boxes import Box

MEASUREMENT_VARIANCE = 0.08**2
"""A detector's jitter, in sizes²."""
RESHAPING_VARIANCE = 0.25
"""A box that changes shape has merged with another or is partly hidden, so it is trusted less."""
ACCELERATION_DENSITY = 0.08
"""How fast the velocity of something at rest wanders, in sizes² / s³."""
ACCELERATION_BY_SPEED = 0.03
"""What each unit of squared speed adds to that: a car changes its speed by more than a walker."""
FIRST_VELOCITY_VARIANCE = 3.5**2
"""In (sizes / s)². Wide, because a car can pass its own length between two frames."""
MAX_GROWTH_PER_S = 2.0
"""Of a side's logarithm. A box that unfolds from the picture's edge grows faster, but briefly."""
MAX_APPROACH = 0.35
"""The most of its distance from the camera that one prediction covers. At 1 it would diverge."""

Pose: TypeAlias = tuple[float, float, float, float]
"""Centre x, centre y, log width and log height."""


def pose_of(box: Box) -> Pose:
    x1, y1, x2, y2 = box
    return (x1 + x2) / 2, (y1 + y2) / 2, log(max(x2 - x1, 1.0)), log(max(y2 - y1, 1.0))


def box_of(pose: Pose) -> Box:
    x, y, log_width, log_height = pose
    across, down = exp(log_width) / 2, exp(log_height) / 2
    return x - across, y - down, x + across, y + down


class BoxFilter:
    __slots__ = ("_covariance", "_pose_variance", "_rate", "_rate_variance", "pose")

    def __init__(self, pose: Pose) -> None:
        self.pose = pose
        self.halt()

    @property
    def spread(self) -> float:
        """The variance of where its next detection should be, in sizes²."""
        return self._pose_variance + MEASUREMENT_VARIANCE

    def halt(self) -> None:
        """Forget its velocity."""
        self._rate = 0.0, 0.0, 0.0, 0.0
        self._pose_variance = MEASUREMENT_VARIANCE
        self._covariance = 0.0
        self._rate_variance = FIRST_VELOCITY_VARIANCE

    def predict(self, elapsed_s: float) -> None:
        t = elapsed_s
        x, y, w, h = self.pose
        dx, dy, dw, dh = self._rate
        # A box's size goes as 1 / distance. So one that grows at rate g is 1 / (1 − g t) times as
        # large after t, and then crosses the picture faster by the square of that.
        zoom = 1 / (1 - _within((dw + dh) * t / 2, MAX_APPROACH))
        step = t * zoom
        x, y, w, h = self.pose = x + dx * step, y + dy * step, w + dw * step, h + dh * step
        dx, dy, _, _ = self._rate = dx * zoom * zoom, dy * zoom * zoom, dw, dh
        squared_speed = (dx * dx + dy * dy) * exp(-w - h)
        noise = (ACCELERATION_DENSITY + ACCELERATION_BY_SPEED * squared_speed) * t
        self._pose_variance += t * (2 * self._covariance + t * (self._rate_variance + noise / 3))
        self._covariance += t * (self._rate_variance + noise / 2)
        self._rate_variance += noise

    def correct(self, seen: Pose) -> None:
        x, y, w, h = self.pose
        dx, dy, dw, dh = self._rate
        ex, ey, ew, eh = seen[0] - x, seen[1] - y, seen[2] - w, seen[3] - h
        noise = MEASUREMENT_VARIANCE + RESHAPING_VARIANCE * (ew - eh) * (ew - eh)
        gain = self._pose_variance / (self._pose_variance + noise)
        rate_gain = self._covariance / (self._pose_variance + noise)
        self.pose = x + gain * ex, y + gain * ey, w + gain * ew, h + gain * eh
        self._rate = (
            dx + rate_gain * ex,
            dy + rate_gain * ey,
            _within(dw + rate_gain * ew, MAX_GROWTH_PER_S),
            _within(dh + rate_gain * eh, MAX_GROWTH_PER_S),
        )
        self._rate_variance -= rate_gain * self._covariance
        self._pose_variance = gain * noise
        self._covariance = rate_gain * noise


def _within(value: float, limit: float) -> float:
    return limit if value > limit else -limit if value < -limit else value
