"""Proposes a box for what keeps moving where the detector reports nothing, or only a part."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import cv2
import numpy as np

from driftline.analytics.templates import to_grey
from driftline.analytics.tracker import Tracker
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import Box, area, areas, is_within, shared_area
from driftline.domain.detections import Detections

_NEAR_PX = 6.0  # Patches this close are one thing, such as a walker's coat and legs.
_JOINED_SHARE = 0.4
"""Of the box round them all. Patches that fill less of it are several things, as in a queue."""
_LEAST_SIDE_PX = 12.0
_THINNEST_PX = 8.0
"""Anything smaller is too small for a person to name, or is the trail that a passer-by leaves."""
_LARGEST_SHARE = 0.5  # Of the picture. More is a change of light.
_REPORTED_SHARE = 0.4
"""Motion that lies this far on reported boxes is theirs."""
_LASTED_S = 0.3
"""A visitor who has only just come is no miss, and a flicker is no thing."""
_ENTERING_S = 1.5
"""For this long, one at the picture's edge is given time to show all of itself."""
_ASK_AGAIN_S = 3.0
_EDGE_LEVELS = 12
_LEAST_EDGE_SHARE = 0.1
"""A thing brings outlines of its own. A beam or a shadow changes the ground smoothly."""


@dataclass(slots=True)
class _Mover:
    first_s: float
    asked_s: float = -np.inf


class MissFinder:
    """One camera's. Boxes are in the student's pixels."""

    def __init__(self) -> None:
        self._tracker = Tracker(0.5, 0.5)
        self._movers: dict[int, _Mover] = {}
        self._open: list[tuple[Floats, _Mover]] = []

    def see(self, patches: Floats, reported: Floats, size: tuple[int, int], time_s: float) -> None:
        """`patches` are the frame's unexplained motion."""
        known = reported.tolist()
        missed = [box for box in _joined(patches.tolist()) if _is_missed(box, known, size)]
        if not (missed or self._movers):
            return
        boxes = np.minimum(np.array(missed).reshape(-1, 4), size * 2).astype(np.float32)
        ones = np.ones(len(boxes), np.float32)
        found = Detections.untracked(boxes, ones, np.zeros(len(boxes), np.int64))
        found = self._tracker.update(found, time_s)
        self._movers = {t: self._movers.get(t) or _Mover(time_s) for t in self._tracker.live_ids}
        seen = zip(found.boxes, map(self._movers.__getitem__, found.tracks.tolist()), strict=True)
        self._open = [(box, mover) for box, mover in seen if time_s - mover.first_s >= _LASTED_S]

    def propose(
        self, picture: Image, background: Image, time_s: float, *, again: bool
    ) -> Floats | None:
        """The largest in the last frame seen. Each gets one question, or more with `again`."""
        wait_s = _ASK_AGAIN_S if again else np.inf
        for box, mover in sorted(self._open, key=lambda each: -areas(each[0][None])[0]):
            is_cut_off = box[:2].min() <= 0 or (box[2:] >= picture.shape[1::-1]).any()
            is_entering = is_cut_off and time_s - mover.first_s < _ENTERING_S
            is_due = time_s - mover.asked_s >= wait_s and not is_entering
            if is_due and _has_outlines(picture, background, box):
                mover.asked_s = time_s
                return box
        return None


def _has_outlines(picture: Image, background: Image, box: Floats) -> bool:
    x1, y1, x2, y2 = box.astype(int).tolist()
    now, before = (to_grey(each[y1:y2, x1:x2]).astype(np.float32) for each in (picture, background))
    edges = np.abs(cv2.Laplacian(cv2.blur(now - before, (2, 2)), cv2.CV_32F))
    return bool((edges[1:-1, 1:-1] > _EDGE_LEVELS).mean() >= _LEAST_EDGE_SHARE)


def _is_missed(box: Box, reported: Sequence[Box], size: tuple[int, int]) -> bool:
    x1, y1, x2, y2 = box
    return (
        _LEAST_SIDE_PX**2 <= area(box) <= _LARGEST_SHARE * size[0] * size[1]
        and min(x2 - x1, y2 - y1) >= _THINNEST_PX
        and sum(shared_area(box, each) for each in reported) < _REPORTED_SHARE * area(box)
        and sum(is_within(each, box) for each in reported) <= 1  # No one name fits a group.
    )


def _joined(patches: Sequence[Box]) -> list[Box]:
    groups: list[list[Box]] = []
    for patch in patches:
        x1, y1, x2, y2 = patch
        grown = x1 - _NEAR_PX, y1 - _NEAR_PX, x2 + _NEAR_PX, y2 + _NEAR_PX
        near = [group for group in groups if any(shared_area(grown, each) for each in group)]
        groups = [group for group in groups if group not in near]
        groups.append([*chain(*near), patch])
    joined: list[Box] = []
    for members in groups:
        lefts, tops, rights, bottoms = zip(*members, strict=True)
        whole = min(lefts), min(tops), max(rights), max(bottoms)
        joined += [whole] if sum(map(area, members)) >= _JOINED_SHARE * area(whole) else members
    return joined
