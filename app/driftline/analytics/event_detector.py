"""Turns one camera's results into events. It is handed the time, and keeps no picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftline.analytics.object_registry import ObjectRegistry
from driftline.analytics.places import LineSide, ZoneOutline, ZonePresence, is_wanted, relative
from driftline.analytics.region_states import RegionStates
from driftline.analytics.tracked_object import Sighting, TrackedObject, quality_of
from driftline.domain.boxes import Box
from driftline.domain.events import Event, EventKind, Revision, new_id, worded
from driftline.domain.layout import Layout
from driftline.domain.pipeline import UNKNOWN
from driftline.domain.results import FoundObject, FrameResult, Status

_CONFIRMED = ((3, 0.35), (2, 0.9))
_SPARSE_S = 1.9
"""A track is confirmed by so many sightings over so many seconds, which outlasts a detector's
flicker. With frames `_SPARSE_S` apart, one is all that a passer-by may get. 0.9 and 1.9 are whole
seconds, less room for uneven frames."""
_STILL_S = 1.0
"""While nothing changes, the timers are checked this often."""
_BLIND_S = 30.0
"""A longer wait for a frame is an outage, which says nothing of what has left."""
_BETTER_RATIO = 1.2
"""A new snapshot costs an encoding, so its quality must be this many times the old one's."""
_CLASS_FINAL_S = 30.0
"""An object keeps its class once it has rested this long, whatever the light does after."""


@dataclass(slots=True)
class FrameEvents:
    """What one frame has brought. Its revisions are changes of class."""

    at: float
    """The frame's time, in seconds since the epoch."""
    late: bool
    events: list[Event] = field(default_factory=list)
    revisions: list[Revision] = field(default_factory=list)


class EventDetector:
    """`now_s` never steps back, and is near the epoch's time, so that it can be remembered."""

    def __init__(
        self, camera: str, layout: Layout, memory: Mapping[str, Any], now_s: float
    ) -> None:
        self._camera = camera
        self._lines = layout.lines
        self._outlines = [ZoneOutline(zone) for zone in layout.zones]
        self._registry = ObjectRegistry(memory.get("parked", ()), now_s)
        self._regions = RegionStates(memory.get("regions", {}))
        self._objects: tuple[FoundObject, ...] = ()
        self._now_s = self._due_s = self._swept_s = now_s
        self._gap_s = 0.0

    def memory(self) -> dict[str, Any]:
        """What a new `EventDetector` needs in order not to announce the same things again."""
        return {"parked": self._registry.to_json(), "regions": self._regions.to_json()}

    def see(self, result: FrameResult, now_s: float, at: float) -> FrameEvents | None:
        """Take in an analysed frame. None if it is the same as the last."""
        previous_s, self._now_s = self._now_s, now_s
        earlier_gap_s, self._gap_s = self._gap_s, now_s - previous_s
        if now_s < self._due_s and result.objects == self._objects:
            return None
        self._objects = result.objects
        is_sparse = result.image is not None or min(self._gap_s, earlier_gap_s) >= _SPARSE_S
        if self._gap_s > _BLIND_S and not is_sparse:
            self._registry.postpone_forgetting(self._gap_s)
        raised = FrameEvents(at, late=result.status is not Status.ON_TIME)
        size = result.width, result.height
        tracked = [_sighting(found, *size) for found in result.objects if found.track is not None]
        self._registry.follow(tracked, previous_s, now_s)
        self._due_s = now_s + _STILL_S
        for obj in self._registry.in_sight:
            is_sure = obj.id is None and (is_sparse or _is_confirmed(obj))
            confirm = is_sure and not self._registry.is_in_doubt(obj)
            if confirm and (lost := self._registry.predecessor(obj)):
                obj.inherit_line_sides(lost)
            self._report(obj, raised, confirm=confirm)
            if obj.id is None:
                self._due_s = now_s
        self._report_regions(result, raised)
        if now_s - self._swept_s >= _STILL_S:
            self._swept_s = now_s
            self._registry.forget(now_s)
        return raised

    def in_sight(self) -> dict[str, Box]:
        """Where the announced objects are in the last frame, by their events' `track`."""
        return {each.id: _rounded(each.last.box) for each in self._registry.in_sight if each.id}

    def better_views(self) -> list[Revision]:
        """Offer the last frame as a snapshot. Returns the objects that it shows best so far."""
        views = []
        for obj in self._registry.in_sight:
            seen = obj.last
            if obj.id and (quality := quality_of(seen)) > obj.quality * _BETTER_RATIO:
                obj.quality = quality
                box = _rounded(seen.box)
                score = round(seen.score, 3)
                views.append(Revision(obj.id, obj.attributes, None, box, score))
        return views

    def teach(
        self,
        objects: Sequence[FoundObject],
        size: tuple[int, int],
        then_s: float,
        at: float,
        *,
        alone: bool,
    ) -> FrameEvents:
        """Take in what the teacher found in an earlier frame, with the tracks that it matched."""
        raised = FrameEvents(at, late=True)
        sightings = [_sighting(found, *size) for found in objects]
        placed = self._registry.place(sightings, then_s, self._now_s, alone=alone)
        for obj, sighting in zip(placed, sightings, strict=True):
            if obj.last is sighting:
                self._report(obj, raised, confirm=obj.id is None, by_teacher=True)
            elif obj.id is None and obj.forget_s is not None:
                # Too brief a track to be confirmed by itself.
                obj.last = sighting
                self._report(obj, raised, confirm=not self._registry.is_in_doubt(obj))
        return raised

    def _report(
        self, obj: TrackedObject, raised: FrameEvents, *, confirm: bool, by_teacher: bool = False
    ) -> None:
        seen = obj.last
        if confirm:
            obj.id = new_id(raised.at)
            obj.quality = quality_of(seen)
            obj.attributes = seen.attributes
            raised.events.append(self._event(EventKind.OBJECT, obj, raised))
        elif obj.id and seen.attributes != obj.attributes:
            self._revise(obj, raised)
        for outline in self._outlines:
            self._report_zone(outline, obj, raised, by_teacher)
        for line in self._lines:
            if (side := obj.line_sides.get(line.name)) is None:
                obj.line_sides[line.name] = LineSide(line, seen.box)
            elif direction := side.move(seen.box):
                obj.pending_crossings.append((line, direction))
        for line, direction in tuple(obj.pending_crossings):
            if obj.id and is_wanted(line.labels, obj.names):
                obj.pending_crossings.remove((line, direction))
                raised.events.append(self._event(EventKind.LINE, obj, raised, line.name, direction))

    def _report_zone(
        self, outline: ZoneOutline, obj: TrackedObject, raised: FrameEvents, by_teacher: bool
    ) -> None:
        zone = outline.zone
        now_s = obj.seen_s
        depth = outline.depth(obj.last.box)
        if (presence := obj.presences.get(zone.name)) is None:
            if depth < 0:
                return
            # A zone that was drawn around a parked car has not been entered.
            was_there = obj.restored and not obj.moved
            presence = ZonePresence(now_s, entered=was_there or by_teacher, announced=was_there)
        if (presence := presence.step(depth, obj.last.box, now_s)) is None:
            obj.presences.pop(zone.name, None)
            return
        obj.presences[zone.name] = presence
        has_dwelt = zone.dwell_s is not None and now_s - presence.since_s >= zone.dwell_s
        is_dwell_due = has_dwelt and not presence.dwelt and presence.outside_s is None
        is_due = presence.entered and (is_dwell_due or not presence.announced)
        if not (is_due and obj.id and is_wanted(zone.labels, obj.names)):
            return
        if presence.announced:
            presence.dwelt = True
            event = self._event(EventKind.DWELL, obj, raised, zone.name, dwell_s=zone.dwell_s)
        else:
            presence.announced = True
            event = self._event(EventKind.ZONE, obj, raised, zone.name)
        raised.events.append(event)

    def _revise(self, obj: TrackedObject, raised: FrameEvents) -> None:
        assert obj.id is not None
        seen = obj.last
        known = obj.attributes
        if obj.rested_s < _CLASS_FINAL_S:
            obj.attributes = {**known, **seen.attributes}
        else:
            obj.attributes = {**seen.attributes, **known}
        if obj.attributes != known:
            raised.revisions.append(Revision(obj.id, obj.attributes))

    def _report_regions(self, result: FrameResult, raised: FrameEvents) -> None:
        regions = [found for found in result.objects if found.region is not None]
        at_once = result.image is not None
        for found, stage in self._regions.changes(regions, self._now_s, at_once=at_once):
            state = found.attributes[stage]
            event = Event(
                new_id(raised.at),
                self._camera,
                EventKind.REGION,
                raised.at,
                "",
                state.label,
                {stage: state.label},
                found.region,
                score=round(state.score, 3),
                box=_rounded(relative(found.box, result.width, result.height)),
                late=raised.late,
            )
            raised.events.append(worded(event))

    def _event(
        self,
        kind: EventKind,
        obj: TrackedObject,
        raised: FrameEvents,
        place: str | None = None,
        direction: str | None = None,
        dwell_s: float | None = None,
    ) -> Event:
        assert obj.id is not None
        event = Event(
            obj.id if kind is EventKind.OBJECT else new_id(raised.at),
            self._camera,
            kind,
            raised.at,
            "",
            obj.last.label,
            obj.attributes,
            place,
            direction,
            round(obj.last.score, 3),
            _rounded(obj.last.box),
            raised.late,
            obj.id,
            dwell_s,
        )
        return worded(event)


def _is_confirmed(obj: TrackedObject) -> bool:
    age_s = obj.seen_s - obj.first_seen_s
    return any(obj.hits >= hits and age_s >= least_s for hits, least_s in _CONFIRMED)


def _sighting(found: FoundObject, width: int, height: int) -> Sighting:
    known = {stage: a.label for stage, a in found.attributes.items() if a.label != UNKNOWN}
    return Sighting(
        relative(found.box, width, height), found.label, found.score, known, found.track
    )


def _rounded(box: Box) -> Box:
    x1, y1, x2, y2 = (round(min(max(side, 0.0), 1.0), 4) for side in box)
    return x1, y1, x2, y2
