"""Turns one camera's results into events. It is handed the time, and keeps no picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftline.analytics.object_registry import ObjectRegistry
from driftline.analytics.places import LineSide, ZoneOutline, ZonePresence, is_wanted, relative
from driftline.analytics.redrawing import redraw
from driftline.analytics.region_states import RegionStates
from driftline.analytics.sightings import quality_of, sighting_of
from driftline.analytics.tracked_object import TrackedObject
from driftline.domain.boxes import Box
from driftline.domain.events import Event, EventKind, Revision, new_id, worded
from driftline.domain.layout import Layout, Zone
from driftline.domain.results import FoundObject, FrameResult, Status

_ESTABLISHED = ((3, 0.35), (2, 0.9))
_SPARSE_S = 1.9
"""A track is established by so many sightings over so many seconds, which outlasts a detector's
flicker. With frames `_SPARSE_S` apart, one is all that a passer-by may get. 0.9 and 1.9 are whole
seconds, less room for uneven frames."""
_STILL_S = 1.0
"""While nothing changes, the timers are checked this often."""
_BLIND_S = 30.0
"""A longer wait for a frame is an outage, which says nothing of what has left."""
_REFOUND_S = 600.0
"""A new tracker takes a parked car for background, until the teacher points it out."""
_BETTER_RATIO = 1.2
"""A new snapshot costs an encoding, so its quality must be this many times the old one's."""
_CLASS_FINAL_S = 30.0
"""An object keeps its class once it has rested this long, whatever the light does after."""
_LEFT_S = 3.0
"""An object unseen for this long has left. A shorter absence may be a break in its track."""


@dataclass(slots=True)
class FrameEvents:
    """What one frame has brought. Its revisions are confirmations and classes that settled."""

    at: float
    """The frame's time, in seconds since the epoch."""
    time_s: float
    """The same on the camera's own clock."""
    late: bool
    events: list[Event] = field(default_factory=list)
    revisions: list[Revision] = field(default_factory=list)


class EventDetector:
    """`now_s` never steps back, and is near the epoch's time, so that it can be remembered."""

    def __init__(
        self, camera: str, layout: Layout, memory: Mapping[str, Any], now_s: float
    ) -> None:
        self._camera = camera
        self._layout = layout
        self._outlines = [ZoneOutline(zone) for zone in layout.zones]
        self._registry = ObjectRegistry(memory.get("parked", ()), now_s)
        self._regions = RegionStates(memory.get("regions", {}))
        self._objects: tuple[FoundObject, ...] = ()
        self._now_s = self._due_s = self._swept_s = now_s
        self._gap_s = 0.0
        self._is_sparse = False
        self._origin_s = 0.0
        """`now_s` less the camera's own seconds."""

    def memory(self) -> dict[str, Any]:
        """What a new `EventDetector` needs in order not to announce the same things again."""
        return {"parked": self._registry.to_json(), "regions": self._regions.to_json()}

    def redraw(self, layout: Layout, region_states: Mapping[str, Mapping[str, str]]) -> None:
        """Go on with other places. Nothing that is in view is told of again."""
        for obj in self._registry.everyone:
            redraw(obj, self._layout, layout)
        self._layout = layout
        self._outlines = [ZoneOutline(zone) for zone in layout.zones]
        self._regions = RegionStates(region_states)

    def lose_tracks(self) -> None:
        """The tracker starts afresh, so whatever is in view will come back under a new id."""
        self._registry.follow((), self._now_s, self._now_s)
        self._registry.postpone_forgetting(_REFOUND_S, only_parked=True)
        self._objects = ()

    def see(self, result: FrameResult, now_s: float, at: float) -> FrameEvents | None:
        """Take in an analysed frame. None if it is the same as the last."""
        previous_s, self._now_s = self._now_s, now_s
        earlier_gap_s, self._gap_s = self._gap_s, now_s - previous_s
        if now_s < self._due_s and result.objects == self._objects:
            return None
        self._objects = result.objects
        is_sparse = result.image is not None or min(self._gap_s, earlier_gap_s) >= _SPARSE_S
        self._is_sparse = is_sparse
        self._origin_s = now_s - result.time_s
        if self._gap_s > _BLIND_S and not is_sparse:
            self._registry.postpone_forgetting(self._gap_s)
        raised = FrameEvents(at, result.time_s, late=result.status is not Status.ON_TIME)
        size = result.width, result.height
        tracked = [sighting_of(found, *size) for found in result.objects if found.track is not None]
        for obj in self._registry.follow(tracked, previous_s, now_s):
            if obj.verdict.guesses:
                self._report_places(obj, raised, is_lost=True)
        self._due_s = now_s + _STILL_S
        for obj in self._registry.in_sight:
            is_new = obj.id is None and not obj.is_scenery
            announce = is_new and self._is_newcomer(obj)
            self._report(obj, raised, announce=announce)
            if (is_new and not announce) or obj.verdict.is_open:
                self._due_s = now_s
        self._report_regions(result, raised)
        if now_s - self._swept_s >= _STILL_S:
            self._swept_s = now_s
            raised.revisions += self.settle_classes(now_s)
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
                views.append(_revision(obj, _rounded(seen.box), round(seen.score, 3)))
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
        raised = FrameEvents(at, round(then_s - self._origin_s, 4), late=True)
        sightings = [sighting_of(found, *size) for found in objects]
        placed = self._registry.place(sightings, then_s, self._now_s, alone=alone)
        for obj, sighting in zip(placed, sightings, strict=True):
            if obj.last is sighting:
                self._report(obj, raised, announce=obj.id is None, by_teacher=True)
            elif obj.id is None and obj.forget_s is not None:
                # Too brief a track to be announced by itself.
                obj.last = sighting
                is_known = obj.doubles is not None or self._registry.is_in_doubt(obj)
                self._report(obj, raised, announce=not is_known)
            else:
                raised.revisions += _news(obj)
        return raised

    def settle_classes(self, now_s: float) -> list[Revision]:
        """Give those that have left their last verdict. It needs no frame, since none may come."""
        revisions = []
        for obj in self._registry.everyone:
            # One that was in the last frame has not left. Its camera has paused, or stopped.
            patience_s = _BLIND_S if obj.forget_s is None else _LEFT_S
            if obj.id and obj.verdict.is_open and now_s - obj.seen_s >= patience_s:
                obj.verdict.close()
                revisions += _news(obj)
        return revisions

    def _is_newcomer(self, obj: TrackedObject) -> bool:
        """With sparse frames there may be no second sighting, and no course to compare."""
        if self._is_sparse:
            return not self._registry.is_in_doubt(obj)
        return _is_established(obj) and self._registry.identify(obj)

    def _report(
        self, obj: TrackedObject, raised: FrameEvents, *, announce: bool, by_teacher: bool = False
    ) -> None:
        seen = obj.last
        if obj.is_scenery:
            # Should it move, a crossing is measured from where it stood.
            if not obj.line_sides:
                obj.line_sides = {
                    line.name: LineSide(line, seen.box) for line in self._layout.lines
                }
            return
        if seen.attributes:
            is_final = obj.rested_s >= _CLASS_FINAL_S
            obj.verdict.weigh(
                seen.attributes, obj.seen_s, at_once=self._is_sparse, keeps_settled=is_final
            )
        if announce:
            obj.id = new_id(raised.at)
            obj.quality = quality_of(seen)
            obj.verdict.is_news = False
            raised.events.append(self._event(EventKind.OBJECT, obj, raised))
        raised.revisions += _news(obj)
        for outline in self._outlines:
            _follow_zone(outline, obj, by_teacher)
        for line in self._layout.lines:
            if (side := obj.line_sides.get(line.name)) is None:
                obj.line_sides[line.name] = LineSide(line, seen.box)
            elif direction := side.move(seen.box):
                obj.pending_crossings.append((line, direction))
        self._report_places(obj, raised, is_lost=by_teacher)

    def _report_places(self, obj: TrackedObject, raised: FrameEvents, *, is_lost: bool) -> None:
        """A place that counts a class waits for that to settle, but not beyond its last chance."""
        if obj.id is None:
            return
        for outline in self._outlines:
            zone = outline.zone
            if (presence := obj.presences.get(zone.name)) and presence.entered:
                names = obj.names(with_guesses=is_lost or presence.outside_s is not None)
                if is_wanted(zone.labels, names):
                    self._report_zone(zone, presence, obj, raised)
        for line, direction in tuple(obj.pending_crossings):
            if is_wanted(line.labels, obj.names(with_guesses=is_lost)):
                obj.pending_crossings.remove((line, direction))
                raised.events.append(self._event(EventKind.LINE, obj, raised, line.name, direction))

    def _report_zone(
        self, zone: Zone, presence: ZonePresence, obj: TrackedObject, raised: FrameEvents
    ) -> None:
        has_dwelt = zone.dwell_s is not None and obj.seen_s - presence.since_s >= zone.dwell_s
        if not presence.announced:
            presence.announced = True
            raised.events.append(self._event(EventKind.ZONE, obj, raised, zone.name))
        elif has_dwelt and not presence.dwelt and presence.outside_s is None:
            presence.dwelt = True
            dwell = self._event(EventKind.DWELL, obj, raised, zone.name, dwell_s=zone.dwell_s)
            raised.events.append(dwell)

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
                time_s=raised.time_s,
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
            obj.verdict.attributes,
            place,
            direction,
            round(obj.last.score, 3),
            _rounded(obj.last.box),
            raised.late,
            obj.id,
            dwell_s,
            confirmed=obj.verdict.confirmed,
            guesses=obj.verdict.guesses,
            time_s=raised.time_s,
        )
        return worded(event)


def _follow_zone(outline: ZoneOutline, obj: TrackedObject, by_teacher: bool) -> None:
    name = outline.zone.name
    depth = outline.depth(obj.last.box)
    if (presence := obj.presences.get(name)) is None:
        if depth < 0:
            return
        # A zone that was drawn around a parked car has not been entered.
        was_there = obj.restored and not obj.moved
        presence = ZonePresence(obj.seen_s, entered=was_there or by_teacher, announced=was_there)
    if (presence := presence.step(depth, obj.last.box, obj.seen_s)) is None:
        obj.presences.pop(name, None)
    else:
        obj.presences[name] = presence


def _is_established(obj: TrackedObject) -> bool:
    age_s = obj.seen_s - obj.first_seen_s
    return any(obj.hits >= hits and age_s >= least_s for hits, least_s in _ESTABLISHED)


def _news(obj: TrackedObject) -> list[Revision]:
    """The revision that is owed to its events, if any."""
    if obj.id is None or not obj.verdict.is_news:
        return []
    obj.verdict.is_news = False
    return [_revision(obj)]


def _revision(obj: TrackedObject, box: Box | None = None, score: float | None = None) -> Revision:
    assert obj.id is not None
    now = obj.verdict
    return Revision(obj.id, now.attributes, None, box, score, now.confirmed, now.guesses)


def _rounded(box: Box) -> Box:
    x1, y1, x2, y2 = (round(min(max(side, 0.0), 1.0), 4) for side in box)
    return x1, y1, x2, y2
