"""What the teacher says of one object, when it is shown a close-up."""

from enum import Enum, auto
from typing import NamedTuple


class Verdict(Enum):
    AGREES = auto()
    UNSURE = auto()
    NOTHING = auto()
    DOUBTS = auto()
    """Another class is likelier, but not enough to rule this one out."""
    OTHER_CLASS = auto()


class SecondLook(NamedTuple):
    verdict: Verdict
    label: int | None = None
    """For another class: which of the stage's objects that is, if any."""
    score: float = 0.0
    """Where it agrees."""
