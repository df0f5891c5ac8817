"""Decides which object each track is: a new one, or one that has been announced already."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from driftline.analytics.subject import REST_S, Sighting, Subject

_BRIEFLY_S = 10.0
"""After a longer absence, a track in an object's spot is that object only if it stays there."""
_LEFT_BEHIND_S = 5.0
_LOOSE_S = 6.0
_MOST_UNSEEN = 500


class Cast:
    """One camera's objects: those in sight, and those that may come back into it."""

    def __init__(self, remembered: Iterable[Mapping[str, Any]], now_s: float) -> None:
        self.in_sight: list[Subject] = []
        self._unseen = [Subject.from_json(stored, now_s) for stored in remembered]

    def to_json(self) -> list[dict[str, Any]]:
        """Those that are parked, without the scraps of track that a busy road leaves."""
        lasting = (x for x in self._unseen if x.is_settled or x.restored or x.loose_until_s > 0)
        parked = (each for each in (*self.in_sight, *lasting) if each.is_parked)
        return sorted((each.to_json() for each in parked), key=lambda stored: stored["id"])

    def follow(self, sightings: Sequence[Sighting], previous_s: float, now_s: float) -> None:
        """Take in a frame. `previous_s` is the time of the one before, however still it was."""
        missing = {subject.track: subject for subject in self.in_sight}
        self.in_sight = []
        for sighting in sightings:
            subject = missing.pop(sighting.track, None) or self._returning(sighting, now_s)
            if subject.is_settled and not subject.is_at(sighting):
                self._unseen.append(subject.left_behind(now_s + _LEFT_BEHIND_S))
            subject.see(sighting, now_s)
            self.in_sight.append(subject)
        for subject in missing.values():
            subject.seen_s = previous_s
            subject.lose(now_s)
            self._unseen.append(subject)
        for index, subject in enumerate(self.in_sight):
            if subject.id is None and (known := self._known_as(subject, now_s)):
                self._unseen.remove(known)
                known.see(subject.last, now_s)
                known.loose_until_s = -math.inf
                self.in_sight[index] = known

    def is_in_doubt(self, subject: Subject) -> bool:
        """Whether a new track has yet to leave the spot of a known object, which it may be."""
        others = (*self.in_sight, *self._unseen)
        return not subject.moved and any(each.is_tenant(subject.last) for each in others)

    def forerunner(self, new: Subject) -> Subject | None:
        """The one that was lost on its way to where this track began, if lines were watching it."""
        first_s, box = new.trail[0]
        alike = (each for each in self._unseen if each.last.label == new.last.label)
        lost = [each for each in alike if each.crossings and not each.is_parked]
        swerves = [each.swerve(box, first_s) for each in lost]
        return lost[swerves.index(min(swerves))] if min(swerves, default=2) <= 1 else None

    def place(
        self, sightings: Sequence[Sighting], then_s: float, now_s: float, *, alone: bool
    ) -> list[Subject]:
        """The object of each thing that the teacher saw at `then_s`. New ones are added, unseen.

        `alone` says that there is no student, whose tracks would have followed them since.
        """
        everyone = [*self.in_sight, *self._unseen]
        tracked = {subject.track: subject for subject in reversed(everyone)}
        placed = {
            row: subject
            for row, sighting in enumerate(sightings)
            if sighting.track is not None and (subject := tracked.get(sighting.track))
        }
        pairs = [
            (0.0 if each.is_tenant(sighting) else stretch, each.id is None, row, n)
            for row, sighting in enumerate(sightings)
            if row not in placed
            for n, each in enumerate(everyone)
            if (stretch := each.stretch(sighting, then_s, _LOOSE_S)) <= 1
            or each.is_tenant(sighting)
        ]
        for _, _, row, n in sorted(pairs):
            if row not in placed and everyone[n] not in placed.values():
                placed[row] = everyone[n]
        for row, sighting in enumerate(sightings):
            if is_new := row not in placed:
                placed[row] = Subject.born(sighting, then_s)
                self._unseen.append(placed[row])
            subject = placed[row]
            if is_new or (subject.forget_s is not None and then_s > subject.seen_s):
                subject.see(sighting, then_s)
                subject.lose(now_s)
            if is_new or alone or subject.loose_until_s > now_s:
                subject.loose_until_s = now_s + _LOOSE_S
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

    def wait(self, seconds: float) -> None:
        """Nothing is forgotten while the camera cannot see."""
        for subject in self._unseen:
            subject.forget_s = (subject.forget_s or 0.0) + seconds

    def _returning(self, sighting: Sighting, now_s: float) -> Subject:
        for subject in self._unseen:
            if subject.track == sighting.track:
                self._unseen.remove(subject)
                return subject
        return Subject.born(sighting, now_s)

    def _known_as(self, new: Subject, now_s: float) -> Subject | None:
        """A track that drove into a spot is a newcomer. One that began there is the old tenant."""
        sighting = new.last
        tenants = [] if new.moved else [x for x in self._unseen if x.is_tenant(sighting)]
        if tenants:
            tenant = max(tenants, key=lambda each: each.seen_s)
            if now_s - tenant.seen_s < _BRIEFLY_S or new.rested_s >= REST_S:
                return tenant
        loose = [each for each in self._unseen if each.loose_until_s > now_s and each.id]
        stretches = [each.stretch(sighting, now_s, math.inf) for each in loose]
        return loose[stretches.index(min(stretches))] if min(stretches, default=2) <= 1 else None
