"""Where one object stands towards one zone or line. Boxes are parts of the picture, from 0 to 1.

An object is where it meets the ground: at the bottom centre of its box. Boxes jitter, so an edge
counts as passed only by a margin, which grows with the box. That margin is kept small for a near
object, which may have little room beyond the edge, so it must also have swung far enough in all.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from driftline.domain.boxes import Box
from driftline.domain.frames import REPEAT_S
from driftline.domain.layout import Line, Point, Zone
from driftline.domain.results import FoundObject, FrameResult

_MARGIN = 0.2  # Of the box's size.
_WIDEST_MARGIN = 0.02  # Of the picture.
_SWING = 0.25
"""Of the box's size. Jitter of a few percent never spans this much, however long it is watched."""
_INSET = 1e-3
"""A box that the picture's edge cuts off is still in a zone that reaches that edge."""
_LEFT_S = 2.0
"""Passing traffic hides the foot of a box for a moment, which is not leaving."""
_BACK_SIGHTINGS = 10
_BACK_S = 1.5
"""One that stands just outside a zone is seldom inside it so often in a row by jitter, or for so
long by swaying. It needs both to enter again."""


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
    outline = ZoneOutline(zone)
    return [
        found
        for found in result.objects
        if found.region is None
        and is_wanted(zone.labels, (found.label, *(a.label for a in found.attributes.values())))
        and outline.depth(relative(found.box, result.width, result.height)) >= 0
    ]


class ZoneOutline:
    def __init__(self, zone: Zone) -> None:
        self.zone = zone
        self._contour = np.array(zone.points, np.float32)

    def depth(self, box: Box) -> float:
        """How far inside the box stands, in margins. Negative outside."""
        return cv2.pointPolygonTest(self._contour, foot(box), True) / _zone_margin(box)


def _zone_margin(box: Box) -> float:
    margin = _MARGIN * (box[2] - box[0] + box[3] - box[1]) / 2
    return min(max(margin, 1e-6), _WIDEST_MARGIN)


def _is_beyond_jitter(depth: float, box: Box) -> bool:
    """Whether it is half a swing from a zone's edge, on either side."""
    return abs(depth) * _zone_margin(box) >= _SWING / 2 * max(box[2] - box[0], box[3] - box[1])


@dataclass(slots=True)
class ZonePresence:
    """One object's time in one zone."""

    since_s: float
    """When it came in. While it lingers, when it was last outside."""
    entered: bool = False
    """False while it has been seen only for a moment, just inside the edge."""
    announced: bool = False
    dwelt: bool = False
    outside_s: float | None = None
    lingering: bool = False
    """It has left, but stands so near the edge that jitter alone could bring it back."""
    sightings_inside: int = 0
    """In a row, while it lingers."""

    def step(self, depth: float, box: Box, now_s: float) -> "ZonePresence | None":
        """What follows from this sighting: the same presence, a new one, or none."""
        if self.lingering:
            return self._linger(depth, box, now_s)
        self.entered |= depth >= 1 or (depth >= 0 and now_s - self.since_s >= REPEAT_S)
        if depth > -1:
            self.outside_s = None
        elif self.outside_s is None:
            self.outside_s = now_s
        if not self.entered:
            return self if depth >= 0 else None
        if self.outside_s is None or now_s - self.outside_s < _LEFT_S:
            return self
        return ZonePresence(now_s, lingering=True)._linger(depth, box, now_s)

    def _linger(self, depth: float, box: Box, now_s: float) -> "ZonePresence | None":
        if depth < 0:
            self.sightings_inside = 0
            self.since_s = now_s
            return None if _is_beyond_jitter(depth, box) else self
        self.sightings_inside += 1
        has_stayed = self.sightings_inside >= _BACK_SIGHTINGS and now_s - self.since_s >= _BACK_S
        is_back = has_stayed or _is_beyond_jitter(depth, box)
        return ZonePresence(now_s, entered=True) if is_back else self


class LineSide:
    """One object's side of one line."""

    __slots__ = ("_along", "_farthest", "_normal", "_offset", "_right", "_through", "line")

    def __init__(self, line: Line, box: Box) -> None:
        self.line = line
        dx, dy = line.end[0] - line.start[0], line.end[1] - line.start[1]
        length = math.hypot(dx, dy)
        self._normal = -dy / length, dx / length
        self._along, self._offset = self._place(box)
        self._right = self._offset > 0
        self._farthest = abs(self._offset)  # From the line, on the side that it counts as on.
        self._through = False

    def move(self, box: Box) -> str | None:
        """The direction in which it has just crossed, between the line's ends."""
        along, offset = self._place(box)
        if (offset > 0) != (self._offset > 0):
            share = self._offset / (self._offset - offset)
            self._through = 0 <= self._along + share * (along - self._along) <= 1
        self._along = along
        self._offset = offset
        if (offset > 0) == self._right:
            self._farthest = max(self._farthest, abs(offset))
            return None
        across = abs(self._normal[0]) * (box[2] - box[0]) + abs(self._normal[1]) * (box[3] - box[1])
        if abs(offset) < min(_MARGIN * across, _WIDEST_MARGIN):
            return None
        if self._farthest + abs(offset) < _SWING * across:
            return None
        self._right = offset > 0
        self._farthest = abs(offset)
        return self.line.directions[not self._right] if self._through else None

    def _place(self, box: Box) -> tuple[float, float]:
        """How far along the line, from 0 to 1 between its ends, and how far to its right."""
        (x, y) = foot(box)
        (x1, y1) = self.line.start
        (x2, y2) = self.line.end
        dx, dy = x2 - x1, y2 - y1
        along = ((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy)
        return along, (x - x1) * self._normal[0] + (y - y1) * self._normal[1]
