"""The history of a learned model."""

from dataclasses import dataclass
from enum import StrEnum

from driftline.domain.scores import Change, Measure, Score, change_between


class VersionState(StrEnum):
    SERVING = "serving"
    RETIRED = "retired"
    PENDING = "pending"
    """It won, and waits for a person's approval."""
    REJECTED = "rejected"
    DAMAGED = "damaged"
    """Its weights could not be read when they were last needed."""


@dataclass(frozen=True, slots=True)
class Version:
    model: str
    """The model's own identity. Cameras refer to it."""
    number: int
    condition: int
    """The condition, numbered from 1, that it was trained for."""
    state: VersionState
    created_at: float
    weights_key: str
    parent: int | None = None
    before: Score | None = None
    """The model that it replaced, on the held-out labels."""
    after: Score | None = None
    """This version on the same labels."""
    people_labels: int = 0
    """How many of its training samples a person labelled."""

    @property
    def change(self) -> Change:
        return change_between(self.before, self.after)


def describe_promotion(version: Version) -> str:
    before, after = version.before, version.after
    if after is None:
        return f"Version {version.number} took over, taught by {version.people_labels} answers."
    source = "the teacher" if after.measure is Measure.AGREEMENT else "people's answers"
    earlier = f", against {before.value:.0%} before" if before else ""
    chance = " That could be chance." if before and version.change is Change.UNCLEAR else ""
    score = f"{after.value:.0%} with {source} in {after.count} checks{earlier}"
    return f"Version {version.number} took over. It agreed {score}.{chance}"
