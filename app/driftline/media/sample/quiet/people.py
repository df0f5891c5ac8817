"""Drawings of people who walk or stand, seen from the side and facing right."""

import functools
import math
import random
from dataclasses import dataclass

import cv2
import numpy as np

from driftline.media.sample.pen import Pen, Point, shade
from driftline.media.sample.rendering import PixelBox
from driftline.media.sample.sprites import Sprite, as_sprite
from driftline.media.sample.traffic import Colour

POSES = 10
"""Drawings in a stride of two steps, which takes about a second."""
STRIDE = 0.84
"""A stride's length, in body heights."""

# A person is 100 units tall, on a sheet with room for their stride and their shadow.
_SHEET = (72, 106)
_MIDDLE = 36
_GROUND = 102
_ZOOM = 3
_THIGH = 24
_SHIN = 23
_SHADOW_ALPHA = 80
_SOLID_ALPHA = 128
"""A pixel at least this opaque is part of the person, and so of their box."""

_SKINS: tuple[Colour, ...] = ((232, 186, 156), (214, 160, 124), (176, 122, 88), (126, 84, 60))
_HAIRS: tuple[Colour, ...] = ((28, 22, 20), (66, 42, 28), (120, 82, 44), (44, 34, 30))
_TOPS: tuple[Colour, ...] = (
    (190, 40, 44),
    (40, 86, 170),
    (228, 228, 224),
    (226, 176, 44),
    (46, 48, 56),
    (216, 106, 36),
    (112, 60, 140),
    (40, 146, 160),
)
_TROUSERS: tuple[Colour, ...] = ((46, 66, 108), (34, 34, 40), (66, 88, 128), (84, 66, 50))
_SHOES: tuple[Colour, ...] = ((26, 24, 24), (226, 226, 222), (70, 46, 30))


@dataclass(frozen=True, slots=True)
class Person:
    height: int
    """In pixels."""
    skin: Colour
    hair: Colour
    top: Colour
    trousers: Colour
    shoes: Colour
    long_sleeves: bool
    long_hair: bool


@dataclass(frozen=True, slots=True, eq=False)
class Figure:
    sprite: Sprite
    """Its offset is the point on the ground under the hips."""
    box: PixelBox
    """Around the person without their shadow, measured from that point."""


def choose_person(draw: random.Random, height: int, turn: int) -> Person:
    """People of consecutive turns never wear the same top."""
    return Person(
        height=height,
        skin=draw.choice(_SKINS),
        hair=draw.choice(_HAIRS),
        top=_TOPS[turn % len(_TOPS)],
        trousers=draw.choice(_TROUSERS),
        shoes=draw.choice(_SHOES),
        long_sleeves=draw.random() < 0.5,
        long_hair=draw.random() < 0.35,
    )


@functools.lru_cache(maxsize=384)  # Every pose of three people on each of a dozen cameras.
def draw_person(person: Person, pose: int | None, direction: int) -> Figure:
    """`pose` counts through a stride, and None stands. `direction` is 1 to the right, or -1."""
    pen = Pen(*_SHEET, _ZOOM)
    centre = (_MIDDLE * _ZOOM, (_GROUND - 1) * _ZOOM)
    axes = (19 * _ZOOM, 3 * _ZOOM)
    cv2.ellipse(pen.sheet, centre, axes, 0, 0, 360, (0, 0, 0, _SHADOW_ALPHA), -1)
    _body(pen, person, pose)
    scale = person.height / 100
    width, height = (round(side * scale) for side in _SHEET)
    rgba = np.ascontiguousarray(pen.scaled(width, height)[:, ::direction])
    x, y, w, h = cv2.boundingRect((rgba[..., 3] >= _SOLID_ALPHA).astype(np.uint8))
    middle = width // 2
    ground = round(_GROUND * scale)
    box = (x - middle, y - ground, x + w - middle, y + h - ground)
    return Figure(as_sprite(rgba, (middle, ground)), box)


def _body(pen: Pen, person: Person, pose: int | None) -> None:
    """Angles are in radians from straight down, and positive is forwards."""
    if pose is None:
        legs = [(0.1, 0.04), (-0.07, 0.04)]
        arms = [0.14, -0.16]
    else:
        phases = [math.tau * pose / POSES + half for half in (math.pi, 0)]
        legs = [(0.1 + 0.36 * math.sin(p), 0.14 + 0.7 * max(math.cos(p + 0.6), 0)) for p in phases]
        arms = [-0.42 * math.sin(phase) for phase in phases]
    reach = max(_THIGH * math.cos(hip) + _SHIN * math.cos(hip - knee) for hip, knee in legs)
    x = _MIDDLE
    y = _GROUND - 4 - reach
    _arm(pen, person, (x + 6, y - 28), arms[0], -0.22)
    _leg(pen, person, (x + 2, y), *legs[0], -0.22)
    _leg(pen, person, (x - 2, y), *legs[1], 0)
    _trunk(pen, person, x, y)
    _head(pen, person, x + 2, y - 42)
    _arm(pen, person, (x - 6, y - 28), arms[1], 0)


def _towards(start: Point, angle: float, length: float) -> Point:
    return start[0] + length * math.sin(angle), start[1] + length * math.cos(angle)


def _limb(pen: Pen, start: Point, end: Point, radii: tuple[float, float], colour: Colour) -> None:
    """Tapered, with round ends, and lit along one side."""
    angle = math.atan2(end[0] - start[0], end[1] - start[1]) + math.pi / 2
    for light, share, shift in ((-0.26, 1.0, 0.0), (-0.06, 0.72, 0.2), (0.07, 0.36, 0.36)):
        tone = shade(colour, light)
        sides = []
        for point, radius in zip((start, end), radii, strict=True):
            centre = _towards(point, angle, shift * radius)
            pen.oval(*centre, share * radius, tone)
            sides.append([_towards(centre, angle, way * share * radius) for way in (1, -1)])
        pen.shape([*sides[0], *reversed(sides[1])], tone)


def _leg(pen: Pen, person: Person, hip: Point, swing: float, bend: float, light: float) -> None:
    knee = _towards(hip, swing, _THIGH)
    ankle = _towards(knee, swing - bend, _SHIN)
    forwards = (swing - bend) * 0.7 + math.pi / 2
    heel = _towards((ankle[0], ankle[1] + 1.8), forwards, -1)
    _limb(pen, heel, _towards(heel, forwards, 8), (2.4, 1.7), shade(person.shoes, light))
    cloth = shade(person.trousers, light)
    _limb(pen, knee, _towards(knee, swing - bend, _SHIN - 2), (4.1, 2.9), cloth)
    _limb(pen, hip, knee, (5.8, 4.1), cloth)


def _arm(pen: Pen, person: Person, shoulder: Point, swing: float, light: float) -> None:
    skin = shade(person.skin, light)
    cloth = shade(person.top, light - 0.08)
    elbow = _towards(shoulder, swing - 0.1, 16)
    lower = swing + 0.25 + max(swing, 0)
    wrist = _towards(elbow, lower, 13)
    _limb(pen, wrist, _towards(wrist, lower, 4.5), (1.8, 1.9), skin)
    if person.long_sleeves:
        _limb(pen, elbow, wrist, (3.1, 2.3), cloth)
        _limb(pen, shoulder, elbow, (3.9, 3.1), cloth)
    else:
        _limb(pen, elbow, wrist, (2.6, 1.8), skin)
        _limb(pen, shoulder, elbow, (3.1, 2.6), skin)
        _limb(pen, shoulder, _towards(shoulder, swing - 0.1, 8), (3.9, 3.4), cloth)


def _moved(points: list[Point], x: float, y: float) -> list[Point]:
    return [(x + dx, y + dy) for dx, dy in points]


def _trunk(pen: Pen, person: Person, x: float, y: float) -> None:
    """`x` and `y` are the middle of the hips."""
    _limb(pen, (x + 1.5, y - 38), (x + 0.5, y - 32), (2.6, 2.9), shade(person.skin, -0.12))
    back: list[Point] = [(-8.6, 2), (-7.4, -12), (-10, -30), (-3, -34)]
    front: list[Point] = [(1, -31.5), (4, -33.5), (9, -30), (9, -20), (7.8, -10), (8.6, 2)]
    top = person.top
    pen.shape(_moved(back + front, x, y), shade(top, 0.1), shade(top, -0.24), round_by=2.5)
    for height in (-17, -10, -4):
        crease: list[Point] = [(-6, height - 2), (0, height + 1), (5, height + 1.5)]
        pen.line(_moved(crease, x, y), shade(top, -0.24), 0.5)
    if person.long_sleeves:
        pen.line(_moved([(2, -31), (4.5, -20), (4.5, 1)], x, y), shade(top, -0.5), 0.6)


def _head(pen: Pen, person: Person, x: float, y: float) -> None:
    """`x` and `y` are its middle. It is turned a little towards the camera."""
    skin = person.skin
    face: list[Point] = [(-4.6, -6), (4.8, -6), (5.2, 1), (3.8, 6.8), (-0.5, 6.4), (-4.6, 2)]
    pen.shape(_moved(face, x, y), shade(skin, 0.1), shade(skin, -0.14), round_by=3)
    pen.shape(_moved([(4.4, -1), (6.1, 2.2), (3.4, 2.8)], x, y), shade(skin, -0.1))
    nape = 11 if person.long_hair else 3.5
    crown: list[Point] = [(-6.4, nape), (-6.2, -5), (-1, -8.4), (5.6, -6.6), (5.2, -3.4)]
    hairline: list[Point] = [(0, -4), (-1.6, -0.5), (-3, nape)]
    pen.shape(_moved(crown + hairline, x, y), shade(person.hair, 0.12), person.hair, round_by=2.5)
    pen.oval(x - 1.9, y + 0.8, 1, shade(skin, -0.2), squash=1.5)
    for eye in (1.2, 4.1):
        pen.oval(x + eye, y - 0.6, 0.6, (40, 30, 28))
        pen.line(_moved([(eye - 0.9, -2), (eye + 0.8, -2)], x, y), person.hair, 0.4)
    pen.line(_moved([(1.8, 4.1), (4, 4.1)], x, y), shade(skin, -0.45), 0.5)
