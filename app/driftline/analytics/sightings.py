"""One object in one frame, in the terms that events need."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from driftline.analytics.places import relative
from driftline.domain.boxes import Box
from driftline.domain.pipeline import UNKNOWN
from driftline.domain.results import Attribute, FoundObject, Standing

_EDGE_SHARE = 0.005
_CUT_OFF_QUALITY = 0.4
"""A box this near the picture's edge is cut off, and its snapshot is worth only this much."""
_UPRIGHT_RATIO = 1.6
"""Height to width. Someone on foot has 2 to 3, and a lorry from behind less than 1.5."""


class Sighting(NamedTuple):
    box: Box
    """As parts of the picture."""
    label: str
    score: float
    attributes: Mapping[str, Attribute]
    """Only those that are known."""
    track: int | None
    standing: Standing = Standing.CONFIRMED
    appearance: bytes = b""
    is_upright: bool = False


def sighting_of(found: FoundObject, width: int, height: int) -> Sighting:
    box = relative(found.box, width, height)
    known = {stage: each for stage, each in found.attributes.items() if each.label != UNKNOWN}
    upright = is_upright(found.box)
    return Sighting(
        box, found.label, found.score, known, found.track, found.standing, found.appearance, upright
    )


def is_upright(box: Box) -> bool:
    """The box is in pixels."""
    x1, y1, x2, y2 = box
    return y2 - y1 > _UPRIGHT_RATIO * (x2 - x1)


def quality_of(sighting: Sighting) -> float:
    """A snapshot is better the larger and surer its object is, and worse if that is cut off."""
    x1, y1, x2, y2 = sighting.box
    is_whole = min(x1, y1, 1 - x2, 1 - y2) > _EDGE_SHARE
    return sighting.score * math.sqrt(area(sighting.box)) * (1.0 if is_whole else _CUT_OFF_QUALITY)


def area(box: Box) -> float:
    return max(box[2] - box[0], 0.0) * max(box[3] - box[1], 0.0)


def shared_area(a: Box, b: Box) -> float:
    if a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]:
        return 0.0
    return (min(a[2], b[2]) - max(a[0], b[0])) * (min(a[3], b[3]) - max(a[1], b[1]))


def overlap(a: Box, b: Box) -> float:
    """Intersection over union. For one pair, this is many times as fast as NumPy."""
    shared = shared_area(a, b)
    return shared and shared / (area(a) + area(b) - shared)
