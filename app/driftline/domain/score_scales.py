"""What a detector's scores mean. They depend on how its last layer was trained."""

from dataclasses import dataclass

import numpy as np

from driftline.domain.arrays import Floats


@dataclass(frozen=True, slots=True)
class ScoreScale:
    threshold: float
    person_threshold: float
    """These two stand for `threshold: auto`."""
    certain: float
    likely: float
    """Of other classes, on an object's box: enough to refute it, and to put it in doubt."""
    faint: float
    """Below this, there is no sign of an object."""
    is_shared: bool
    """Whether a box's classes share one probability between them."""

    def threshold_for(self, classes: tuple[str, ...]) -> float:
        return self.person_threshold if classes == ("person",) else self.threshold

    def of_others(self, scores: Floats, own: Floats) -> Floats:
        """For each box, the score that it is none of the classes which `own` marks with 1.

        Separate scores are never quite 0, and eighty of them would add up to an object.
        """
        if self.is_shared:
            return np.asarray(scores.sum(axis=1) - scores @ own)
        return np.asarray((scores * (1 - own)).max(axis=1, initial=0))


SOFTMAX = ScoreScale(0.75, 0.8, certain=0.8, likely=0.5, faint=0.3, is_shared=True)
"""DETR, YOLOS and R-CNN, which give a plain object nearly 1."""

SIGMOID = ScoreScale(0.4, 0.4, certain=0.5, likely=0.3, faint=0.15, is_shared=False)
"""YOLO, RT-DETR and their kin, whose score also says how well the box fits. Their makers' own
demonstrations show boxes from between 0.25 and 0.5."""
