"""Drawings of cars, trucks and buses, seen from the side and facing right."""

import functools
import math
from dataclasses import dataclass

from driftline.domain.arrays import Image
from driftline.media.sample.pen import Pen, Point, shade
from driftline.media.sample.traffic import LENGTHS, Colour, Kind

_HEIGHTS: dict[Kind, int] = {"car": 38, "truck": 66, "bus": 58}
_ZOOM = 3
_GLASS = ((104, 134, 156), (24, 34, 46))
_LIT_GLASS = ((128, 126, 104), (56, 54, 44))
_TRIM = (26, 27, 30)
_STEEL = (176, 180, 186)
_HEADLAMP = (255, 250, 222)
_TAIL_LAMP = (235, 30, 24)
_AMBER = (255, 168, 30)

# Body outline, side windows and pillars of a saloon, a hatchback and an estate.
_CAR_NOSE: list[Point] = [(78, 13), (97, 16), (103, 20), (104, 31), (1, 31)]
_CARS: tuple[tuple[list[Point], list[Point], tuple[float, ...]], ...] = (
    (
        [(0, 22), (2, 14), (17, 12.5), (33, 2), (60, 1.5)],
        [(22, 13.5), (35, 4), (59, 3.6), (74, 14)],
        (47,),
    ),
    (
        [(0, 20), (4, 12), (14, 1.5), (38, 0), (60, 1)],
        [(11, 12.5), (19, 3.5), (59, 3), (74, 14)],
        (25, 48),
    ),
    (
        [(0, 20), (2, 12), (7, 0.5), (36, 0), (62, 0.5)],
        [(7, 12), (11, 3), (61, 2.8), (74, 13.5)],
        (27, 49),
    ),
)


@dataclass(frozen=True, slots=True, eq=False)
class Drawing:
    """RGBA layers, multiplied by alpha, that fill the vehicle's box exactly."""

    body: Image
    lamps: Image
    """What shines by itself at night."""


def vehicle_size(kind: Kind, scale: float) -> tuple[int, int]:
    return round(LENGTHS[kind] * scale), round(_HEIGHTS[kind] * scale)


@functools.lru_cache(maxsize=192)  # Room for every vehicle, shared by all sample cameras.
def draw_vehicle(kind: Kind, paint: Colour, style: int, scale: float) -> Drawing:
    body, lamps = (Pen(LENGTHS[kind], _HEIGHTS[kind], _ZOOM) for _ in range(2))
    {"car": _car, "truck": _truck, "bus": _bus}[kind](body, lamps, paint, style)
    size = vehicle_size(kind, scale)
    return Drawing(body.scaled(*size), lamps.scaled(*size))


def _wheel(pen: Pen, x: float, ground: float, radius: float) -> None:
    y = ground - radius
    pen.oval(x, y - 0.6, radius + 1.3, (12, 12, 14), squash=0.94)
    pen.oval(x, y, radius, (30, 30, 33))
    pen.oval(x, y, radius * 0.66, (206, 209, 214))
    pen.oval(x, y, radius * 0.56, (58, 60, 66))
    for spoke in range(5):
        angle = x + spoke * math.tau / 5
        tip = (x + radius * 0.58 * math.cos(angle), y + radius * 0.58 * math.sin(angle))
        pen.line([(x, y), tip], (196, 200, 206), radius * 0.16)
    pen.oval(x, y, radius * 0.18, (130, 134, 140))


def _lamp(pens: tuple[Pen, Pen], x: float, y: float, w: float, h: float, colour: Colour) -> None:
    for pen in pens:
        pen.box(x, y, x + w, y + h, colour, round_by=1)


def _car(pen: Pen, lamps: Pen, paint: Colour, style: int) -> None:
    roof, windows, pillars = _CARS[style % len(_CARS)]
    pen.box(8, 29, 97, 34, (14, 14, 16))
    pen.shape([*roof, *_CAR_NOSE], shade(paint, 0.3), shade(paint, -0.3), round_by=5)
    pen.shape([(3, 16), (90, 16.5), (98, 19), (2, 19)], shade(paint, 0.32), paint)
    pen.box(2, 28, 103, 31.5, shade(paint, -0.5), _TRIM, round_by=1.5)
    pen.shape(windows, *_GLASS, round_by=2.5)
    pen.line([windows[0], windows[-1]], _STEEL, 0.5)
    pen.shape([(62, 2.4), (64.5, 3), (79, 13.4), (76, 13.6)], *_GLASS)
    for x in pillars:
        pen.line([(x, 3.8), (x - 0.6, 13)], _TRIM, 1.6)
    for x in (pillars[-1] - 0.6, 73):
        pen.line([(x, 14), (x + 0.4, 21), (x - 0.6, 28)], shade(paint, -0.55), 0.35)
    for x in (30, 51):
        pen.box(x, 17, x + 4.5, 18.2, shade(paint, -0.55))
    pen.box(69, 11.2, 73.5, 14.4, shade(paint, -0.35), round_by=1.4)
    pen.box(100, 24, 104, 27, _TRIM)
    _lamp((pen, lamps), 95, 17.6, 7.4, 3.4, _HEADLAMP)
    _lamp((pen, lamps), 0.6, 15.5, 6.5, 3.8, _TAIL_LAMP)
    for x in (21, 84):
        _wheel(pen, x, 38, 8.2)


def _truck(pen: Pen, lamps: Pen, paint: Colour, style: int) -> None:
    cargo = ((236, 236, 232), (206, 210, 216), shade(paint, 0.15))[style % 3]
    pen.box(4, 46, 140, 54, (40, 40, 44), (16, 16, 18))
    pen.box(0, 0, 106, 45, shade(cargo, 0.1), shade(cargo, -0.2), round_by=1)
    for x in range(13, 100, 13):
        pen.line([(x, 2), (x, 43)], shade(cargo, -0.2), 0.4)
    pen.line([(0.6, 45), (0.6, 0.6), (105.4, 0.6), (105.4, 45)], (140, 144, 150), 1.2)
    pen.box(0, 43, 106, 46.5, (130, 134, 140), (70, 72, 76))
    pen.box(66, 49, 92, 58, (214, 218, 222), (90, 94, 100), round_by=3)
    for x in (71, 86):
        pen.line([(x, 49), (x, 58)], _TRIM, 0.8)
    pen.box(5, 50, 7, 61, _TRIM)
    pen.box(107, 8, 109, 48, _STEEL, (90, 92, 98))
    cab = [(110, 55), (110, 15), (131, 15), (138, 31), (153, 34), (155, 55)]
    pen.shape(cab, shade(paint, 0.25), shade(paint, -0.3), round_by=3)
    pen.shape([(115, 19), (129, 19), (134, 31.5), (115, 31.5)], *_GLASS, round_by=1.5)
    pen.line([(113, 18), (113, 48), (127, 48)], shade(paint, -0.55), 0.45)
    pen.box(115, 35, 120, 36.4, _TRIM)
    pen.box(133, 21, 135.6, 31, _TRIM, round_by=1)
    pen.box(111, 51, 127, 57, _STEEL, (60, 62, 66))
    pen.box(153, 35, 155.4, 50, _STEEL, (70, 72, 78))
    pen.box(149, 50, 156, 57, (222, 224, 228), (100, 104, 110), round_by=1.2)
    _lamp((pen, lamps), 149, 42, 6, 4.5, _HEADLAMP)
    _lamp((pen, lamps), 0, 47, 4, 4, _TAIL_LAMP)
    for x in (3, 52, 100):
        _lamp((pen, lamps), x, 43.6, 2.6, 1.8, _AMBER)
    for x in (20, 42, 138):
        _wheel(pen, x, 66, 9.6)


def _bus(pen: Pen, lamps: Pen, paint: Colour, style: int) -> None:
    upper = paint if style % 2 else (238, 238, 234)
    pen.box(46, 0, 100, 5, (222, 224, 226), (150, 152, 156), round_by=2.5)
    outline = [(0, 51), (0.5, 3), (179, 3), (184, 30), (184, 51)]
    pen.shape(outline, shade(upper, 0.2), shade(upper, -0.15), round_by=4.5)
    pen.box(0.3, 33, 184, 50, shade(paint, 0.08), shade(paint, -0.35))
    pen.box(0.3, 31, 184, 33, shade(paint, -0.4) if style % 2 == 0 else (238, 238, 234))
    pen.box(0, 48.5, 184, 52, _TRIM, round_by=1)
    pen.box(4, 10, 172, 29.5, _TRIM, round_by=2)
    for x in (5.5, 26, 46.5, 67, 105, 124, 143):
        width = 19 if x < 100 else 17.5
        pen.box(x, 11.4, x + width, 28, *_GLASS, round_by=1.2)
        lamps.box(x, 11.4, x + width, 28, *_LIT_GLASS, round_by=1.2)
        for sheet in (pen, lamps):
            sheet.line([(x, 15.5), (x + width, 15.5)], _TRIM, 0.5)
            for seat in (3, 11.5):
                sheet.box(x + seat, 22.5, x + seat + 3, 28, (40, 54, 92), round_by=1.2)
    for x in (88, 161.5):
        pen.box(x - 0.8, 10, x + 15.2, 49.5, _TRIM)
        for leaf in (x, x + 7.6):
            pen.box(leaf, 11.6, leaf + 6.6, 46, *_GLASS, round_by=1)
    pen.shape([(177.6, 9), (180.2, 9), (184, 31), (184, 35), (177.6, 33)], *_GLASS)
    pen.box(132, 4.6, 160, 9.2, _TRIM)
    for x, width in ((134, 4), (140, 10), (152, 6)):
        _lamp((pen, lamps), x, 5.8, width, 2.2, _AMBER)
    for y in (37, 39.5, 42, 44.5):
        pen.line([(6, y), (20, y)], shade(paint, -0.6), 0.6)
    _lamp((pen, lamps), 179, 41, 5, 4, _HEADLAMP)
    _lamp((pen, lamps), 0, 35, 3, 8, _TAIL_LAMP)
    for x in (44, 144):
        _wheel(pen, x, 58, 8.8)
