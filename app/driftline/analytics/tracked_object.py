"""One object as people would count it, which may outlast several of the tracker's tracks."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from driftline.analytics.places import LineSide, ZonePresence, foot
from driftline.analytics.sightings import Sighting
from driftline.analytics.stops import REST_S
from driftline.analytics.tracker import MAX_GAP_S
from driftline.analytics.verdict import Verdict
from driftline.domain.boxes import SAME_BOX_IOU, Box, area, overlap
from driftline.domain.frames import REPEAT_S
from driftline.domain.layout import Line, Point
from driftline.domain.results import Standing

_SETTLED_S = 10.0
"""After resting this long it owns its spot, and others that were lost there are forgotten."""
_REMEMBERED_S = (60.0, 86400.0)
"""One that is lost at rest is remembered for as long as it had rested, within these bounds."""
_RESTORED_S = 600.0
"""After a restart a parked car is part of the background, until the teacher points it out."""
_GONE_S = 30.0
"""One that is lost on the move is kept so that a slow answer of the teacher's can be placed."""

_SIZES_PER_S = 2.0
"""How far an object is looked for between sparse sightings."""
_TRAIL_POINTS = 100
"""They are `REPEAT_S` apart at least, so they span 15 s, which a slow teacher may need."""
_HEADING_S = 0.9
"""Its speed is judged over at least the last this long of its trail, which evens out jitter."""
_VIEWS = 12
"""About four seconds of appearances, since the last few before a break are half hidden."""


@dataclass(slots=True, eq=False)
class TrackedObject:
    last: Sighting
    first_seen_s: float
    seen_s: float
    spot: Box
    """Where it has been since `spot_s`."""
    spot_s: float
    id: str | None = None
    """That of its `object` event, once it is announced."""
    track: int | None = None
    hits: int = 0
    moved: bool = False
    restored: bool = False
    """It was announced before the camera last started."""
    forget_s: float | None = None
    """None while it is in sight."""
    claimable_until_s: float = -math.inf
    """Only the teacher has seen it, so until then a new track nearby is taken to be it."""
    is_scenery: bool = False
    """It is not announced, and all its sightings have said that it never moved."""
    verdict: Verdict = field(default_factory=Verdict)
    quality: float = 0.0
    """Of its best snapshot."""
    presences: dict[str, ZonePresence] = field(default_factory=dict)
    line_sides: dict[str, LineSide] = field(default_factory=dict)
    pending_crossings: deque[tuple[Line, str]] = field(default_factory=lambda: deque(maxlen=8))
    """Crossings that wait for it to be announced, or for a class that the line counts."""
    trail: deque[tuple[float, Box]] = field(default_factory=lambda: deque(maxlen=_TRAIL_POINTS))
    views: deque[bytes] = field(default_factory=lambda: deque(maxlen=_VIEWS))
    """Its latest appearances."""
    upright_hits: int = 0
    began_covered: bool = False
    ended_covered: bool = False
    """Its track began, or was lost, partly in the box of another, which may have hidden it."""
    seen_apart_from: set[str] = field(default_factory=set)
    """The objects that were elsewhere in a frame that showed it, before it was announced."""
    doubles: TrackedObject | None = None
    """The object on which it has seemed to be a second box, ever since it began."""

    @classmethod
    def first_seen(cls, sighting: Sighting, now_s: float) -> TrackedObject:
        is_scenery = sighting.standing is Standing.SCENERY
        return cls(sighting, now_s, now_s, sighting.box, now_s, is_scenery=is_scenery)

    def names(self, *, with_guesses: bool) -> list[str]:
        doubted = () if with_guesses else self.verdict.guesses
        classes = (name for stage, name in self.verdict.attributes.items() if stage not in doubted)
        return [self.last.label, *classes]

    @property
    def rested_s(self) -> float:
        return self.seen_s - self.spot_s

    @property
    def is_parked(self) -> bool:
        return self.id is not None and (not self.moved or self.rested_s >= REST_S)

    @property
    def has_stood_still(self) -> bool:
        """One that has only just appeared counts as parked, but has yet to show that it is."""
        return self.is_parked and (self.restored or self.rested_s >= REST_S)

    @property
    def is_settled(self) -> bool:
        return self.id is not None and self.rested_s >= _SETTLED_S

    @property
    def is_upright(self) -> bool:
        """It has the shape of someone on foot, who can stop or turn anywhere."""
        return 2 * self.upright_hits > self.hits

    @property
    def earlier(self) -> tuple[float, Box]:
        """The point of its trail against which its heading is judged."""
        then_s = self.trail[-1][0] - _HEADING_S
        return next((point for point in reversed(self.trail) if point[0] <= then_s), self.trail[0])

    @property
    def velocity(self) -> Point:
        """Of its foot when it was last seen, in parts of the picture a second."""
        last_s, last = self.trail[-1]
        earlier_s, earlier = self.earlier
        (x1, y1) = foot(earlier)
        (x2, y2) = foot(last)
        span_s = (last_s - earlier_s) or math.inf
        return (x2 - x1) / span_s, (y2 - y1) / span_s

    def is_parked_at(self, sighting: Sighting) -> bool:
        """Whether it is parked where that was seen."""
        return self.id is not None and self.is_at(sighting) and self.is_parked

    def is_at(self, sighting: Sighting) -> bool:
        is_same_box = overlap(self.spot, sighting.box) >= SAME_BOX_IOU
        return is_same_box and sighting.label == self.last.label

    def see(self, sighting: Sighting, now_s: float) -> None:
        if not self.is_at(sighting):
            if now_s - self.seen_s > MAX_GAP_S:
                self.line_sides.clear()  # That it is the same object is a guess, too weak to count.
            self.spot = sighting.box
            self.spot_s = now_s
            self.moved = True
        if self.is_scenery and now_s - self.first_seen_s > _HEADING_S:
            self.trail.clear()  # A passer-by may carry off a post's track, which then begins anew.
        if not self.verdict.confirmed:
            self.take_standing(sighting)
        self.last = sighting
        self.seen_s = now_s
        self.forget_s = None
        self.track = self.track if sighting.track is None else sighting.track
        self.hits += 1
        self.upright_hits += sighting.is_upright
        if sighting.appearance:
            self.views.append(sighting.appearance)
        if len(self.trail) > 1 and self.trail[-1][0] - self.trail[-2][0] < REPEAT_S:
            self.trail.pop()
        self.trail.append((now_s, sighting.box))

    def take_standing(self, sighting: Sighting) -> None:
        """Only its own track can say that scenery has moved."""
        if sighting.standing is Standing.SCENERY or (self.is_scenery and sighting.track is None):
            return
        self.is_scenery = False
        if sighting.standing is Standing.CONFIRMED:
            self.verdict.confirm()

    def lose(self, now_s: float) -> None:
        least_s, most_s = _REMEMBERED_S
        kept_s = min(max(self.rested_s, least_s), most_s) if self.is_parked else _GONE_S
        self.forget_s = now_s + kept_s

    def stationary_copy(self, forget_s: float) -> TrackedObject:
        """A copy that stays in its spot, in case a passer-by has only carried off its track."""
        return TrackedObject(
            self.last,
            self.first_seen_s,
            self.seen_s,
            self.spot,
            self.spot_s,
            self.id,
            forget_s=forget_s,
            verdict=self.verdict,
            quality=math.inf,
            presences={name: replace(presence) for name, presence in self.presences.items()},
        )

    def path_distance(self, sighting: Sighting, at_s: float, within_s: float) -> float:
        """How far the sighting is from its path, where 1 is as far as it could have gone."""
        if sighting.label != self.last.label or self.is_settled or not self.trail:
            return math.inf
        then_s, box = min(self.trail, key=lambda point: abs(point[0] - at_s))
        if (apart_s := abs(then_s - at_s)) > within_s:
            return math.inf
        size = math.sqrt(max(area(box), area(sighting.box), 1e-9))
        return math.dist(foot(box), foot(sighting.box)) / (size * (1 + _SIZES_PER_S * apart_s))

    def heading_error(self, box: Box, at_s: float) -> float:
        """How far a later box is from where it was heading, where 1 is too far to be the same."""
        last_s, last = self.trail[-1]
        if len(self.trail) < 2 or not 0 < (gap_s := at_s - last_s) <= MAX_GAP_S:
            return math.inf
        expected = [x + speed * gap_s for x, speed in zip(foot(last), self.velocity, strict=True)]
        size = math.sqrt(max(area(last), area(box), 1e-9))
        return math.dist(expected, foot(box)) / (size * (1 + gap_s) / 2)

    def inherit_line_sides(self, lost: TrackedObject) -> None:
        """Take over its side of each line, so that a track which broke there is counted once."""
        lines = lost.line_sides
        since = [box for at_s, box in self.trail if at_s > lost.seen_s]
        moves = [(each.line, each.move(box)) for box in since for each in lines.values()]
        self.pending_crossings = lost.pending_crossings.copy()
        self.pending_crossings.extend((line, way) for line, way in moves if way)
        lost.pending_crossings.clear()
        self.line_sides = lines
        lost.line_sides = {}

    def continue_as(self, earlier: TrackedObject) -> None:
        """Be the object that was announced on an earlier track, and is lost."""
        if self.verdict.confirmed:
            earlier.verdict.confirm()
        self.id = earlier.id
        self.verdict = earlier.verdict
        self.quality = earlier.quality
        self.presences = earlier.presences
        self.first_seen_s = earlier.first_seen_s
        self.hits += earlier.hits
        self.upright_hits += earlier.upright_hits
        self.moved |= earlier.moved
        later = [point for point in self.trail if point[0] > earlier.seen_s]
        self.trail = deque([*earlier.trail, *later], _TRAIL_POINTS)
        self.views = deque([*earlier.views, *self.views], _VIEWS)

    def to_json(self) -> dict[str, Any]:
        """It stays the same for as long as the object stands still, so it is seldom written."""
        announced = {name: each for name, each in self.presences.items() if each.announced}
        return {
            "id": self.id,
            "label": self.last.label,
            "attributes": dict(self.verdict.attributes),
            "guesses": list(self.verdict.guesses),
            "confirmed": self.verdict.confirmed,
            "spot": [round(side, 4) for side in self.spot],
            "since": self.spot_s,
            "stood": self.has_stood_still,
            "lost": None if self.forget_s is None else self.seen_s,
            "stays": {name: [each.since_s, each.dwelt] for name, each in announced.items()},
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], now_s: float) -> TrackedObject:
        spot = tuple(stored["spot"])
        since_s = min(stored["since"], now_s)
        rested_s = (stored["lost"] or now_s) - since_s
        guesses = tuple(stored.get("guesses", ()))
        has_stood = stored.get("stood", True)
        kept_s = min(max(rested_s, _RESTORED_S), _REMEMBERED_S[1]) if has_stood else _GONE_S
        return cls(
            Sighting(spot, stored["label"], 0.0, {}, None),
            since_s,
            since_s,
            spot,
            since_s,
            stored["id"],
            moved=not has_stood,
            forget_s=now_s + kept_s,
            restored=True,
            verdict=Verdict(stored.get("confirmed", True), stored["attributes"], guesses),
            quality=math.inf,
            presences={
                name: ZonePresence(min(entered_s, now_s), entered=True, announced=True, dwelt=dwelt)
                for name, (entered_s, dwelt) in stored["stays"].items()
            },
        )
