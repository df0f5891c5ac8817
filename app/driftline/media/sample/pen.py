"""Smooth shapes with transparency, drawn large and scaled down."""

from collections.abc import Sequence

import cv2
import numpy as np

from driftline.domain.arrays import Image
from driftline.media.sample.traffic import Colour

Point = tuple[float, float]


def mix(a: Colour, b: Colour, share: float) -> Colour:
    red, green, blue = (round(x + (y - x) * share) for x, y in zip(a, b, strict=True))
    return red, green, blue


def shade(colour: Colour, amount: float) -> Colour:
    """Towards white above 0, towards black below."""
    return mix(colour, (255, 255, 255) if amount > 0 else (0, 0, 0), abs(amount))


class Pen:
    """Draws on a clear RGBA sheet of `width` × `height` units, at `zoom` pixels to the unit."""

    def __init__(self, width: float, height: float, zoom: float) -> None:
        self._zoom = zoom
        self.sheet = np.zeros((round(height * zoom), round(width * zoom), 4), np.uint8)

    def shape(
        self,
        points: Sequence[Point],
        top: Colour,
        bottom: Colour | None = None,
        round_by: float = 0,
    ) -> None:
        """A polygon, shaded from `top` to `bottom`, with corners rounded by `round_by` units."""
        corners = np.round(_rounded(points, round_by) * self._zoom).astype(np.int32)
        if bottom is None:
            cv2.fillPoly(self.sheet, [corners], (*top, 255))
            return
        left, upper = np.maximum(corners.min(axis=0), 0)
        right, lower = corners.max(axis=0) + 1
        area = self.sheet[upper:lower, left:right]
        if area.size:
            mask = np.zeros(area.shape[:2], np.uint8)
            cv2.fillPoly(mask, [corners - (left, upper)], (1,))
            ramp = np.linspace((*top, 255), (*bottom, 255), len(area)).astype(np.uint8)
            fill = cv2.resize(ramp[:, None], mask.shape[::-1], interpolation=cv2.INTER_NEAREST)
            cv2.copyTo(fill, mask, area)

    def box(
        self,
        x1: float,
        y1: float,
        x2: float,
        y2: float,
        top: Colour,
        bottom: Colour | None = None,
        round_by: float = 0,
    ) -> None:
        self.shape([(x1, y1), (x2, y1), (x2, y2), (x1, y2)], top, bottom, round_by)

    def oval(self, x: float, y: float, radius: float, colour: Colour, squash: float = 1) -> None:
        centre = (round(x * self._zoom), round(y * self._zoom))
        axes = (round(radius * self._zoom), round(radius * squash * self._zoom))
        cv2.ellipse(self.sheet, centre, axes, 0, 0, 360, (*colour, 255), -1)

    def line(self, points: Sequence[Point], colour: Colour, width: float = 0.5) -> None:
        path = np.round(np.array(points) * self._zoom).astype(np.int32)
        cv2.polylines(self.sheet, [path], False, (*colour, 255), max(round(width * self._zoom), 1))

    def scaled(self, width: int, height: int) -> Image:
        """The drawing as RGBA, with its colours already multiplied by alpha."""
        small = cv2.resize(self.sheet, (width, height), interpolation=cv2.INTER_AREA)
        return np.asarray(small, np.uint8)


def _rounded(points: Sequence[Point], radius: float) -> np.ndarray:
    corners = np.array(points, np.float64)
    if not radius:
        return corners
    ends = []
    for neighbours in (np.roll(corners, 1, axis=0), np.roll(corners, -1, axis=0)):
        edge = neighbours - corners
        length = np.maximum(np.linalg.norm(edge, axis=1, keepdims=True), 1e-6)
        ends.append(corners + edge * np.minimum(radius / length, 0.5))
    t = np.linspace(0, 1, 6)[None, :, None]
    curve = (1 - t) ** 2 * ends[0][:, None] + 2 * t * (1 - t) * corners[:, None]
    return np.asarray(curve + t**2 * ends[1][:, None]).reshape(-1, 2)
