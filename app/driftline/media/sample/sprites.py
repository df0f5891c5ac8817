"""Drawings made ready to paste: a vehicle with its shadow, beam and reflection, or any other."""

from dataclasses import dataclass

import cv2
import numpy as np

from driftline.domain.arrays import Image
from driftline.media.sample.vehicles import Drawing
from driftline.media.sample.weather import Weather

BEAM = 64
"""How far a sprite reaches in front of its vehicle."""

_BEHIND = 12
_ABOVE = 4
_BELOW = 22
_NIGHT_LIGHT = np.array((0.46, 0.4, 0.36), np.float32)
_MIST = np.array((140, 148, 158), np.float32)


@dataclass(frozen=True, slots=True, eq=False)
class Sprite:
    colour: Image
    """Added to the picture."""
    through: Image
    """How much of the picture behind is kept, out of 255."""
    offset: tuple[int, int]
    """Where the object's top left corner is in the sprite."""

    def paste(self, rgb: Image, left: int, top: int) -> None:
        left, top = left - self.offset[0], top - self.offset[1]
        height, width = self.colour.shape[:2]
        behind = rgb[top : top + height, max(left, 0) : max(left + width, 0)]
        if behind.size:
            part = np.s_[: behind.shape[0], max(-left, 0) : max(-left, 0) + behind.shape[1]]
            kept = cv2.multiply(behind, self.through[part], scale=1 / 255)
            cv2.add(kept, self.colour[part], behind)


def as_sprite(rgba: Image, offset: tuple[int, int] = (0, 0)) -> Sprite:
    """From a drawing whose colours are already multiplied by alpha."""
    colour = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
    through = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(rgba, 3)), cv2.COLOR_GRAY2RGB)
    return Sprite(np.asarray(colour, np.uint8), np.asarray(through, np.uint8), offset)


def light_vehicle(drawing: Drawing, direction: int, weather: Weather) -> Sprite:
    height, width = drawing.body.shape[:2]
    left = _BEHIND if direction > 0 else BEAM
    ground = _ABOVE + height
    shape = (ground + _BELOW, _BEHIND + width + BEAM, 3)
    box = np.s_[_ABOVE:ground, left : left + width]

    facing = drawing.body[:, ::direction].astype(np.float32)
    alpha = facing[..., 3:] / 255
    body = facing[..., :3] * (1 + (_NIGHT_LIGHT - 1) * weather.darkness)
    if weather.rain:
        body += (0.68 * body + 0.18 * _MIST * alpha - body) * weather.rain

    shadow = np.zeros(shape[:2], np.float32)
    shadow[ground - 7 : ground + 2, left + 2 : left + width - 2] = 0.72
    through = 1 - np.asarray(cv2.blur(shadow, (9, 5)), np.float32)[..., None]
    through[box] *= 1 - alpha
    colour = np.zeros(shape, np.float32)
    colour[box] = body

    if weather.rain:
        fade = np.linspace(0.3 * weather.rain, 0, _BELOW, dtype=np.float32)[:, None, None]
        colour[ground:, box[1]] += cv2.blur(body[::-1][:_BELOW], (5, 3)) * fade
        through[ground:, box[1]] *= 1 - alpha[::-1][:_BELOW] * fade
    if switched_on := min(max(2 * weather.darkness - 0.5, 0), 1):
        glow = np.zeros(shape, np.float32)
        glow[box] = drawing.lamps[:, ::direction, :3]
        colour += 0.7 * switched_on * glow
        nose = left + width if direction > 0 else left
        reach = nose + direction * (BEAM - 12)
        cone = [(nose, ground - 18), (reach, ground - 13), (reach, ground + 2), (nose, ground - 13)]
        cv2.fillConvexPoly(glow, np.array(cone, np.int32), (170, 160, 116))
        colour += 0.5 * switched_on * cv2.blur(glow, (15, 9))

    kept = np.asarray(cv2.merge([cv2.convertScaleAbs(through, alpha=255)] * 3), np.uint8)
    return Sprite(np.clip(colour, 0, 255).astype(np.uint8), kept, (left, _ABOVE))
