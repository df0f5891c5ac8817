"""A Kalman filter over many boxes at once, for objects that move steadily in perspective.

A box is its centre and the logarithms of its sides. All noise is in units of the box's own size,
which lets the four coordinates share one 2 × 2 covariance: three numbers a box, and no matrix to
invert.
"""

import numpy as np

from driftline.domain.arrays import Floats, Ints, Mask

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

_POSE = slice(0, 4)
_RATE = slice(4, 8)
_VELOCITY = slice(4, 6)
_GROWTH = slice(6, 8)
_POSE_VAR = 8
_COVAR = 9
_RATE_VAR = 10


def poses_of(boxes: Floats) -> Floats:
    """N × 4 of centre x, centre y, log width and log height."""
    near = boxes[:, :2]
    far = boxes[:, 2:]
    sides = np.maximum(far - near, 1.0)
    return np.concatenate([(near + far) * 0.5, np.log(sides)], axis=1, dtype=np.float64)


def boxes_of(poses: Floats) -> Floats:
    half = np.exp(poses[:, 2:]) * 0.5
    return np.concatenate([poses[:, :2] - half, poses[:, :2] + half], axis=1)


class BoxFilter:
    """One row for each box that is being followed."""

    def __init__(self) -> None:
        self._rows: Floats = np.zeros((0, 11))

    @property
    def poses(self) -> Floats:
        return self._rows[:, _POSE]

    @property
    def spreads(self) -> Floats:
        """The variance of where each box's next detection should be, in sizes²."""
        return self._rows[:, _POSE_VAR] + MEASUREMENT_VARIANCE

    def add(self, poses: Floats) -> None:
        rows = np.zeros((len(poses), 11))
        rows[:, _POSE] = poses
        rows[:, _POSE_VAR] = MEASUREMENT_VARIANCE
        rows[:, _RATE_VAR] = FIRST_VELOCITY_VARIANCE
        self._rows = np.concatenate([self._rows, rows])

    def keep(self, rows: Mask) -> None:
        self._rows = self._rows[rows]

    def halt(self) -> None:
        """Forget every velocity."""
        self._rows[:, _RATE] = 0
        self._rows[:, _POSE_VAR:] = MEASUREMENT_VARIANCE, 0, FIRST_VELOCITY_VARIANCE

    def predict(self, elapsed_s: float) -> None:
        t = elapsed_s
        rows = self._rows
        # A box's size goes as 1 / distance. So one that grows at rate g is 1 / (1 − g t) times as
        # large after t, and then crosses the picture faster by the square of that.
        approach = (rows[:, 6:7] + rows[:, 7:8]) * (0.5 * t)
        zoom = 1 / (1 - np.minimum(np.maximum(approach, -MAX_APPROACH), MAX_APPROACH))
        rows[:, _POSE] += rows[:, _RATE] * (t * zoom)
        rows[:, _VELOCITY] *= zoom * zoom
        carry = np.array([[1, 0, 0], [2 * t, 1, 0], [t * t, t, 1]])
        squared_speed = np.square(rows[:, _VELOCITY]).sum(axis=1) * np.exp(-rows[:, 2] - rows[:, 3])
        density = ACCELERATION_DENSITY + ACCELERATION_BY_SPEED * squared_speed
        noise = density[:, None] * (t**3 / 3, t * t / 2, t)
        rows[:, _POSE_VAR:] = rows[:, _POSE_VAR:] @ carry + noise

    def correct(self, indices: Ints, poses: Floats) -> None:
        rows = self._rows[indices]
        error = poses - rows[:, _POSE]
        noise = MEASUREMENT_VARIANCE + RESHAPING_VARIANCE * np.square(error[:, 2:3] - error[:, 3:4])
        gains = rows[:, _POSE_VAR:_RATE_VAR] / (rows[:, _POSE_VAR, None] + noise)
        rows[:, _POSE] += gains[:, :1] * error
        rows[:, _RATE] += gains[:, 1:] * error
        rows[:, _GROWTH] = rows[:, _GROWTH].clip(-MAX_GROWTH_PER_S, MAX_GROWTH_PER_S)
        rows[:, _RATE_VAR] -= gains[:, 1] * rows[:, _COVAR]
        rows[:, _POSE_VAR:_RATE_VAR] = gains * noise
        self._rows[indices] = rows
