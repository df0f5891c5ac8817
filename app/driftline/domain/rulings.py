"""A person's answer as it stands in one frame, where it outranks every model."""

from dataclasses import dataclass

from driftline.domain.boxes import Box

SURE_S = 1.2
"""A box that flow has carried for longer has slipped too often to be taught."""


@dataclass(frozen=True, slots=True)
class Ruling:
    """One object of one answer, in the student's pixels."""

    sample: int
    answered_at: float
    """A ruling goes when its answer changes."""
    box: Box
    label: str | None
    """None where the person said that it is no object."""
    kind: str | None = None
    is_exact: bool = True
    """Otherwise it only stops the teacher from teaching anything there."""
    followed_s: float = 0.0
    """For how long flow has carried it from the answer's own frame."""

    @property
    def is_sure(self) -> bool:
        return self.is_exact and self.followed_s <= SURE_S
