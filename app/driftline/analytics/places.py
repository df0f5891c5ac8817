"""Where one object stands towards one zone or line. Boxes are parts of the picture, from 0 to 1.

An object is where it meets the ground: at the bottom centre of its box. Boxes jitter, so an edge
counts as passed only by a margin, which grows with the box.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from driftline.domain.boxes import Box
from driftline.domain.layout import Line, Point, Zone
from driftline.domain.results import FoundObject, FrameResult

_MARGIN = 0.2
_WIDEST_MARGIN = 0.02
_INSET = 1e-3
"""A box that the picture's edge cuts off is still in a zone that reaches that edge."""
_LEFT_S = 2.0
"""Passing traffic hides the foot of a box for a moment, which is not leaving."""


def relative(box: Box, width: int, height: int) -> Box:
    return box[0] / width, box[1] / height, box[2] / width, box[3] / height


def foot(box: Box) -> Point:
    x, y = (box[0] + box[2]) / 2, box[3]
    return min(max(x, _INSET), 1 - _INSET), min(max(y, _INSET), 1 - _INSET)


def is_wanted(labels: Collection[str], names: Iterable[str]) -> bool:
    """Whether a zone or line with these labels counts an object that has these names."""
    wanted = {label.casefold() for label in labels}
    return not wanted or any(name.casefold() in wanted for name in names)


def in_zone(zone: Zone, result: FrameResult) -> list[FoundObject]:
    """The objects that stand in it in this frame, and that it counts."""
    area = Area(zone)
    return [
        found
        for found in result.objects
        if found.region is None
        and is_wanted(zone.labels, (found.label, *(a.label for a in found.attributes.values())))
        and area.depth(relative(found.box, result.width, result.height)) >= 0
    ]


class Area:
    def __init__(self, zone: Zone) -> None:
        self.zone = zone
        self._contour = np.array(zone.points, np.float32)

    def depth(self, box: Box) -> float:
        """How far inside the box stands, in margins. Negative outside."""
        margin = _MARGIN * (box[2] - box[0] + box[3] - box[1]) / 2
        distance = cv2.pointPolygonTest(self._contour, foot(box), True)
        return distance / min(max(margin, 1e-6), _WIDEST_MARGIN)


@dataclass(slots=True)
class Stay:
    """One object's time in one zone."""

    since_s: float
    entered: bool = False
    """False while it has been seen only once, just inside the edge."""
    announced: bool = False
    dwelt: bool = False
    outside_s: float | None = None

    def goes_on(self, depth: float, now_s: float) -> bool:
        self.entered |= depth >= 1 or (depth >= 0 and now_s > self.since_s)
        if depth > -1:
            self.outside_s = None
        elif self.outside_s is None:
            self.outside_s = now_s
        if not self.entered:
            return depth >= 0
        return self.outside_s is None or now_s - self.outside_s < _LEFT_S


class Crossing:
    """One object's side of one line."""

    __slots__ = ("_along", "_normal", "_offset", "_right", "_through", "line")

    def __init__(self, line: Line, box: Box) -> None:
        self.line = line
        dx, dy = line.end[0] - line.start[0], line.end[1] - line.start[1]
        length = math.hypot(dx, dy)
        self._normal = -dy / length, dx / length
        self._along, self._offset = self._place(box)
        self._right = self._offset > 0
        self._through = False

    def move(self, box: Box) -> str | None:
        """The direction in which it has just crossed, between the line's ends."""
        along, offset = self._place(box)
        if (offset > 0) != (self._offset > 0):
            share = self._offset / (self._offset - offset)
            self._through = 0 <= self._along + share * (along - self._along) <= 1
        self._along, self._offset = along, offset
        if (offset > 0) == self._right:
            return None
        across = abs(self._normal[0]) * (box[2] - box[0]) + abs(self._normal[1]) * (box[3] - box[1])
        if abs(offset) < min(_MARGIN * across, _WIDEST_MARGIN):
            return None
        self._right = offset > 0
        return self.line.directions[not self._right] if self._through else None

    def _place(self, box: Box) -> tuple[float, float]:
        """How far along the line, from 0 to 1 between its ends, and how far to its right."""
        (x, y), (x1, y1), (x2, y2) = foot(box), self.line.start, self.line.end
        dx, dy = x2 - x1, y2 - y1
        along = ((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy)
        return along, (x - x1) * self._normal[0] + (y - y1) * self._normal[1]
