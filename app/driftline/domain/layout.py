"""What the user has drawn on a camera's picture."""

from dataclasses import dataclass
from typing import TypeAlias

Point: TypeAlias = tuple[float, float]
"""x and y as parts of the upright picture, from 0 to 1, so that they follow a change of size."""
Polygon: TypeAlias = tuple[Point, ...]


@dataclass(frozen=True, slots=True)
class Zone:
    name: str
    points: Polygon
    labels: tuple[str, ...] = ()
    """The objects or classes that count here. Empty means all."""
    dwell_s: float | None = None
    """An object that stays this long raises a further event."""


@dataclass(frozen=True, slots=True)
class Line:
    name: str
    start: Point
    end: Point
    labels: tuple[str, ...] = ()
    directions: tuple[str, str] = ("in", "out")
    """The names for crossing to its right and to its left, looking from `start` to `end`."""


@dataclass(frozen=True, slots=True)
class Layout:
    zones: tuple[Zone, ...] = ()
    lines: tuple[Line, ...] = ()
    ignore: tuple[Polygon, ...] = ()
    """Objects and motion here are not reported."""
    privacy: tuple[Polygon, ...] = ()
    """Blacked out as frames are decoded, before any model, viewer or file sees them."""
