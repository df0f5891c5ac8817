"""One object that is kept in sight by its appearance, between the times that a model finds it."""

from dataclasses import dataclass, field

import numpy as np

from driftline.analytics.flow import carried
from driftline.analytics.stops import REST_S
from driftline.analytics.templates import SCENERY_LIKENESS, Template, likeness_to_background
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import iou

SAME_LIKENESS = 0.7
_REFRESH_LIKENESS = 0.85
_UNMOVED_LIKENESS = 0.95
"""Correlations with its template at which it is still there, is plain enough to be cut afresh, and
need not be sought nearby."""
_REFRESH_S = 10.0  # Shadows creep and the light turns, so a template has to keep up.

_FLOW_GAP_S = 0.6
"""Over a longer gap, as after a late answer, its template is searched for and not followed."""
_UNCHECKED_S = 3.0
"""A walker soon stops looking like its template, so for this long it need only be no background."""
_LEAST_REACH = 0.5
_REACH_PER_S = 2.0
_MOST_REACH = 2.5
"""How far it is searched for, in box sizes. A wider search costs more, and finds other things."""
_MOVED_PX = 0.5  # A box that has shifted less has stayed.

_STEADY_IOU = 0.7  # One at rest keeps its box, unless the teacher's differs more.
_GAIN = 0.4  # One new sighting's say in its class and its speed.


@dataclass(slots=True, eq=False)
class Hold:
    """Its pictures are grey, and at the student's size."""

    box: Floats
    label: int
    score: float
    kinds: Floats | None
    seen_in: Image
    seen_s: float
    may_move: bool
    template: Template = field(init=False)
    cut_s: float = field(init=False)
    moved_s: float = field(init=False)
    visible: bool = True
    sought_s: float = -np.inf
    renewals: int = 0
    blinks: int = 0
    """The teacher's passes in a row that have missed it."""
    _likeness: float = 1.0
    _found: tuple[float, Floats] = field(init=False)
    """When and where a model last found it."""
    _velocity: Floats | None = None

    def __post_init__(self) -> None:
        self.template = Template.cut(self.seen_in, self.box)
        self.cut_s = self.moved_s = self.seen_s
        self._found = self.seen_s, self.box

    @property
    def at_rest(self) -> bool:
        return self.seen_s - self.moved_s >= REST_S

    @property
    def is_recognised(self) -> bool:
        """Whether it was last found by its looks, and not only carried along."""
        return self._likeness >= SAME_LIKENESS

    def expected(self, time_s: float) -> Floats:
        """Where it should be by its speed alone."""
        if self._velocity is None or self.at_rest:
            return self.box
        found_s, box = self._found
        return np.asarray(box + np.tile(self._velocity * min(time_s - found_s, _UNCHECKED_S), 2))

    def seek(self, grey: Image, background: Image, time_s: float) -> None:
        if self.sought_s <= self.cut_s and not self.at_rest:
            self._rest_if_scenery(background)
        self.sought_s = time_s
        self._likeness, box = self.template.find(grey, self.box)
        is_followed = False
        if self._likeness < _UNMOVED_LIKENESS and self.may_move:
            box, is_followed = self._search(grey, background, time_s)
        self.visible = (is_followed or self.is_recognised) and _is_inside(box, grey)
        if not self.visible:
            return
        if np.abs(box - self.box).max() > _MOVED_PX:
            self.box = box
            self.moved_s = time_s
        self.seen_s = time_s
        self.seen_in = grey
        is_plain = self.at_rest and self._likeness > _REFRESH_LIKENESS
        if is_plain and time_s - self.cut_s > _REFRESH_S:
            self._cut(grey, time_s)

    def renew(self, grey: Image, box: Floats, score: float, kinds: Floats, time_s: float) -> None:
        """The teacher has found it in the picture that it was last sought in."""
        if self._likeness < _REFRESH_LIKENESS:
            self.moved_s = time_s
        found_s, earlier = self._found
        if 0 < (gap_s := time_s - found_s) <= _UNCHECKED_S:
            shift = box - earlier
            velocity = (shift[:2] + shift[2:]) / 2 / gap_s
            known = velocity if self._velocity is None else self._velocity
            self._velocity = known + _GAIN * (velocity - known)
        else:
            self._velocity = None
        if not self.at_rest or iou(self.box[None], box[None])[0, 0] < _STEADY_IOU:
            self.box = box
        self._found = time_s, box
        self._cut(grey, time_s)
        self.score = score
        self.kinds = kinds if self.kinds is None else self.kinds + _GAIN * (kinds - self.kinds)
        self.seen_in = grey
        self.seen_s = time_s
        self.visible = self.may_move = True
        self.renewals += 1
        self.blinks = 0

    def _rest_if_scenery(self, background: Image) -> None:
        """Or someone who walks past a parked car would carry its box away."""
        if self.template.find(background, self.box)[0] >= SCENERY_LIKENESS:
            self.moved_s = self.seen_s - 2 * REST_S

    def _search(self, grey: Image, background: Image, time_s: float) -> tuple[Floats, bool]:
        """Where it has gone, and whether that is known without its template."""
        gap_s = time_s - self.seen_s
        if self.at_rest:
            return self.box, False
        if gap_s > _FLOW_GAP_S:
            reach = min(_LEAST_REACH + _REACH_PER_S * gap_s, _MOST_REACH)
            self._likeness, box = self.template.find(grey, self.box, reach)
            return box, False
        guess = np.zeros(2) if self._velocity is None else self._velocity * gap_s
        box = carried(self.seen_in, grey, background, self.box, guess)
        self._likeness, _ = self.template.find(grey, box)
        is_foreign = likeness_to_background(grey, background, box) < SCENERY_LIKENESS
        return box, is_foreign and time_s - self.cut_s <= _UNCHECKED_S

    def _cut(self, grey: Image, time_s: float) -> None:
        self.template = Template.cut(grey, self.box)
        self.cut_s = time_s


def _is_inside(box: Floats, grey: Image) -> bool:
    x1, y1, x2, y2 = box.tolist()
    across = min(x2, grey.shape[1]) - max(x1, 0)
    down = min(y2, grey.shape[0]) - max(y1, 0)
    return bool(across > 0 and across * down > 0.5 * (x2 - x1) * (y2 - y1))
