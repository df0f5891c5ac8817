"""Decides which object each track is: a new one, or one that has been announced already."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from driftline.analytics.sightings import Sighting
from driftline.analytics.stops import REST_S
from driftline.analytics.tracked_object import TrackedObject
from driftline.domain.results import Standing

_BRIEFLY_S = 10.0
"""After a longer absence, a track in an object's spot is that object only if it stays there."""
_COPY_KEPT_S = 5.0
"""A parked object whose track was carried off has this long to be found again in its spot."""
_CLAIMABLE_S = 6.0
"""The teacher's sightings are seconds apart. Beyond this, nearness no longer says who is who."""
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
        """Those that are parked, without the scraps of track that a busy road leaves."""
        lasting = (x for x in self._unseen if x.is_settled or x.restored or x.claimable_until_s > 0)
        parked = (each for each in (*self.in_sight, *lasting) if each.is_parked)
        return sorted((each.to_json() for each in parked), key=lambda stored: stored["id"])

    def follow(self, sightings: Sequence[Sighting], previous_s: float, now_s: float) -> None:
        """Take in a frame. `previous_s` is the time of the one before, however still it was."""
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
            self._unseen.append(obj)
        for index, obj in enumerate(self.in_sight):
            if obj.id is None and (known := self._known_as(obj, now_s)):
                self._unseen.remove(known)
                known.see(obj.last, now_s)
                known.claimable_until_s = -math.inf
                self.in_sight[index] = known

    def is_in_doubt(self, obj: TrackedObject) -> bool:
        """Whether a new track has yet to leave the spot of a known object, which it may be."""
        return not obj.moved and any(each.is_parked_at(obj.last) for each in self.everyone)

    def predecessor(self, new: TrackedObject) -> TrackedObject | None:
        """The one that was lost on its way to where this track began, if lines were watching it."""
        first_s, box = new.trail[0]
        alike = (each for each in self._unseen if each.last.label == new.last.label)
        lost = [each for each in alike if each.line_sides and not each.is_parked]
        return _nearest(lost, [each.heading_error(box, first_s) for each in lost])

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

    def postpone_forgetting(self, seconds: float) -> None:
        """Nothing is forgotten while the camera cannot see."""
        for obj in self._unseen:
            obj.forget_s = (obj.forget_s or 0.0) + seconds

    def _returning(self, sighting: Sighting, now_s: float) -> TrackedObject:
        for obj in self._unseen:
            if obj.track == sighting.track:
                self._unseen.remove(obj)
                return obj
        return TrackedObject.first_seen(sighting, now_s)

    def _known_as(self, new: TrackedObject, now_s: float) -> TrackedObject | None:
        """A track that drove into a spot is new. One that began there is its old occupant."""
        sighting = new.last
        occupants = [] if new.moved else [x for x in self._unseen if x.is_parked_at(sighting)]
        if occupants:
            occupant = max(occupants, key=lambda each: each.seen_s)
            if now_s - occupant.seen_s < _BRIEFLY_S or new.rested_s >= REST_S:
                return occupant
        if new.is_scenery:
            return None
        claimable = [each for each in self._unseen if each.claimable_until_s > now_s and each.id]
        distances = [each.path_distance(sighting, now_s, math.inf) for each in claimable]
        return _nearest(claimable, distances)


def _taught_distance(obj: TrackedObject, sighting: Sighting, then_s: float) -> float:
    """What has never moved is found only in its own spot, so it takes no passer-by's sighting."""
    if obj.is_scenery or sighting.standing is Standing.SCENERY:
        return 0.0 if obj.is_at(sighting) else math.inf
    return 0.0 if obj.is_parked_at(sighting) else obj.path_distance(sighting, then_s, _CLAIMABLE_S)


def _nearest(objects: list[TrackedObject], distances: list[float]) -> TrackedObject | None:
    return objects[distances.index(min(distances))] if min(distances, default=2) <= 1 else None
