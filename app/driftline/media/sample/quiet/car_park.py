"""All that stays in its place in the quiet scene. Each seed has its own."""

import random
from dataclasses import dataclass

import numpy as np

from driftline.domain.arrays import Image
from driftline.media.sample.backdrop import WALLS, draw_hills, texture
from driftline.media.sample.pen import Pen, shade
from driftline.media.sample.quiet.foliage import (
    CROWN_SIZE,
    HEDGE_HEIGHT,
    Plant,
    draw_crown,
    draw_hedge,
)
from driftline.media.sample.rendering import PixelBox
from driftline.media.sample.sprites import Sprite, light_vehicle
from driftline.media.sample.traffic import HEIGHT, PAINTS, WIDTH
from driftline.media.sample.vehicles import draw_vehicle, vehicle_size
from driftline.media.sample.weather import Weather

_KERB_Y = 172
"""The row where the lawn ends and the paving begins."""
_LAWN_PX = 34
_BAYS = 3
_CARS_Y = 198
"""The row on which the cars stand. At 320 px the teacher boxes them worse on most other rows."""
_CAR_SCALE = 1.8
"""Of the road's cars, so that they suit the size of the people."""
_HOUSE_PX = 210
_HEDGE_PX = 330
_TREE_SWAY_PX = 7.0
_HEDGE_SWAY_PX = 4.0
"""In the strongest gust of a breeze."""


@dataclass(frozen=True, slots=True, eq=False)
class ParkedCar:
    sprite: Sprite
    box: PixelBox


@dataclass(frozen=True, slots=True, eq=False)
class CarPark:
    ground: Image
    """The picture without its leaves and its cars."""
    plants: tuple[Plant, ...]
    cars: tuple[ParkedCar, ...]


def draw_car_park(seed: int) -> CarPark:
    draw = random.Random(f"car park {seed}")
    house_x = draw.randint(10, 60)
    hedge_x = WIDTH - _HEDGE_PX - draw.randint(0, 50)
    tree_x = draw.randint(390, 530)
    if seed % 2:
        house_x = WIDTH - house_x - _HOUSE_PX
        hedge_x = WIDTH - hedge_x - _HEDGE_PX
        tree_x = WIDTH - tree_x
    pen = Pen(WIDTH, HEIGHT, 2)
    pen.box(0, 0, WIDTH, _KERB_Y, (104, 160, 224), (222, 234, 244))
    draw_hills(pen, draw, _KERB_Y)
    pen.box(0, _KERB_Y - _LAWN_PX, WIDTH, _KERB_Y, (104, 144, 72), (84, 126, 62))
    _house(pen, draw, house_x, _KERB_Y - 12)
    trunk = [
        (tree_x - 6, 100),
        (tree_x + 5, 100),
        (tree_x + 9, _KERB_Y - 14),
        (tree_x - 9, _KERB_Y - 14),
    ]
    pen.shape(trunk, (62, 48, 36), (92, 72, 54))
    _paving(pen, draw)
    rng = np.random.default_rng(seed)
    roughness = 1 + 0.03 * texture(rng, 320, 180) + 0.02 * texture(rng, 12, 30)
    roughness[: _KERB_Y - _LAWN_PX] = 1
    ground = np.clip(pen.scaled(WIDTH, HEIGHT)[..., :3] * roughness, 0, 255).astype(np.uint8)
    plants = (
        Plant(draw_crown(draw), (tree_x - CROWN_SIZE[0] // 2, 0), _TREE_SWAY_PX, seed),
        Plant(draw_hedge(draw, _HEDGE_PX), (hedge_x, _KERB_Y - HEDGE_HEIGHT), _HEDGE_SWAY_PX, seed),
    )
    return CarPark(ground, plants, _park_cars(draw))


def _house(pen: Pen, draw: random.Random, left: int, base: int) -> None:
    wall = draw.choice(WALLS)
    right = left + _HOUSE_PX
    eaves = base - 96
    pen.box(left, eaves, right, base, shade(wall, -0.12), wall)
    for y in range(eaves + 6, base, 6):
        pen.line([(left, y), (right, y)], shade(wall, -0.16), 0.5)
    roof = [(left - 10, eaves), (left + 24, eaves - 42), (right - 24, eaves - 42)]
    pen.shape([*roof, (right + 10, eaves)], (104, 84, 78), (74, 60, 58))
    for x in (left + 20, left + 82, left + 144):
        pen.box(x - 2, eaves + 18, x + 48, eaves + 62, (236, 236, 232))
        for pane in (x, x + 24):
            pen.box(pane, eaves + 20, pane + 22, eaves + 60, (110, 136, 158), (44, 58, 74))


def _paving(pen: Pen, draw: random.Random) -> None:
    asphalt = shade((132, 132, 134), draw.uniform(-0.1, 0.12))
    pen.box(0, _KERB_Y, WIDTH, HEIGHT, shade(asphalt, 0.08), shade(asphalt, -0.1))
    pen.box(0, _KERB_Y - 3, WIDTH, _KERB_Y + 3, (200, 196, 188), (150, 148, 142))
    for bay in range(_BAYS + 1):
        x = bay * WIDTH / _BAYS
        pen.line([(x, _KERB_Y + 6), (x + (x - WIDTH / 2) / 10, _CARS_Y + 14)], (222, 222, 216), 2)


def _park_cars(draw: random.Random) -> tuple[ParkedCar, ...]:
    width, height = vehicle_size("car", _CAR_SCALE)
    bays = sorted(draw.sample(range(_BAYS), draw.randint(2, _BAYS)))
    cars = []
    for bay, paint in zip(bays, draw.sample(PAINTS, len(bays)), strict=True):
        left = round((bay + 0.5) * WIDTH / _BAYS - width / 2) + draw.randint(-5, 5)
        ground = _CARS_Y + draw.randint(-1, 1)
        drawing = draw_vehicle("car", paint, draw.randrange(3), _CAR_SCALE)
        sprite = light_vehicle(drawing, draw.choice((1, -1)), Weather())
        cars.append(ParkedCar(sprite, (left, ground - height, left + width, ground)))
    return tuple(cars)
