"""A camera's questions about what its detector missed: when to ask, and when to stop."""

import math
from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from driftline.analytics.misses import MissFinder
from driftline.camera.stage_results import DetectedFrame
from driftline.domain.arrays import Floats
from driftline.domain.boxes import Box, as_box, lie_within
from driftline.domain.pipeline import DetectStage
from driftline.domain.rulings import Ruling

_GAP_S = {True: 0.5, False: 20.0}
"""Between two, by whether the camera is asking eagerly."""
_REMEMBERED = 300  # As many as may wait in the queue.
_VISITORS_KEPT = 200
_UNLIKE = 0.7
"""In `_looks_of`: twice as wide, or a third of the picture away."""


class MissQuestions:
    """Boxes are in the student's pixels."""

    def __init__(self, stage: DetectStage) -> None:
        self._stage = stage
        self._finder = MissFinder()
        self._asked_s = -math.inf
        self._open: dict[int, tuple[int, Box]] = {}
        """By frame: the sample, and its proposed box."""
        self._visitors: dict[int, deque[Box]] = defaultdict(lambda: deque(maxlen=_VISITORS_KEPT))
        """By label: the latest."""

    def see(self, detected: DetectedFrame) -> None:
        if detected.unexplained is not None:
            reported = detected.found.boxes[detected.found.labels >= 0]
            self._finder.see(detected.unexplained, reported, detected.size, detected.frame.time_s)
        if detected.appearances:  # Visitors that are due for a description, so not at each frame.
            boxes = detected.found.boxes.tolist()
            labels = detected.found.labels.tolist()
            for row in detected.appearances:
                self._visitors[labels[row]].append(boxes[row])

    def propose(
        self, detected: DetectedFrame, *, eager: bool, again: bool
    ) -> tuple[Box, str] | None:
        """A box in the frame last seen, with a guess at its object.

        There is none while the teacher is behind, since it has yet to have its say.
        """
        time_s = detected.frame.time_s
        is_due = time_s - self._asked_s >= _GAP_S[eager]
        if not is_due or detected.unexplained is None or detected.is_behind:
            return None
        box = self._finder.propose(detected.picture, detected.background, time_s, again=again)
        if box is None:
            return None
        self._asked_s = time_s
        return as_box(box), self._stage.labels[self._guess(box, detected)]

    def _guess(self, box: Floats, detected: DetectedFrame) -> int:
        """The object of which a part was found, or else the one of most like size and place."""
        found = detected.found[detected.found.labels >= 0]
        if len(parts := found.labels[lie_within(found.boxes, box[None])[:, 0]]):
            return int(parts[0])
        look = _looks_of(box[None], detected.size)
        known = {
            label: _looks_of(np.array(x), detected.size) for label, x in self._visitors.items()
        }
        distances = {
            label: float(np.linalg.norm(looks - look, axis=1).min())
            for label, looks in known.items()
        }
        for label in sorted(self._stage.untaught):  # Its student may have found none yet.
            distances.setdefault(label, _UNLIKE)
        return min(distances, key=distances.__getitem__, default=0)

    def note_asked(self, sample: int, frame: int, box: Box) -> None:
        self._open[frame] = sample, box
        if len(self._open) > _REMEMBERED:
            del self._open[next(iter(self._open))]

    def settle(self, rulings: Sequence[tuple[int, Ruling]]) -> list[int]:
        """The samples that other answers have settled, by being followed into these frames."""
        settled = []
        for frame, ruling in rulings:
            if frame in self._open and ruling.is_sure:
                sample, box = self._open[frame]
                both = np.array([box, ruling.box])
                if sample != ruling.sample and lie_within(both, both).sum() > len(both):
                    del self._open[frame]
                    settled.append(sample)
        return settled


def _looks_of(boxes: Floats, size: tuple[int, int]) -> Floats:
    sides = np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], 1))
    return np.hstack([sides, (boxes[:, :2] + boxes[:, 2:]) / size])
