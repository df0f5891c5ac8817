"""Whether a new track is an object that has been announced already.

To announce someone twice is a nuisance, but to take a second person for the first leaves them
unreported. So the less that time and place say, the closer the colours have to be. A size is the
root of a box's area.
"""

import math

from driftline.analytics.appearance import difference
from driftline.analytics.places import foot
from driftline.analytics.sightings import Sighting
from driftline.analytics.tracked_object import TrackedObject
from driftline.domain.boxes import SAME_BOX_IOU, Box, area, overlap, shared_area

_SIMILAR = 0.4
_SAME = 0.28
_SAME_BRIGHTNESS = 0.18
"""Distances between appearances. Of one walker's views, seconds apart, 95% are within the first.
Most are within the second, and about 5% of other walkers'. The third is for brightness alone."""

_COVERED_S = 15.0
_UNSEEN_S = 5.0
"""People who talk may hide each other for the first. A post or a parked car is passed sooner."""
_HANDOVER_S = 1.2
"""A track that begins beside one that ends, within this either way, is the tracker's slip in a
crowd. Should it be a second person after all, the first is announced when they are seen again."""
_WALKED_SIZES_PER_S = 1.5  # A person's size is about a metre.
_MOVING_SIZES_PER_S = 0.3  # A box's jitter alone seldom amounts to this.
_EDGE_SHARE = 0.02
_EDGE_GAP_S = 1.0
"""A box this near the picture's edge may have left it. After a longer gap, it may be anyone."""
_NEARER_RATIO = 2.0  # One who was lost from sight does not come in again at twice the height.

_INSIDE_SHARE = 0.8
_ALIGNED_SHARE = 0.15
_ALIGNED_SIDES = 2
"""A part of an object, such as a torso or a cab, lies in the whole and shares sides with it."""
_FLIP_S = 1.5
"""A label that is missing for less than this may return, as its track does."""


def mismatch(lost: TrackedObject, new: TrackedObject) -> float:
    """Up to 1, they are one object. It is infinite where no colours could make them so."""
    first_s, first = new.trail[0]
    gap_s = first_s - lost.seen_s
    if not (-_HANDOVER_S < gap_s <= _COVERED_S and lost.trail and lost.views and new.views):
        return math.inf
    gap_s = abs(gap_s)
    is_on_course = lost.heading_error(first, first_s) <= 1 and not _turns_back(lost, new)
    if not (is_on_course or lost.is_upright):
        return math.inf
    is_near = _is_within_reach(lost.last.box, first, gap_s) or _is_top_of(lost.last.box, first)
    is_handover = False
    if _is_at_edge(lost.last.box) or _is_at_edge(first):
        limit = _SAME if is_on_course and gap_s <= _EDGE_GAP_S else 0.0
    elif not lost.is_upright:
        # Vehicles keep their course, follow each other closely, and come in few colours.
        limit = _SAME
    elif (is_handover := is_near and gap_s <= _HANDOVER_S) or is_on_course:
        limit = _SIMILAR
    elif not is_near:
        limit = 0.0
    elif lost.ended_covered and new.began_covered:
        limit = _SIMILAR
    else:
        # Nobody hid it, so it may have gone through a door, which lets others out and in.
        is_other = gap_s > _UNSEEN_S or _turns_back(lost, new) or _follows(lost, new)
        limit = 0.0 if is_other else _SAME
    if not limit:
        return math.inf
    looks = difference(lost.views, new.views)
    if looks.in_colour:
        return looks.distance / limit
    if is_handover:
        return looks.distance / _SAME
    return looks.distance / _SAME_BRIGHTNESS if is_on_course else math.inf


def may_be_replaced(lost: TrackedObject, sighting: Sighting, now_s: float) -> bool:
    """Whether the tracker, which sees no colours, may have given its track to one who came in."""
    if not _is_at_edge(sighting.box):
        return False
    x1, y1, x2, y2 = lost.last.box
    if sighting.box[3] - sighting.box[1] > _NEARER_RATIO * (y2 - y1):
        return True
    if now_s - lost.seen_s <= _EDGE_GAP_S:
        return False
    _, (a1, b1, a2, b2) = lost.earlier
    # The side that the edge cuts off stands still, so the opposite one shows that it is leaving.
    edges = ((x1, a2 - x2), (y1, b2 - y2), (1 - x2, x1 - a1), (1 - y2, y1 - b1))
    least = _MOVING_SIZES_PER_S * math.sqrt(area(lost.last.box))
    return any(room < _EDGE_SHARE and outward > least for room, outward in edges)


def are_apart(a: Box, b: Box) -> bool:
    """Whether two boxes of one frame are too far apart to be one object, however they slip."""
    return not _is_within_reach(a, b, 0.0) and not shared_area(a, b)


def may_carry_off(known: TrackedObject, scenery: TrackedObject) -> bool:
    """Whether it has just been in the place of scenery whose track has now begun to move."""
    is_recent = scenery.seen_s - known.seen_s <= _HANDOVER_S
    return is_recent and shared_area(known.last.box, scenery.last.box) > 0


def looks_unlike(known: TrackedObject, new: TrackedObject) -> bool:
    """Whether their colours say that they are two objects."""
    if not (known.views and new.views):
        return False
    return difference(known.views, new.views).distance > _SIMILAR


def is_second_box(known: TrackedObject, new: TrackedObject) -> bool:
    """Whether their last boxes seem to be on one object."""
    a = known.last.box
    b = new.last.box
    if known.last.label != new.last.label:
        return False
    if shared_area(a, b) <= _INSIDE_SHARE * min(area(a), area(b)):
        return False
    extents = (max(a[2] - a[0], b[2] - b[0]), max(a[3] - a[1], b[3] - b[1])) * 2
    sides = zip(a, b, extents, strict=True)
    return sum(abs(p - q) <= _ALIGNED_SHARE * extent for p, q, extent in sides) >= _ALIGNED_SIDES


def is_relabelled(lost: TrackedObject, new: TrackedObject) -> bool:
    """Whether the new track is only another label for it, and as yet has less to say for itself.

    One that lasts is announced, since a person who was first taken for an animal must be.
    """
    if lost.last.label == new.last.label or new.seen_s - lost.seen_s >= _FLIP_S:
        return False
    if new.hits > lost.hits or (new.verdict.confirmed and not lost.verdict.confirmed):
        return False
    box = next((box for at_s, box in new.trail if at_s > lost.seen_s), new.last.box)
    return overlap(lost.last.box, box) >= SAME_BOX_IOU


def _is_at_edge(box: Box) -> bool:
    return min(box[0], box[1], 1 - box[2], 1 - box[3]) < _EDGE_SHARE


def _is_within_reach(a: Box, b: Box, gap_s: float) -> bool:
    reach = math.sqrt(max(area(a), area(b))) * (1 + _WALKED_SIZES_PER_S * gap_s)
    return math.dist(foot(a), foot(b)) <= reach


def _is_top_of(a: Box, b: Box) -> bool:
    """Whether one may be the other with its legs hidden: their heads are level, and as wide."""
    narrow, wide = sorted((a[2] - a[0], b[2] - b[0]))
    is_level = abs(a[1] - b[1]) <= _ALIGNED_SHARE * max(a[3] - a[1], b[3] - b[1])
    return is_level and wide < _NEARER_RATIO * narrow and shared_area(a, b) > 0


def _is_moving(obj: TrackedObject) -> bool:
    return math.hypot(*obj.velocity) > _MOVING_SIZES_PER_S * math.sqrt(area(obj.last.box))


def _turns_back(lost: TrackedObject, new: TrackedObject) -> bool:
    (ax, ay) = lost.velocity
    (bx, by) = new.velocity
    return ax * bx + ay * by < 0 and _is_moving(lost) and _is_moving(new)


def _follows(lost: TrackedObject, new: TrackedObject) -> bool:
    """Whether it began behind the place that the other had reached."""
    (dx, dy) = lost.velocity
    (x1, y1) = foot(lost.last.box)
    (x2, y2) = foot(new.trail[0][1])
    return (x2 - x1) * dx + (y2 - y1) * dy < 0 and _is_moving(lost)
