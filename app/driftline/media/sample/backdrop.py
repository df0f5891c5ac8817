"""The street behind the traffic. Each seed has its own."""

import functools
import random
from dataclasses import dataclass

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Image
from driftline.media.sample.pen import Pen, mix, shade
from driftline.media.sample.traffic import HEIGHT, WIDTH, Colour, Lane

WALLS: tuple[Colour, ...] = (
    (206, 180, 150),
    (176, 112, 92),
    (222, 214, 198),
    (150, 160, 172),
    (196, 150, 112),
    (168, 176, 156),
)
_HAZE = (196, 214, 230)
_NIGHT_LIGHT = np.array((0.09, 0.11, 0.2), np.float32)
_LAMP_LIGHT = np.array((0.62, 0.46, 0.22), np.float32)
_MIST = (140, 148, 158)
_POST = (74, 78, 84)


@dataclass(frozen=True, slots=True, eq=False)
class Backdrop:
    lanes: tuple[Lane, Lane]
    day: Image
    sunset: Image
    night: Image
    rain: Image


@functools.lru_cache(maxsize=2)  # Each takes 3 MB, and a seventh of a second to draw.
def draw_backdrop(seed: int) -> Backdrop:
    draw = random.Random(seed)
    kerb = draw.randint(186, 204)
    direction = draw.choice((1, -1))
    lanes = (
        Lane(kerb + 44, -direction, 0.9, draw.uniform(48, 62)),
        Lane(kerb + 122, direction, 1.08, draw.uniform(66, 84)),
    )
    pen = Pen(WIDTH, HEIGHT, 2)
    lights = Pen(WIDTH, HEIGHT, 2)
    draw_hills(pen, draw, kerb)
    _town(pen, lights, draw, kerb - 22)
    _road(pen, draw, kerb)
    posts = list(range(draw.randint(40, 150), WIDTH, draw.randint(190, 230)))
    for x in posts:
        pen.line([(x, kerb - 5), (x, kerb - 92), (x + 5, kerb - 98), (x + 16, kerb - 98)], _POST, 2)
        pen.oval(x + 18, kerb - 96, 6, (214, 216, 210), squash=0.4)
        lights.oval(x + 18, kerb - 96, 6, (255, 240, 196), squash=0.5)

    rng = np.random.default_rng(seed)
    land = pen.scaled(WIDTH, HEIGHT).astype(np.float32)
    ground = land[..., :3] * (1 + 0.03 * texture(rng, 320, 180) + 0.025 * texture(rng, 12, 40))
    open_sky = 1 - land[..., 3:] / 255
    clouds = np.clip(0.5 * texture(rng, 6, 12) + 0.16 * texture(rng, 22, 36), 0, 0.85)

    def sky(top: Colour, bottom: Colour, cloud: Colour) -> Floats:
        height = np.clip(np.arange(HEIGHT, dtype=np.float32) / (kerb - 50), 0, 1)[:, None, None]
        clear = _floats(top) * (1 - height) + _floats(bottom) * height
        return np.asarray((clear + (_floats(cloud) - clear) * clouds) * open_sky)

    lit = lights.scaled(WIDTH, HEIGHT)[..., :3].astype(np.float32)
    lit = 0.8 * lit + 0.7 * cv2.GaussianBlur(lit, (0, 0), 4)
    pools = sum(_pool(x + 18, kerb + 36, 74, 70) for x in posts)
    day = ground + sky((84, 146, 220), (206, 226, 242), (252, 252, 254))
    sunset = ground * _floats((0.72, 0.54, 0.5)) + 0.3 * lit
    sunset += sky((66, 72, 136), (252, 160, 92), (240, 150, 140))
    night = ground * (_NIGHT_LIGHT + pools * _LAMP_LIGHT) + lit
    night += sky((4, 6, 20), (20, 26, 54), (24, 28, 46))
    wet = ground * 0.5 + _floats(_MIST) * 0.24 * (1 - open_sky)
    wet += sky((104, 112, 124), (160, 166, 174), (92, 98, 110))
    road = wet[kerb : kerb + 136]
    road += 0.3 * (cv2.blur(wet[kerb - 136 : kerb][::-1], (3, 17)) - road)
    return Backdrop(
        lanes, *(np.clip(v, 0, 255).astype(np.uint8) for v in (day, sunset, night, wet))
    )


def _floats(colour: tuple[float, float, float]) -> Floats:
    return np.array(colour, np.float32)


def texture(rng: np.random.Generator, columns: int, rows: int) -> Floats:
    coarse = rng.standard_normal((rows, columns), np.float32)
    smooth = cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    return np.asarray(smooth, np.float32)[..., None]


def _pool(x: float, y: float, half_width: float, half_height: float) -> Floats:
    across = np.exp(-(((np.arange(WIDTH, dtype=np.float32) - x) / half_width) ** 2))
    down = np.exp(-(((np.arange(HEIGHT, dtype=np.float32) - y) / half_height) ** 2))
    return np.outer(down, across)[..., None]


def draw_hills(pen: Pen, draw: random.Random, kerb: int) -> None:
    for rise, haze in ((112, 0.72), (78, 0.45)):
        ridge = [(x, kerb - rise + draw.uniform(-24, 24)) for x in range(-120, WIDTH + 200, 110)]
        colour = mix((70, 122, 78), _HAZE, haze)
        outline = [*ridge, (WIDTH + 200, kerb + 80), (-120, kerb + 80)]
        pen.shape(outline, colour, mix(colour, _HAZE, 0.3), round_by=60)


def _town(pen: Pen, lights: Pen, draw: random.Random, base: int) -> None:
    x = draw.randint(-30, 20)
    while x < WIDTH:
        columns = draw.randint(3, 5)
        floors = draw.randint(3, 6)
        right = x + 14 * columns + 8
        top = base - 17 * floors - 8
        wall = mix(draw.choice(WALLS), _HAZE, 0.15)
        pen.box(right, top + 3, right + 7, base, shade(wall, -0.3))
        pen.box(x, top, right, base, wall, shade(wall, -0.14))
        pen.box(x - 2, top - 3, right + 2, top + 1, shade(wall, -0.38))
        for floor in range(floors):
            for column in range(columns):
                left = x + 7 + 14 * column
                upper = top + 7 + 17 * floor
                pen.box(
                    left, upper, left + 8, upper + 10, shade((92, 114, 136), -draw.random() / 3)
                )
                if draw.random() < 0.3:
                    lights.box(left, upper, left + 8, upper + 10, (226, 182, 104))
        x = right + draw.choice((12, 18, 60, 110))
    pen.box(0, base - 2, WIDTH, base + 16, (92, 134, 68), (108, 148, 72))
    for _ in range(draw.randint(6, 10)):
        x = draw.randint(0, WIDTH)
        size = draw.uniform(14, 23)
        leaf = mix((46, 100, 48), (104, 134, 50), draw.random())
        pen.line([(x, base + 6), (x, base - size)], (78, 58, 42), 3)
        for _ in range(46):
            dx, dy = draw.gauss(0, 0.36), draw.gauss(0, 0.4)
            tuft = (x + dx * size, base - size * (1.4 - dy), size * draw.uniform(0.18, 0.34))
            pen.oval(*tuft, shade(leaf, min(max(-0.2 * (dx + dy) - 0.05, -0.4), 0.14)))
            lights.oval(*tuft, (0, 0, 0))


def _road(pen: Pen, draw: random.Random, kerb: int) -> None:
    asphalt = shade((112, 113, 118), draw.uniform(-0.12, 0.08))
    pen.box(0, kerb - 10, WIDTH, kerb, (192, 188, 180), (176, 172, 166))
    pen.box(0, kerb, WIDTH, kerb + 136, shade(asphalt, 0.06), shade(asphalt, -0.14))
    pen.line([(0, kerb), (WIDTH, kerb)], (84, 84, 86), 1.5)
    for y in (kerb + 7, kerb + 131):
        pen.line([(0, y), (WIDTH, y)], (214, 214, 208), 1.2)
    paint = draw.choice(((228, 228, 222), (226, 196, 90)))
    for x in range(draw.randint(-70, 0), WIDTH, 76):
        pen.box(x, kerb + 63, x + 38, kerb + 65.5, paint)
    pen.box(0, kerb + 136, WIDTH, kerb + 142, (196, 192, 184), (150, 148, 142))
    pen.box(0, kerb + 142, WIDTH, HEIGHT, (96, 138, 62), (70, 110, 50))
