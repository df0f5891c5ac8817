"""The light and the rain at each moment."""

from dataclasses import dataclass

import numpy as np

# Parts of the cycle: day, dusk, night, dawn, day, rain, and clearing up.
DUSK = (0.42, 0.52)
DAWN = (0.72, 0.78)
_DARKNESS = ((0.0, *DUSK, *DAWN, 1.0), (0, 0, 1, 1, 0, 0))
_RAIN = ((0.0, 0.80, 0.83, 0.97, 1.0), (0, 0, 1, 1, 0))
_STEPS = 48


@dataclass(frozen=True, slots=True)
class Weather:
    darkness: float = 0.0
    """From 0 by day to 1 at night."""
    rain: float = 0.0


HELD = {"day": Weather(), "night": Weather(darkness=1.0), "rain": Weather(rain=1.0)}


def weather_at(phase: float) -> Weather:
    """The weather after `phase` cycles. It moves in small steps, so that drawings can be kept."""
    darkness, rain = (
        round(float(np.interp(phase % 1, *curve)) * _STEPS) / _STEPS for curve in (_DARKNESS, _RAIN)
    )
    return Weather(darkness, rain)
