"""Follows one box through pictures, forwards or backwards in time."""

from dataclasses import dataclass, field

import numpy as np

from driftline.analytics.flow import carried
from driftline.analytics.templates import Template
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import areas, iou

_LONGEST_GAP_S = 0.7  # Over more, flow finds some other object as often as not.
_UNMOVED_LIKENESS = 0.97
_RETURN_IOU = 0.75
"""Carried there and back, a box must land this well on itself (Kalal et al., 2010)."""
_LEAST_LIKENESS = 0.35
"""To how it first looked. A walker's legs change, but an object that hides it is less alike."""
_LEAST_VISIBLE = 0.6


@dataclass(slots=True, eq=False)
class Follower:
    """Its pictures are grey, and at the student's size."""

    box: Floats
    _grey: Image
    time_s: float
    moving_s: float = 0.0
    """For how long it has been carried by flow, whose errors add up."""
    is_moving: bool = False
    _velocity: Floats = field(default_factory=lambda: np.zeros(2))
    _first: Template = field(init=False)
    _placed: Template = field(init=False)
    """As it looked when it last moved, so that a slow creep is not taken for rest."""

    def __post_init__(self) -> None:
        self._first = self._placed = Template.cut(self._grey, self.box)

    def step(self, grey: Image, background: Image, time_s: float) -> Floats | None:
        """The visible part of its box in the next picture. None once it is lost."""
        if grey.shape != self._grey.shape:
            return None
        gap_s = time_s - self.time_s
        self.is_moving = self._placed.find(grey, self.box)[0] < _UNMOVED_LIKENESS
        is_near = 0 < abs(gap_s) <= _LONGEST_GAP_S
        if self.is_moving and not (is_near and self._carry(grey, background, gap_s)):
            return None
        self._grey = grey
        self.time_s = time_s
        visible = np.clip(self.box, 0, grey.shape[::-1] * 2).astype(np.float32)
        share = areas(visible[None])[0] / max(areas(self.box[None])[0], 1)
        return visible if share >= _LEAST_VISIBLE else None

    def _carry(self, grey: Image, background: Image, gap_s: float) -> bool:
        box = carried(self._grey, grey, background, self.box, self._velocity * gap_s)
        shift = (box - self.box).reshape(2, 2).mean(axis=0)
        returned = carried(grey, self._grey, background, box, -shift)
        if iou(returned[None], self.box[None])[0, 0] < _RETURN_IOU:
            return False
        if self._first.find(grey, box)[0] < _LEAST_LIKENESS:
            return False
        self.box = box
        self.moving_s += abs(gap_s)
        self._velocity = shift / gap_s
        self._placed = Template.cut(grey, box)
        return True
