"""A measured figure, never apart from the evidence behind it."""

import math
from dataclasses import dataclass
from enum import StrEnum

_MOST_PAIRS = 200
"""More only make the test slower. Frames of one camera are far from independent anyway."""


class Measure(StrEnum):
    ACCURACY = "accuracy"
    """Against people's labels on randomly drawn samples, before training on them."""
    AGREEMENT = "agreement"
    """Against the teacher."""
    HELD_OUT = "held_out"
    """Against people's labels that were kept out of training, but were not drawn at random."""


class Change(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    UNCLEAR = "unclear"
    """Chance would give as large a difference more than one time in twenty."""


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


def paired_change(gained: int, lost: int) -> Change:
    """McNemar's exact test, on the labels that only the new model or only the old has right."""
    differing = gained + lost
    as_extreme = 2 * sum(math.comb(differing, count) for count in range(min(gained, lost) + 1))
    if as_extreme * 20 > 2**differing:
        return Change.UNCLEAR
    return Change.BETTER if gained > lost else Change.WORSE


def change_between(before: Score | None, after: Score | None) -> Change:
    """For two scores on the same labels, paired in the way that makes a change least clear."""
    if before is None or after is None:
        return Change.UNCLEAR
    count = min(before.count, after.count, _MOST_PAIRS)
    old = round(before.value * count)
    new = round(after.value * count)
    return paired_change(min(new, count - old), min(old, count - new))
