"""Remembers what people have said is not an object."""

from collections import deque

import numpy as np

from driftline.analytics.templates import Template
from driftline.domain.arrays import Floats, Image, Mask
from driftline.domain.boxes import SAME_BOX_IOU, iou

_MOST_VETOES = 200  # Each is compared with every box that the teacher finds.
_SAME_LIKENESS = 0.8  # A correlation. Less would hide a real object that comes to stand there.


class Vetoes:
    """Things that a person said are not objects, such as a sign that looks like a car."""

    def __init__(self) -> None:
        self._vetoes: deque[tuple[int, Floats, Template]] = deque(maxlen=_MOST_VETOES)

    def __bool__(self) -> bool:
        return bool(self._vetoes)

    def add(self, sample: int, grey: Image, boxes: Floats) -> None:
        self._vetoes.extend((sample, box, Template.cut(grey, box)) for box in boxes)

    def withdraw(self, sample: int) -> None:
        kept = (veto for veto in self._vetoes if veto[0] != sample)
        self._vetoes = deque(kept, maxlen=_MOST_VETOES)

    def allow(self, boxes: Floats, grey: Image) -> Mask:
        """False for the boxes that lie on such a thing, while it still looks the same."""
        keep = np.ones(len(boxes), bool)
        for _, box, template in tuple(self._vetoes):
            on_it = iou(boxes, box[None])[:, 0] > SAME_BOX_IOU
            if on_it.any() and template.find(grey, box)[0] > _SAME_LIKENESS:
                keep &= ~on_it
        return keep
