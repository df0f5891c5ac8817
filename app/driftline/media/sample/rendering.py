"""What every sample scene gives: a picture with a sensor's grain, and its exact truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Image, Ints
from driftline.media.sample.traffic import HEIGHT, WIDTH

PixelBox: TypeAlias = tuple[int, int, int, int]

MIN_VISIBLE_PIXELS = 12
"""An object with less of its width in the picture is not in the truth."""

_SPARE_ROWS = 120
OVERLAY_ROWS = HEIGHT + _SPARE_ROWS
"""A window that jumps about a taller sheet gives fresh rain and noise for one addition each."""
_GRAIN_LEVELS = 7


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    boxes: Floats
    """N × 4, as x1, y1, x2, y2, cut to the picture."""
    classes: tuple[str, ...]
    """`car`, `truck`, `bus` or `person`."""
    tracks: Ints
    visible: Floats
    """The share of each object that is inside the picture."""


@dataclass(frozen=True, slots=True, eq=False)
class Rendering:
    rgb: Image
    truth: Truth


def truth_of(objects: Sequence[tuple[str, int, PixelBox]]) -> Truth:
    """From each object's class, track and whole box, which may reach beyond the sides."""
    seen = [
        (name, track, box)
        for name, track, box in objects
        if min(box[2], WIDTH) - max(box[0], 0) >= MIN_VISIBLE_PIXELS
    ]
    whole = np.array([box for _, _, box in seen], np.float32).reshape(-1, 4)
    boxes = np.clip(whole, 0, WIDTH)
    return Truth(
        boxes=boxes,
        classes=tuple(name for name, _, _ in seen),
        tracks=np.array([track for _, track, _ in seen], np.int64),
        visible=(boxes[:, 2] - boxes[:, 0]) / (whole[:, 2] - whole[:, 0]),
    )


def draw_grain(rng: np.random.Generator) -> Image:
    levels = rng.integers(0, _GRAIN_LEVELS, (OVERLAY_ROWS, WIDTH, 1), np.uint8)
    return np.repeat(levels, 3, axis=2)


def overlay_at(sheet: Image, time_s: float) -> Image:
    row = round(time_s * 1000) * 7919 % 1009 % _SPARE_ROWS
    return sheet[row : row + HEIGHT]


def finish_picture(rgb: Image, grain: Image, time_s: float) -> None:
    """Add the grain, and mark the picture as drawn."""
    cv2.add(rgb, overlay_at(grain, time_s), rgb)
    rgb[8:28, 8:108] //= 3
    cv2.putText(
        rgb, "SYNTHETIC", (15, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3, 1, cv2.LINE_AA
    )
