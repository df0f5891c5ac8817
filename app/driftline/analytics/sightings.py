"""One object in one frame, in the terms that events need."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from driftline.analytics.places import relative
from driftline.domain.boxes import Box, area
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
