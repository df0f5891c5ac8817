"""Turns one camera's results into events. It is handed the time, and keeps no picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftline.analytics.cast import Cast
from driftline.analytics.places import Area, Crossing, Stay, is_wanted, relative
from driftline.analytics.region_states import RegionStates
from driftline.analytics.subject import Sighting, Subject, quality_of
from driftline.domain.boxes import Box
from driftline.domain.events import Event, EventKind, Revision, new_id, worded
from driftline.domain.layout import Layout
from driftline.domain.pipeline import UNKNOWN
from driftline.domain.results import FoundObject, FrameResult, Status

_CONFIRMED = ((3, 0.35), (2, 0.9))
"""A track is confirmed by so many sightings over so many seconds."""
_SPARSE_S = 1.9
"""With frames this far apart, one sighting is all that a passer-by may get."""
_STILL_S = 1.0
"""While nothing changes, the timers are looked at this often."""
_BLIND_S = 30.0
_BETTER = 1.2
_CLASS_FINAL_S = 30.0
"""An object keeps its class once it has rested this long, whatever the light does after."""


@dataclass(slots=True)
class News:
    """What one frame has brought. Its revisions are changes of class."""

    at: float
    """The frame's time, in seconds since the epoch."""
    late: bool
    events: list[Event] = field(default_factory=list)
    revisions: list[Revision] = field(default_factory=list)


class Scene:
    """`now_s` never steps back, and is near the epoch's time, so that it can be remembered."""

    def __init__(
        self, camera: str, layout: Layout, memory: Mapping[str, Any], now_s: float
    ) -> None:
        self._camera = camera
        self._lines = layout.lines
        self._areas = [Area(zone) for zone in layout.zones]
        self._cast = Cast(memory.get("parked", ()), now_s)
        self._regions = RegionStates(memory.get("regions", {}))
        self._objects: tuple[FoundObject, ...] = ()
        self._now_s = self._due_s = self._swept_s = now_s
        self._gap_s = 0.0

    def memory(self) -> dict[str, Any]:
        """What a new `Scene` needs in order not to announce the same things again."""
        return {"parked": self._cast.to_json(), "regions": self._regions.to_json()}

    def see(self, result: FrameResult, now_s: float, at: float) -> News | None:
        """Take in an analysed frame. None if it is the same as the last."""
        previous_s, self._now_s = self._now_s, now_s
        earlier_gap_s, self._gap_s = self._gap_s, now_s - previous_s
        if now_s < self._due_s and result.objects == self._objects:
            return None
        self._objects = result.objects
        is_sparse = result.image is not None or min(self._gap_s, earlier_gap_s) >= _SPARSE_S
        if self._gap_s > _BLIND_S and not is_sparse:
            self._cast.wait(self._gap_s)
        news = News(at, late=result.status is not Status.ON_TIME)
        size = result.width, result.height
        tracked = [_sighting(found, *size) for found in result.objects if found.track is not None]
        self._cast.follow(tracked, previous_s, now_s)
        self._due_s = now_s + _STILL_S
        for subject in self._cast.in_sight:
            is_sure = subject.id is None and (is_sparse or _is_confirmed(subject))
            confirm = is_sure and not self._cast.is_in_doubt(subject)
            if confirm and (lost := self._cast.forerunner(subject)):
                subject.carry_on(lost)
            self._report(subject, news, confirm=confirm)
            if subject.id is None:
                self._due_s = now_s
        self._report_regions(result, news)
        if now_s - self._swept_s >= _STILL_S:
            self._swept_s = now_s
            self._cast.forget(now_s)
        return news

    def in_sight(self) -> dict[str, Box]:
        """Where the announced objects are in the last frame, by their events' `track`."""
        return {each.id: _rounded(each.last.box) for each in self._cast.in_sight if each.id}

    def better_views(self) -> list[Revision]:
        """Offer the last frame as a snapshot. Returns the objects that it shows best so far."""
        views = []
        for subject in self._cast.in_sight:
            seen = subject.last
            if subject.id and (quality := quality_of(seen)) > subject.quality * _BETTER:
                subject.quality = quality
                box = _rounded(seen.box)
                score = round(seen.score, 3)
                views.append(Revision(subject.id, subject.attributes, None, box, score))
        return views

    def teach(
        self,
        objects: Sequence[FoundObject],
        size: tuple[int, int],
        then_s: float,
        at: float,
        *,
        alone: bool,
    ) -> News:
        """Take in what the teacher found in an earlier frame, with the tracks that it matched."""
        news = News(at, late=True)
        sightings = [_sighting(found, *size) for found in objects]
        subjects = self._cast.place(sightings, then_s, self._now_s, alone=alone)
        for subject, sighting in zip(subjects, sightings, strict=True):
            if subject.last is sighting:
                self._report(subject, news, confirm=subject.id is None, vouched=True)
            elif subject.id is None and subject.forget_s is not None:
                # Too brief a track to be confirmed by itself.
                subject.last = sighting
                self._report(subject, news, confirm=not self._cast.is_in_doubt(subject))
        return news

    def _report(
        self, subject: Subject, news: News, *, confirm: bool, vouched: bool = False
    ) -> None:
        seen = subject.last
        if confirm:
            subject.id = new_id(news.at)
            subject.quality = quality_of(seen)
            subject.attributes = seen.attributes
            news.events.append(self._event(EventKind.OBJECT, subject, news))
        elif subject.id and seen.attributes != subject.attributes:
            self._revise(subject, news)
        for area in self._areas:
            self._report_zone(area, subject, news, vouched)
        for line in self._lines:
            if (crossing := subject.crossings.get(line.name)) is None:
                subject.crossings[line.name] = Crossing(line, seen.box)
            elif direction := crossing.move(seen.box):
                subject.untold.append((line, direction))
        for line, direction in tuple(subject.untold) if subject.untold and subject.id else ():
            if is_wanted(line.labels, subject.names):
                subject.untold.remove((line, direction))
                news.events.append(self._event(EventKind.LINE, subject, news, line.name, direction))

    def _report_zone(self, area: Area, subject: Subject, news: News, vouched: bool) -> None:
        zone = area.zone
        now_s = subject.seen_s
        depth = area.depth(subject.last.box)
        if (stay := subject.stays.get(zone.name)) is None:
            if depth < 0:
                return
            # A zone that was drawn around a parked car has not been entered.
            was_there = subject.restored and not subject.moved
            stay = Stay(now_s, entered=was_there or vouched, announced=was_there)
        if (stay := stay.step(depth, subject.last.box, now_s)) is None:
            subject.stays.pop(zone.name, None)
            return
        subject.stays[zone.name] = stay
        has_dwelt = zone.dwell_s is not None and now_s - stay.since_s >= zone.dwell_s
        is_news = not stay.announced or (has_dwelt and not stay.dwelt and stay.outside_s is None)
        if not (is_news and stay.entered and subject.id and is_wanted(zone.labels, subject.names)):
            return
        if stay.announced:
            stay.dwelt = True
            event = self._event(EventKind.DWELL, subject, news, zone.name, dwell_s=zone.dwell_s)
        else:
            stay.announced = True
            event = self._event(EventKind.ZONE, subject, news, zone.name)
        news.events.append(event)

    def _revise(self, subject: Subject, news: News) -> None:
        assert subject.id is not None
        seen = subject.last
        known = subject.attributes
        if subject.rested_s < _CLASS_FINAL_S:
            subject.attributes = {**known, **seen.attributes}
        else:
            subject.attributes = {**seen.attributes, **known}
        if subject.attributes != known:
            news.revisions.append(Revision(subject.id, subject.attributes))

    def _report_regions(self, result: FrameResult, news: News) -> None:
        regions = [found for found in result.objects if found.region is not None]
        at_once = result.image is not None
        for found, stage in self._regions.changes(regions, self._now_s, at_once=at_once):
            state = found.attributes[stage]
            event = Event(
                new_id(news.at),
                self._camera,
                EventKind.REGION,
                news.at,
                "",
                state.label,
                {stage: state.label},
                found.region,
                score=round(state.score, 3),
                box=_rounded(relative(found.box, result.width, result.height)),
                late=news.late,
            )
            news.events.append(worded(event))

    def _event(
        self,
        kind: EventKind,
        subject: Subject,
        news: News,
        place: str | None = None,
        direction: str | None = None,
        dwell_s: float | None = None,
    ) -> Event:
        assert subject.id is not None
        event = Event(
            subject.id if kind is EventKind.OBJECT else new_id(news.at),
            self._camera,
            kind,
            news.at,
            "",
            subject.last.label,
            subject.attributes,
            place,
            direction,
            round(subject.last.score, 3),
            _rounded(subject.last.box),
            news.late,
            subject.id,
            dwell_s,
        )
        return worded(event)


def _is_confirmed(subject: Subject) -> bool:
    age_s = subject.seen_s - subject.born_s
    return any(subject.hits >= hits and age_s >= least_s for hits, least_s in _CONFIRMED)


def _sighting(found: FoundObject, width: int, height: int) -> Sighting:
    known = {stage: a.label for stage, a in found.attributes.items() if a.label != UNKNOWN}
    return Sighting(
        relative(found.box, width, height), found.label, found.score, known, found.track
    )


def _rounded(box: Box) -> Box:
    x1, y1, x2, y2 = (round(min(max(side, 0.0), 1.0), 4) for side in box)
    return x1, y1, x2, y2
