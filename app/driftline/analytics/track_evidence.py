"""What passes and close-ups have said of one track, and what follows from that."""

import math
from collections import Counter
from dataclasses import dataclass, field

from driftline.analytics.movement import Movement
from driftline.domain.results import Standing
from driftline.domain.second_look import Verdict

TELLING_LOOKS = 2
"""So many close-ups that say the same dismiss scenery, or give an object another label."""


@dataclass(slots=True, eq=False)
class TrackEvidence:
    movement: Movement
    may_be_visitor: bool
    """It is upright and new to its place, so it has arrived if a close-up bears it out."""
    is_surveyed: bool
    """It was found when the scene was new."""
    standing: Standing = Standing.SCENERY
    since_s: float = 0.0
    """When it got that standing."""
    has_travelled: bool = False
    """Otherwise it has only appeared, as a bush does under a lamp, and all its views are one."""
    sightings: int = 0
    sure_sightings: int = 0
    close_up_s: float = -math.inf
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    score: float = 0.0
    """The best that a close-up has given it."""
    rival: int | None = None
    rival_looks: int = 0
    is_vouched_for: bool = False
    """A person has said what it is."""

    @property
    def close_ups(self) -> int:
        return self.verdicts.total()

    @property
    def is_borne_out(self) -> bool:
        agrees = 2 * self.verdicts[Verdict.AGREES] > self.verdicts[Verdict.OTHER_CLASS]
        return agrees or self.is_vouched_for

    @property
    def is_relabelled(self) -> bool:
        return self.rival is not None and self.rival_looks >= TELLING_LOOKS

    @property
    def is_doubted(self) -> bool:
        doubts = self.verdicts[Verdict.DOUBTS]
        return self.verdicts[Verdict.OTHER_CLASS] > 0 or 2 * doubts >= self.close_ups > 0

    @property
    def is_blank(self) -> bool:
        return self.verdicts[Verdict.NOTHING] + self.verdicts[Verdict.DOUBTS] >= TELLING_LOOKS

    @property
    def is_refuted(self) -> bool:
        if self.is_borne_out or (self.standing is Standing.CONFIRMED and not self.is_relabelled):
            return False
        # At night a close-up is often blank, even of a car that every pass is sure of.
        is_nothing = self.standing is Standing.SCENERY and self.is_blank
        is_nothing &= 2 * self.sure_sightings <= self.sightings
        return is_nothing or self.verdicts[Verdict.OTHER_CLASS] > 0

    @property
    def is_phantom(self) -> bool:
        """Passes now and then take a fence for a car. It waits for a close-up to be reported."""
        is_scenery = self.standing is Standing.SCENERY and not self.movement.is_foreign
        has_sign = self.verdicts[Verdict.AGREES] + self.verdicts[Verdict.UNSURE] > 0
        is_unsure = 0 < self.sightings >= 2 * self.sure_sightings
        return (
            is_scenery and is_unsure and not (has_sign or self.is_surveyed or self.is_vouched_for)
        )

    @property
    def is_urgent(self) -> bool:
        """Whether an alert may hang on its next close-up."""
        is_new = self.may_be_visitor and self.close_ups < TELLING_LOOKS
        return self.standing is Standing.UNCONFIRMED or self.movement.is_foreign or is_new
