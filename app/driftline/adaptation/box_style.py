"""How people's boxes differ from the teacher's, so that mending a few mends them all.

At night the teacher boxes only the lit part of each vehicle. A student that was shown both sorts
of box would learn neither.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftline.adaptation.examples import FrameExample
from driftline.adaptation.labels import Labels
from driftline.adaptation.overruling import overrule
from driftline.domain.arrays import Floats
from driftline.domain.boxes import SAME_OBJECT_IOU, match
from driftline.domain.pipeline import DetectStage

_LEAST_ANSWERS = 5
_HALF_AT = 8
"""So many answers have half of their say. People mend the worst boxes, not the usual ones."""
_MOST_SHIFT = 0.2  # In box sizes. A box that is further off is a miss, not a style.


@dataclass(frozen=True, slots=True, eq=False)
class BoxStyle:
    _stage: DetectStage
    shifts: Floats
    """For each label, how far to move each side, in box sizes."""

    @classmethod
    def of(cls, frames: Sequence[FrameExample], stage: DetectStage) -> "BoxStyle":
        """From the frames that have both a person's box and the teacher's on one object."""
        by_answer: list[dict[int, list[Floats]]] = [defaultdict(list) for _ in stage.labels]
        for frame in (each for each in frames if each.has_teacher and each.rulings):
            rulings = [each for each in frame.rulings if each.is_sure and each.label]
            ours = np.array([each.box for each in rulings], np.float32).reshape(-1, 4)
            theirs = frame.unruled.found[frame.unruled.reported]
            for row, column in zip(*match(theirs.boxes, ours, SAME_OBJECT_IOU), strict=True):
                label = theirs.labels[row]
                if stage.labels[label] == rulings[column].label:
                    shift = (ours[column] - theirs.boxes[row]) / _sides(theirs.boxes[row])
                    by_answer[label][rulings[column].sample].append(shift)
        return cls(stage, np.array([_usual(list(each.values())) for each in by_answer]))

    def labels(self, frame: FrameExample) -> Labels:
        """Its labels, with the teacher's boxes as people would have drawn them."""
        if frame.sample is not None or not self.shifts.any():
            return frame.labels
        found = frame.unruled.found
        boxes = found.boxes + self.shifts[found.labels] * _sides(found.boxes) * frame.has_teacher
        boxes = np.clip(boxes, 0, frame.size * 2).astype(np.float32)
        styled = replace(frame.unruled, found=replace(found, boxes=boxes))
        return overrule(styled, frame.rulings, self._stage)


def _usual(answers: Sequence[Sequence[Floats]]) -> Floats:
    if len(answers) < _LEAST_ANSWERS:
        return np.zeros(4)
    median = np.median([np.mean(shifts, axis=0) for shifts in answers], axis=0)
    say = len(answers) / (len(answers) + _HALF_AT)
    return np.asarray(np.clip(median * say, -_MOST_SHIFT, _MOST_SHIFT))


def _sides(boxes: Floats) -> Floats:
    return np.asarray(np.tile(np.maximum(boxes[..., 2:] - boxes[..., :2], 1), 2))
