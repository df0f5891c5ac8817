"""Whether a track is something that has come or moved, and not a part of the scene."""

import math
from dataclasses import dataclass

from driftline.analytics.stops import REST_S
from driftline.analytics.templates import SCENERY_LIKENESS, likeness_to_background
from driftline.domain.arrays import Floats, Image
from driftline.domain.frames import NEW_VIEW_S

_SHIFT = 0.3
"""In box sizes, of two opposite edges at once, or of growth. A parked car's box jitters by less."""
_FOREIGN_LIKENESS = 0.5
_FOREIGN_S = 1.0
"""What is this unlike the background from its first moments, and for this long, has arrived even if
it stands still. Scenery that becomes so later has only been lit by a headlight."""


@dataclass(slots=True, eq=False)
class Movement:
    """One track's. Boxes and pictures are at the student's size."""

    origin: Floats
    first_s: float
    before: Image | None = None
    """The background from before it was first seen. One update prints an object's pattern into the
    present one, faintly, and a likeness takes no notice of contrast."""
    is_foreign: bool = False
    """It does not look like the background."""
    _checked_s: float = -math.inf
    _foreign_since_s: float | None = None
    _is_established: bool = False
    """It has stood there for a while as part of the background."""

    @property
    def may_have_arrived(self) -> bool:
        """Whether it needs only to stay a little longer to count as having moved."""
        return self._foreign_since_s is not None

    def is_away(self, box: Floats) -> bool:
        """Whether this box has left the place in which it was first seen."""
        return _shift(self.origin, box) >= _SHIFT

    def has_moved(self, box: Floats, picture: Image, background: Image, time_s: float) -> bool:
        has_shifted = self.is_away(box)
        if not has_shifted and time_s - self._checked_s < NEW_VIEW_S:
            return False
        self._checked_s = time_s
        likeness = likeness_to_background(picture, background, box)
        self.is_foreign = likeness < SCENERY_LIKENESS
        if self.before is not None and self.before.shape == picture.shape:
            likeness = likeness_to_background(picture, self.before, box)
        if likeness >= _FOREIGN_LIKENESS:
            self._foreign_since_s = self.before = None
        elif self._foreign_since_s is None and time_s - self.first_s < _FOREIGN_S:
            self._foreign_since_s = time_s
        if has_shifted and not self.is_foreign:
            self.origin = box  # Its box has slipped to a neighbour, or changed its mind.
        self._is_established |= not self.is_foreign and time_s - self.first_s >= REST_S
        if self._foreign_since_s is not None and time_s - self._foreign_since_s >= _FOREIGN_S:
            self.before = None
            return True
        if not (has_shifted and self.is_foreign):
            return False
        self.before = None
        # Half hidden by a passer-by, a parked car gets another box. But it has not left its place.
        return (
            not self._is_established
            or likeness_to_background(picture, background, self.origin) < _FOREIGN_LIKENESS
        )


def _shift(before: Floats, after: Floats) -> float:
    """Someone who walks towards the camera only grows."""
    a1, b1, a2, b2 = before.tolist()
    x1, y1, x2, y2 = after.tolist()
    width, height = max(a2 - a1, 1), max(b2 - b1, 1)
    growth = _in_common(math.log(max(x2 - x1, 1) / width), math.log(max(y2 - y1, 1) / height))
    moved = math.hypot(_in_common(x1 - a1, x2 - a2), _in_common(y1 - b1, y2 - b2))
    return max(moved / math.sqrt(width * height), growth)


def _in_common(a: float, b: float) -> float:
    return min(abs(a), abs(b)) if a * b > 0 else 0.0
