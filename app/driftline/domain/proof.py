"""What one sitting's answers have changed in a stage's model."""

from dataclasses import dataclass

from driftline.domain.boxes import Box
from driftline.domain.scores import Change


@dataclass(frozen=True, slots=True)
class Mistake:
    """Something that a person said, and that the model gets wrong."""

    sample: int
    box: Box
    width: int
    height: int
    """Of the sample's frame."""
    said: str
    found: str
    """What the model makes of it."""
    is_held_out: bool
    is_waiting: bool
    """It is from another condition, whose model learns only when that returns."""


@dataclass(frozen=True, slots=True)
class Corrections:
    count: int = 0
    fixed: int = 0
    already_right: int = 0
    """The model from before had these right too: the teacher or the tracker made the mistake."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """The model from before and today's, on the same answers."""

    count: int
    right_before: int
    right_now: int
    change: Change


@dataclass(frozen=True, slots=True)
class Proof:
    began_at: float
    before: int | None
    """The version from before the sitting. None where the teacher served, or nothing did."""
    now: int | None
    answers: int
    trained_on: Corrections
    kept_out: Corrections
    """Corrections among the held-out answers."""
    held_out: Comparison
    """On all answers that no version trains on, corrections or not."""
    still_wrong: tuple[Mistake, ...]
    broken: tuple[Mistake, ...]
    """Answers that were no correction, and that only the model from before has right."""
