"""Which objects to ask people about."""

from collections import Counter
from dataclasses import dataclass, replace

import cv2
import numpy as np

from driftline.adaptation.lighting import novelty, unit
from driftline.domain.arrays import Floats, Image, Mask
from driftline.domain.boxes import Box, areas
from driftline.domain.frames import REPEAT_S
from driftline.domain.samples import Reason

_EAGER_GAP_S = 0.5
_STEADY_GAP_S = 20.0
_AUDIT_SHARE = 0.2
"""People's time is scarce. Audits teach less than chosen questions, but measure without bias."""

_USUAL_STEP = 0.05
_NEAR_RATIO = 0.9
"""An object gets one question, so that waits until it is nearly the usual size of recent ones."""
_LEGIBLE_PX = 32
_DOUBT_WORTH = 3
_NOVELTY_WORTH = 5
_REMEMBERED_QUESTIONS = 200
_DRIFT_PRIORITY = 5
"""Doubt counts for more than novelty, which is capped at 1, and drift for more than both."""
_MISS_PRIORITY = 5.2  # The most that doubt, novelty and a rare class add up to.


@dataclass(frozen=True, slots=True)
class Pick:
    row: int
    reason: Reason
    priority: float


def miss_priority(box: Box, *, drifted: bool) -> float:
    """Above every other question of its time. `box` is in the student's pixels."""
    side = float(np.sqrt(areas(np.array([box]))[0]))
    return _MISS_PRIORITY + _DRIFT_PRIORITY * drifted + min(side / (2 * _LEGIBLE_PX), 1)


def looks_of(picture: Image, box: Box) -> bytes:
    """A crop's coarse shape and colours, by which like crops are labelled together."""
    x1, y1, x2, y2 = np.maximum(np.rint(box), 0).astype(int).tolist()
    crop = picture[min(y1, len(picture) - 1) : y2 + 1, min(x1, picture.shape[1] - 1) : x2 + 1]
    cells = cv2.resize(crop, (8, 8), interpolation=cv2.INTER_AREA).astype(np.float32)
    return unit((cells - cells.mean()).ravel()).astype(np.float16).tobytes()


class QuestionPicker:
    """For one stage. It asks often while the stage has much to learn, and seldom otherwise."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._last_s = -np.inf
        self._usual_side = 0.0
        self._measured_s = -np.inf
        self._guesses: Counter[str] = Counter()
        self._audits_next = False
        self._asked: Floats = np.zeros((0, 0), np.float32)

    def is_due(self, time_s: float, *, eager: bool) -> bool:
        return bool(time_s - self._last_s >= (_EAGER_GAP_S if eager else _STEADY_GAP_S))

    def audit(self, count: int, time_s: float) -> Pick | None:
        """Some of the time, any one of `count` objects, with no regard to how it looks."""
        if not count or not self._audits_next:
            return None
        self._note_asked(time_s)
        return Pick(int(self._rng.integers(count)), Reason.AUDIT, 0.0)

    def pick(
        self,
        unasked: Mask,
        confidence: Floats,
        sides: Floats,
        features: Floats | None,
        time_s: float,
        *,
        drifted: bool,
    ) -> Pick | None:
        """The object that is least certain, least like those asked before, and large enough to see.

        `sides` are the objects' sizes in the student's pixels.
        """
        if len(sides) and time_s - self._measured_s >= REPEAT_S:
            self._measured_s = time_s
            self._usual_side += _USUAL_STEP * (float(sides.mean()) - self._usual_side)
        unasked = unasked & (sides >= _NEAR_RATIO * self._usual_side)
        if not unasked.any():
            return None
        worth = 0.2 + _DOUBT_WORTH * (1 - confidence)
        if features is not None:
            features = unit(features)
            worth = worth + np.minimum(_NOVELTY_WORTH * novelty(features, self._asked), 1)
        worth = worth * np.minimum(sides / _LEGIBLE_PX, 1) * unasked
        row = int(worth.argmax())
        if features is not None:
            known = self._asked[-_REMEMBERED_QUESTIONS:].reshape(-1, features.shape[1])
            self._asked = np.vstack([known, features[row]])
        self._note_asked(time_s)
        reason = Reason.DRIFTED if drifted else Reason.UNCERTAIN
        return Pick(row, reason, float(worth[row]) + _DRIFT_PRIORITY * drifted)

    def favour_rare(self, pick: Pick, guess: str) -> Pick:
        """An answer about a class that is seldom seen teaches more."""
        self._guesses[guess] += 1
        rarity = 1 - self._guesses[guess] / self._guesses.total()
        return replace(pick, priority=pick.priority + rarity)

    def _note_asked(self, time_s: float) -> None:
        """The lot is drawn before the next frame is seen, so nothing in it can sway an audit."""
        self._last_s = time_s
        self._audits_next = bool(self._rng.random() < _AUDIT_SHARE)
