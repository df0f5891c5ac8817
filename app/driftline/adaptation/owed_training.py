"""The training that people's corrections are owed, whether or not the teacher has news."""

_STEPS_A_CORRECTION = 60
_FIRST_STEPS = 400
"""For an object that the student has never been shown."""
_MOST_STEPS = 900  # A sitting's gain is mostly made by then.


class OwedTraining:
    def __init__(self, steps: int = 0) -> None:
        self.steps = steps
        self.progress = 0
        """Counts up with each correction and each round that it is owed."""

    def add(self, corrections: int, *, is_new_object: bool = False) -> None:
        owed = self.steps + corrections * _STEPS_A_CORRECTION
        self.steps = min(max(owed, _FIRST_STEPS * is_new_object), _MOST_STEPS)
        self.progress += corrections

    def pay(self, steps: int) -> None:
        self.progress += self.steps > 0
        self.steps = max(self.steps - steps, 0)
