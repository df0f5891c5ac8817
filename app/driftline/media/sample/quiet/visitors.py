"""Who crosses the quiet scene, and when."""

import functools
import math
import random
from dataclasses import dataclass

from driftline.media.sample.quiet.people import POSES, STRIDE, Person, choose_person
from driftline.media.sample.traffic import WIDTH
from driftline.media.sources import VisitOptions

FIRST_TRACK = 100
"""The first visitor's. Lower ones are the parked cars'."""
WALK_S = (6.0, 10.0)
"""To cross the picture, which is about 8 m wide: 0.8 to 1.3 m a second."""

_FIRST_S = (3.0, 8.0)
"""Soon enough for someone who is trying the camera to see a visitor."""
_EVERY_S = 60.0
_JITTER_S = 15.0
"""Unless the source sets the gap, each later visitor is up to this early or late."""
_STOP_SHARE = 0.25
_STOP_S = (3.0, 8.0)
"""Unless the source says, that share of visitors stands this long, past a track's patience."""
_GROUND_Y = (256, 342)
"""The rows that they walk along. From the far ones they hide part of the cars and the hedge."""
_HEIGHT_PX = (142, 176)
"""Of a person of middling height, on the farthest and the nearest of those rows."""
_REACH = 0.36
"""In body heights: with their hips this far beyond the edge, a person is out of sight."""


@dataclass(frozen=True, slots=True)
class Visitor:
    track: int
    person: Person
    enter_s: float
    walk_s: float
    stop_s: float
    stop_after_s: float
    direction: int
    """1 to the right, -1 to the left."""
    ground_y: int

    @property
    def leave_s(self) -> float:
        return self.enter_s + self.walk_s + self.stop_s

    def at(self, time_s: float) -> tuple[int, int | None]:
        """The x of their hips, and their pose."""
        since_s = time_s - self.enter_s
        stood_s = min(max(since_s - self.stop_after_s, 0), self.stop_s)
        margin = _REACH * self.person.height
        walked = (WIDTH + 2 * margin) * (since_s - stood_s) / self.walk_s
        x = round(walked - margin if self.direction > 0 else WIDTH + margin - walked)
        if 0 < stood_s < self.stop_s:
            return x, None
        return x, int(walked / (STRIDE * self.person.height) * POSES) % POSES


@dataclass(frozen=True, slots=True)
class Timetable:
    seed: int
    options: VisitOptions

    def between(self, start_s: float, end_s: float) -> list[Visitor]:
        """Those who are in or near the picture at some time in that span, in order of arrival."""
        options = self.options
        every_s = options.every_s or _EVERY_S
        first_s = _visitor(self, 0).enter_s
        longest_s = WALK_S[1] + max(options.stop_s or 0, _STOP_S[1]) + _JITTER_S
        lowest = max(math.floor((start_s - first_s - longest_s) / every_s), 0)
        beyond = math.floor((end_s - first_s + _JITTER_S) / every_s) + 1
        if options.count is not None:
            beyond = min(beyond, options.count)
        near = (_visitor(self, number) for number in range(lowest, beyond))
        return [each for each in near if each.enter_s <= end_s and each.leave_s >= start_s]


@functools.lru_cache(maxsize=2048)
def _visitor(timetable: Timetable, number: int) -> Visitor:
    """The options move a visitor in time, and leave their looks and their way as they are."""
    options = timetable.options
    first_s = random.Random(f"first {timetable.seed}").uniform(*_FIRST_S)
    if options.first_s is not None:
        first_s = options.first_s
    draw = random.Random(f"visitor {timetable.seed} {number}")
    jitter_s = draw.uniform(-_JITTER_S, _JITTER_S) if number else 0.0
    later_s = number * options.every_s if options.every_s else number * _EVERY_S + jitter_s
    stop_s = draw.uniform(*_STOP_S) if draw.random() < _STOP_SHARE else 0.0
    nearness = draw.random()
    height = _part_way(_HEIGHT_PX, nearness) * draw.uniform(0.9, 1.08)
    walk_s = draw.uniform(*WALK_S)
    return Visitor(
        track=FIRST_TRACK + number,
        person=choose_person(draw, round(height), timetable.seed + number),
        enter_s=first_s + later_s,
        walk_s=walk_s,
        stop_s=stop_s if options.stop_s is None else options.stop_s,
        stop_after_s=walk_s * draw.uniform(0.3, 0.7),
        direction=draw.choice((1, -1)),
        ground_y=round(_part_way(_GROUND_Y, nearness)),
    )


def _part_way(ends: tuple[int, int], share: float) -> float:
    return ends[0] + (ends[1] - ends[0]) * share
