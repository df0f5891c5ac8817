"""A measured figure, never apart from the evidence behind it."""

import math
from dataclasses import dataclass
from enum import StrEnum


class Measure(StrEnum):
    ACCURACY = "accuracy"
    """Against people's labels on randomly drawn samples, before training on them."""
    AGREEMENT = "agreement"
    """Against the teacher."""
    HELD_OUT = "held_out"
    """Against people's labels that were kept out of training, but were not drawn at random."""


@dataclass(frozen=True, slots=True)
class Score:
    value: float
    count: int
    measure: Measure = Measure.AGREEMENT

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which treats the samples as independent."""
        if self.count == 0:
            return 0.0, 1.0
        z = 1.96
        n = self.count
        p = self.value
        centre = p + z * z / (2 * n)
        spread = z * math.sqrt(max(p * (1 - p), 0) / n + z * z / (4 * n * n))
        scale = 1 + z * z / n
        return max((centre - spread) / scale, 0.0), min((centre + spread) / scale, 1.0)
