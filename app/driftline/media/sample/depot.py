"""Things to teach on the sample road: a fleet's vehicles, a gate, and a balloon."""

import functools
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from driftline.domain.arrays import Image
from driftline.media.sample.pen import Pen, shade
from driftline.media.sample.rendering import PixelBox
from driftline.media.sample.sprites import Sprite, as_sprite
from driftline.media.sample.traffic import PAINTS, WIDTH, Flow, Lane, Vehicle

FLEET_PAINT = PAINTS[4]
GATE_BOX: PixelBox = (470, 118, 570, 182)
GATE_EVERY_S = 6.0
"""It is open or closed for this long, which is twice what a region's state needs to settle."""

_FLEET_SHARE = 0.4
_FULLY_PAINTED = {"car": 0, "truck": 2, "bus": 1}
"""The style in which each kind has its paint all over."""
_BALLOON_SIZE = (44, 60)
_BALLOON_SPEED = 80  # Pixels a second.
_BALLOON_PATH = WIDTH + 200
"""In pixels, of which the part beyond the picture is a pause between two balloons."""
_NIGHT_DIMMING = 0.6


@dataclass(frozen=True, slots=True)
class FleetFlow:
    """The usual traffic, in which some vehicles are the fleet's and no other has its paint."""

    seed: int

    def at(self, time_s: float, lanes: Sequence[Lane]) -> list[tuple[Vehicle, float]]:
        return [(self._painted(vehicle), x) for vehicle, x in Flow(self.seed).at(time_s, lanes)]

    def _painted(self, vehicle: Vehicle) -> Vehicle:
        draw = random.Random(f"{self.seed} {vehicle.track}")
        if draw.random() < _FLEET_SHARE:
            return replace(vehicle, paint=FLEET_PAINT, style=_FULLY_PAINTED[vehicle.kind])
        return replace(vehicle, paint=draw.choice([x for x in PAINTS if x != FLEET_PAINT]))


def is_gate_open(time_s: float) -> bool:
    return int(time_s / GATE_EVERY_S) % 2 == 1


def balloon_box(time_s: float) -> PixelBox:
    """It may lie outside the picture. Each balloon flies at a height of its own."""
    flight, along = divmod(time_s * _BALLOON_SPEED, _BALLOON_PATH)
    width, height = _BALLOON_SIZE
    left = round(along) - width
    top = round(40 + 10 * math.sin(flight * 2.4) + 6 * math.sin(time_s))
    return left, top, left + width, top + height


def draw_depot(rgb: Image, time_s: float, darkness: float) -> None:
    light = round(1 - _NIGHT_DIMMING * darkness, 1)
    _gate(is_gate_open(time_s), light).paste(rgb, *GATE_BOX[:2])
    _balloon(light).paste(rgb, *balloon_box(time_s)[:2])


@functools.cache
def _gate(is_open: bool, light: float) -> Sprite:
    width, height = GATE_BOX[2] - GATE_BOX[0], GATE_BOX[3] - GATE_BOX[1]
    pen = Pen(width, height, 3)
    pen.box(0, 0, width, height, (188, 182, 170), (150, 144, 134))
    pen.box(8, 8, width - 8, height, (22, 24, 28), (58, 58, 60))
    for y in range(8, 14 if is_open else height, 6):
        pen.box(8, y, width - 8, y + 6, (214, 218, 224), (150, 156, 166))
    return _lit(pen.scaled(width, height), light)


@functools.cache
def _balloon(light: float) -> Sprite:
    width, height = _BALLOON_SIZE
    pen = Pen(width, height, 3)
    pink = (226, 50, 140)
    pen.shape([(5, 33), (39, 33), (26, 50), (18, 50)], shade(pink, -0.2))
    pen.oval(22, 21.5, 21.5, pink)
    pen.oval(22, 21.5, 9, (250, 214, 70), squash=2.35)
    for x in (18, 26):
        pen.line([(x, 50), (x, 54)], (60, 44, 30), 0.8)
    pen.box(17, 53, 27, 60, (140, 96, 52), (96, 64, 34), round_by=1)
    return _lit(pen.scaled(width, height), light)


def _lit(rgba: Image, light: float) -> Sprite:
    return as_sprite((rgba * (light, light, light, 1)).astype(rgba.dtype))
