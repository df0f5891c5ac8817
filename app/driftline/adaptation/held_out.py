"""The newest labelled frames, kept to judge candidates by."""

from collections import deque

from driftline.adaptation.examples import FrameExample

_MOST_FRAMES = 48
_MOST_EMPTY_FRAMES = 6
_PLENTY_FRAMES = 16
"""Judging runs models on each frame, so it takes more than plenty only for want of objects."""


class HeldOutFrames:
    """Empty frames are kept apart, or on a quiet scene they would crowd out the evidence."""

    def __init__(self) -> None:
        self._frames: deque[tuple[FrameExample, float]] = deque(maxlen=_MOST_FRAMES)
        self._empty: deque[FrameExample] = deque(maxlen=_MOST_EMPTY_FRAMES)

    def add(self, example: FrameExample, evidence: float) -> None:
        """`evidence` is its objects, or what the serving model wrongly found in it."""
        if evidence:
            self._frames.append((example, evidence))
        else:
            self._empty.append(example)

    def after(self, time_s: float, needed: float) -> list[FrameExample] | None:
        """The frames since then. None until they hold as much evidence as is needed."""
        chosen: list[FrameExample] = []
        found = 0.0
        for example, evidence in reversed(self._frames):
            if example.time_s <= time_s or (len(chosen) >= _PLENTY_FRAMES and found >= needed):
                break
            chosen.append(example)
            found += evidence
        if found < needed:
            return None
        return chosen + [example for example in self._empty if example.time_s > time_s]
