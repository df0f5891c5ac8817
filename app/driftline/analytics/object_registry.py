"""Decides which object each track is: a new one, or one that has been announced already."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from driftline.analytics.rejoining import (
    are_apart,
    is_relabelled,
    is_second_box,
    looks_unlike,
    may_be_replaced,
    may_carry_off,
    mismatch,
)
from driftline.analytics.sightings import Sighting
from driftline.analytics.stops import REST_S
from driftline.analytics.tracked_object import TrackedObject
from driftline.domain.boxes import area, shared_area
from driftline.domain.results import Standing

_BRIEFLY_S = 10.0
"""After a longer absence, a track in an object's spot is that object only if it stays there."""
_COPY_KEPT_S = 5.0
"""A parked object whose track was carried off has this long to be found again in its spot."""
_CLAIMABLE_S = 6.0
"""The teacher's sightings are seconds apart. Beyond this, nearness no longer says who is who."""
_EMERGING_S = 0.9
"""A track that may be a known object gets a second to show itself, less room for uneven frames."""
_COVERED_SHARE = 0.1  # Of a box, which holds only what can still be seen of its object.
_MOST_UNSEEN = 500  # Every new track is compared with each.


class ObjectRegistry:
    """One camera's objects: those in sight, and those that may come back into it."""

    def __init__(self, remembered: Iterable[Mapping[str, Any]], now_s: float) -> None:
        self.in_sight: list[TrackedObject] = []
        self._unseen = [TrackedObject.from_json(stored, now_s) for stored in remembered]

    @property
    def everyone(self) -> list[TrackedObject]:
        return [*self.in_sight, *self._unseen]

    def to_json(self) -> list[dict[str, Any]]:
        """Those that are parked, without the scraps of track that a busy road leaves.

        One that has just appeared holds no spot, and is kept only so that its class can settle.
        """
        lasting = (x for x in self._unseen if x.is_settled or x.restored or x.claimable_until_s > 0)
        parked = (each for each in (*self.in_sight, *lasting) if each.is_parked)
        kept = (each for each in parked if each.has_stood_still or each.verdict.is_open)
        return sorted((each.to_json() for each in kept), key=lambda stored: stored["id"])

    def follow(
        self, sightings: Sequence[Sighting], previous_s: float, now_s: float
    ) -> list[TrackedObject]:
        """Returns those that this frame has lost. `previous_s` is the last one's, however still."""
        missing = {obj.track: obj for obj in self.in_sight}
        self.in_sight = []
        for sighting in sightings:
            obj = missing.pop(sighting.track, None) or self._returning(sighting, now_s)
            if obj.is_settled and not obj.is_at(sighting):
                self._unseen.append(obj.stationary_copy(now_s + _COPY_KEPT_S))
            obj.see(sighting, now_s)
            self.in_sight.append(obj)
        for obj in missing.values():
            obj.seen_s = previous_s
            obj.lose(now_s)
            obj.ended_covered = self._is_covered(obj)
            self._unseen.append(obj)
        # Few of the many that have left a busy road can be taken up again.
        vacant = [x for x in self._unseen if x.id and (x.is_parked or x.claimable_until_s > now_s)]
        for index, obj in enumerate(self.in_sight):
            if obj.id:
                continue
            self._note_company(obj)
            if known := _known_as(obj, vacant, now_s):
                vacant.remove(known)
                self._unseen.remove(known)
                known.see(obj.last, now_s)
                if obj.verdict.confirmed:
                    known.verdict.confirm()
                known.claimable_until_s = -math.inf
                self.in_sight[index] = known
        return [obj for obj in missing.values() if obj.forget_s is not None]

    def is_in_doubt(self, obj: TrackedObject) -> bool:
        """Whether a new track has yet to leave the spot of a known object, which it may be."""
        return not obj.moved and any(each.is_parked_at(obj.last) for each in self.everyone)

    def identify(self, new: TrackedObject) -> bool:
        """Whether an established track is a newcomer. One that is a lost object takes its id.

        Any other is in doubt, and is to be asked about again.
        """
        if self.is_in_doubt(new) or self._is_duplicate(new):
            return False
        lost = [each for each in self._unseen if each.id and each.last.label == new.last.label]
        lost = [each for each in lost if each.id not in new.seen_apart_from]
        mismatches = [0.0 if each is new.doubles else mismatch(each, new) for each in lost]
        earlier = _nearest(lost, mismatches)
        if earlier is None and new.seen_s - new.trail[0][0] < _EMERGING_S:
            may_be_lost_one = min(mismatches, default=math.inf) < math.inf
            if may_be_lost_one or (new.began_covered and self._is_covered(new)):
                return False
        if predecessor := new.doubles if new.doubles in lost else self._predecessor(new):
            new.inherit_line_sides(predecessor)
        new.doubles = None
        if earlier:
            self._unseen.remove(earlier)
            new.continue_as(earlier)
        return earlier is None

    def place(
        self, sightings: Sequence[Sighting], then_s: float, now_s: float, *, alone: bool
    ) -> list[TrackedObject]:
        """The object of each thing that the teacher saw at `then_s`. New ones are added, unseen.

        `alone` says that there is no student, whose tracks would have followed them since.
        """
        everyone = self.everyone
        tracked = {obj.track: obj for obj in reversed(everyone)}
        placed = {
            row: obj
            for row, sighting in enumerate(sightings)
            if sighting.track is not None and (obj := tracked.get(sighting.track))
        }
        pairs = [
            (distance, each.id is None, row, n)
            for row, sighting in enumerate(sightings)
            if row not in placed
            for n, each in enumerate(everyone)
            if (distance := _taught_distance(each, sighting, then_s)) <= 1
        ]
        for _, _, row, n in sorted(pairs):
            if row not in placed and everyone[n] not in placed.values():
                placed[row] = everyone[n]
        for row, sighting in enumerate(sightings):
            if is_new := row not in placed:
                placed[row] = TrackedObject.first_seen(sighting, then_s)
                self._unseen.append(placed[row])
            obj = placed[row]
            obj.take_standing(sighting)
            if is_new or (obj.forget_s is not None and then_s > obj.seen_s):
                obj.see(sighting, then_s)
                obj.lose(now_s)
            if is_new or alone or obj.claimable_until_s > now_s:
                obj.claimable_until_s = now_s + _CLAIMABLE_S
        return [placed[row] for row in range(len(sightings))]

    def forget(self, now_s: float) -> None:
        """Those whose time is up, or whose spot another has taken."""
        settled = [each for each in self.in_sight if each.is_settled]
        self._unseen = [
            each
            for each in self._unseen
            if each.forget_s is not None
            and each.forget_s > now_s
            and not (each.is_parked and any(other.is_at(each.last) for other in settled))
        ]
        if len(self._unseen) > _MOST_UNSEEN:
            self._unseen.sort(key=lambda each: each.forget_s or 0.0)
            del self._unseen[:-_MOST_UNSEEN]

    def postpone_forgetting(self, seconds: float, *, only_parked: bool = False) -> None:
        """Nothing is forgotten while the camera cannot see it."""
        for obj in self._unseen:
            if obj.has_stood_still or not only_parked:
                obj.forget_s = (obj.forget_s or 0.0) + seconds

    def _note_company(self, new: TrackedObject) -> None:
        """A second box is one from its first frame on. Two that were ever seen apart are two."""
        if len(new.trail) == 1:
            new.began_covered = self._is_covered(new)
            if new.seen_apart_from and not new.is_scenery:
                new.seen_apart_from -= {x.id for x in self.everyone if may_carry_off(x, new)}
        box = new.last.box
        for other in self.in_sight:
            if other.id and other.id not in new.seen_apart_from and are_apart(other.last.box, box):
                new.seen_apart_from.add(other.id)
        if new.hits == 1:
            beside = (each for each in self.in_sight if each is not new)
            new.doubles = next((each for each in beside if is_second_box(each, new)), None)
        elif new.doubles and new.doubles in self.in_sight and not is_second_box(new.doubles, new):
            new.doubles = None

    def _is_duplicate(self, new: TrackedObject) -> bool:
        """Whether it is a second box, or a second label, on an object that is announced."""
        if new.doubles and new.doubles.id and new.doubles in self.in_sight:
            return True
        return any(each.id and is_relabelled(each, new) for each in self._unseen)

    def _is_covered(self, obj: TrackedObject) -> bool:
        box = obj.last.box
        least = _COVERED_SHARE * area(box)
        others = (each for each in self.in_sight if each.id and each is not obj)
        return any(shared_area(each.last.box, box) > least for each in others)

    def _predecessor(self, new: TrackedObject) -> TrackedObject | None:
        """The one that was lost on its way to where this track began, if lines were watching it.

        Its colours are not asked: whoever it was, one object has gone across.
        """
        first_s, box = new.trail[0]
        alike = (each for each in self._unseen if each.last.label == new.last.label)
        lost = [x for x in alike if x.line_sides and not x.is_parked and not x.is_scenery]
        return _nearest(lost, [each.heading_error(box, first_s) for each in lost])

    def _returning(self, sighting: Sighting, now_s: float) -> TrackedObject:
        for obj in self._unseen:
            if obj.track != sighting.track:
                continue
            if may_be_replaced(obj, sighting, now_s):
                obj.track = None
                break
            self._unseen.remove(obj)
            return obj
        return TrackedObject.first_seen(sighting, now_s)


def _known_as(
    new: TrackedObject, announced: list[TrackedObject], now_s: float
) -> TrackedObject | None:
    """A track that drove into a spot is new. One that began there is its old occupant."""
    sighting = new.last
    occupants = [] if new.moved else [x for x in announced if x.is_parked_at(sighting)]
    if occupants:
        occupant = max(occupants, key=lambda each: each.seen_s)
        is_recent = now_s - occupant.seen_s < _BRIEFLY_S
        if new.rested_s >= REST_S or (is_recent and not looks_unlike(occupant, new)):
            return occupant
    if new.is_scenery:
        return None
    claimable = [each for each in announced if each.claimable_until_s > now_s]
    distances = [each.path_distance(sighting, now_s, math.inf) for each in claimable]
    return _nearest(claimable, distances)


def _taught_distance(obj: TrackedObject, sighting: Sighting, then_s: float) -> float:
    """What has never moved is found only in its own spot, so it takes no passer-by's sighting."""
    if obj.is_scenery or sighting.standing is Standing.SCENERY:
        return 0.0 if obj.is_at(sighting) else math.inf
    return 0.0 if obj.is_parked_at(sighting) else obj.path_distance(sighting, then_s, _CLAIMABLE_S)


def _nearest(objects: list[TrackedObject], distances: list[float]) -> TrackedObject | None:
    return objects[distances.index(min(distances))] if min(distances, default=2) <= 1 else None
