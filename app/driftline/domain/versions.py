"""The history of a learned model."""

from dataclasses import dataclass
from enum import StrEnum

from driftline.domain.scores import Score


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
