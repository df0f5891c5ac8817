"""A tree's crown and a hedge, and how the wind moves them."""

import math
import random

import cv2
import numpy as np

from driftline.domain.arrays import Image
from driftline.media.sample.pen import Pen, mix, shade
from driftline.media.sample.sprites import as_sprite
from driftline.media.sample.traffic import Colour

CROWN_SIZE = (200, 156)
HEDGE_HEIGHT = 84

_MARGIN_PX = 16
"""Left clear around the leaves, for them to sway into."""
_BRANCH_PX = 26
"""Leaves this far apart move separately."""
_SWAY_HZ = (0.3, 1.3)
"""Each branch has its own rate in this range, so the whole never takes the same shape twice."""
_GUST_S = 4.0
"""The wind takes a new strength this often."""
_LULL = 0.12
"""The strength between gusts, as a share of the strongest's."""


def gust_at(seed: int, time_s: float) -> float:
    """The wind's strength, from `_LULL` to 1."""
    step, part = divmod(time_s / _GUST_S, 1)
    before, after = (random.Random(f"gust {seed} {int(step) + n}").random() for n in (0, 1))
    eased = (1 - math.cos(math.pi * part)) / 2
    return _LULL + (1 - _LULL) * (before + (after - before) * eased) ** 2


class Plant:
    """Leaves that are drawn once, and bent anew for each frame, most at the top."""

    def __init__(self, leaves: Image, corner: tuple[int, int], sway_px: float, seed: int) -> None:
        height, width = leaves.shape[:2]
        self.box = (*corner, corner[0] + width, corner[1] + height)
        self._leaves = leaves
        self._at_rest = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype("f4")
        branches = (height // _BRANCH_PX + 2, width // _BRANCH_PX + 2, 2)
        rng = np.random.default_rng((seed, width))
        self._rates = math.tau * rng.uniform(*_SWAY_HZ, branches)
        self._phases = rng.uniform(0, math.tau, branches)
        self._reach = np.linspace(sway_px, sway_px / 4, branches[0])[:, None, None] * (1, 0.5)

    def paste(self, rgb: Image, time_s: float, strength: float) -> None:
        swing = np.sin(self._rates * time_s + self._phases)
        swing[..., 0] += 0.6  # It leans with the wind as well.
        shifts = (strength * self._reach * swing).astype(np.float32)
        sources = cv2.add(cv2.resize(shifts, self._leaves.shape[1::-1]), self._at_rest)
        from_x, from_y = cv2.split(sources)
        bent = cv2.remap(self._leaves, from_x, from_y, cv2.INTER_LINEAR)
        as_sprite(np.asarray(bent, np.uint8)).paste(rgb, *self.box[:2])


def draw_crown(draw: random.Random) -> Image:
    width, height = CROWN_SIZE
    pen = Pen(width, height, 2)
    green = mix((52, 108, 46), (104, 136, 48), draw.random())
    for bough in range(44):
        angle = draw.uniform(0, math.tau)
        out = math.sqrt(1 - bough / 44)
        x = width / 2 + out * math.cos(angle) * (width / 2 - _MARGIN_PX - 16)
        y = height / 2 + out * math.sin(angle) * (height / 2 - _MARGIN_PX - 10)
        pen.line([(width / 2, height - 24), (x, y)], (70, 54, 40), 1.2)
        _leaves(pen, draw, x, y, 16, green)
    return pen.scaled(width, height)


def draw_hedge(draw: random.Random, width: int) -> Image:
    pen = Pen(width, HEDGE_HEIGHT, 2)
    green = mix((40, 92, 48), (76, 118, 50), draw.random())
    pen.box(_MARGIN_PX, 22, width - _MARGIN_PX, HEDGE_HEIGHT - 4, shade(green, -0.6), round_by=8)
    for y in (22, 38, 54, 68):
        for x in range(_MARGIN_PX + 6, width - _MARGIN_PX, 15):
            _leaves(pen, draw, x, y + draw.uniform(-4, 4), 11, shade(green, (22 - y) / 160))
    return pen.scaled(width, HEDGE_HEIGHT)


def _leaves(pen: Pen, draw: random.Random, x: float, y: float, size: float, green: Colour) -> None:
    """A cluster that is lit from above."""
    pen.oval(x, y + 2, size * 0.7, shade(green, -0.55))
    for _ in range(round(size * 2)):
        dx = draw.uniform(-1, 1)
        dy = draw.uniform(-1, 1) * math.sqrt(1 - dx * dx)
        colour = shade(green, -0.3 * dy + draw.uniform(-0.24, 0.1))
        pen.oval(x + dx * size, y + dy * size, draw.uniform(1.8, 3.4), colour, squash=0.7)
