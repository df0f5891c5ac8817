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
        return f"Version {version.number} serves, taught by {version.people_labels} answers."
    score = f"{before.value:.2f} to {after.value:.2f}" if before else f"{after.value:.2f}"
    source = "the teacher" if after.measure is Measure.AGREEMENT else "people"
    noise = ", which is within the noise" if before and version.change is Change.UNCLEAR else ""
    labels = f"{after.count} held-out labels from {source}"
    return f"Version {version.number} serves: {score} on {labels}{noise}."
