"""What passes and close-ups have said of one track, and what follows from that."""

import math
from collections import Counter
from dataclasses import dataclass, field

from driftline.analytics.movement import Movement
from driftline.domain.results import Standing
from driftline.domain.second_look import SecondLook, Verdict

TELLING_LOOKS = 2
"""So many close-ups that say the same dismiss scenery, or give an object another label."""
_AWAITED_LOOKS = 3
"""Where so many have settled nothing, as in the dark, the next is unlikely to."""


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
    seen_s: float = 0.0
    """When it was last in view, until it is confirmed."""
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

    def note_close_up(self, look: SecondLook, time_s: float) -> None:
        self.verdicts[look.verdict] += 1
        self.score = max(self.score, look.score)
        self.close_up_s = time_s
        if look.verdict is Verdict.OTHER_CLASS:
            self.rival_looks = 1 + self.rival_looks * (look.label == self.rival)
            self.rival = look.label

    @property
    def is_unconfirmed(self) -> bool:
        return self.standing is Standing.UNCONFIRMED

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

    @property
    def awaits_close_up(self) -> bool:
        """Whether the next one is likely to raise its alert, and so is worth hurrying."""
        if self.standing is Standing.CONFIRMED or self.is_borne_out or not self.is_urgent:
            return False
        return self.close_ups < _AWAITED_LOOKS and not self.is_doubted
