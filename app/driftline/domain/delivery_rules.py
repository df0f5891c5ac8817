"""Which events a destination is sent."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import get_args

from driftline.domain.events import OF_OBJECTS, Event, EventKind
from driftline.domain.frames import PictureFault
from driftline.domain.hours import Period

WITH_PLACE = (EventKind.ZONE, EventKind.DWELL, EventKind.LINE, EventKind.REGION)
_LINK_LABELS = ("offline", "online")
CAMERA_LABELS = {
    EventKind.HEALTH: (*_LINK_LABELS, *get_args(PictureFault), "clear"),
    EventKind.DRIFT: ("drift", "recovered"),
}
"""The labels of the kinds that are about a camera, and not about what it sees."""
_NEVER_CLASSES = {*_LINK_LABELS, *CAMERA_LABELS[EventKind.DRIFT]}


@dataclass(frozen=True, slots=True)
class FormerPlace:
    """A name that a wanted place had. Its events keep that name, and may be confirmed later."""

    camera: str
    name: str
    until: float

    def is_place_of(self, event: Event) -> bool:
        return (event.camera, event.place) == (self.camera, self.name) and event.at <= self.until


@dataclass(frozen=True, slots=True)
class Rules:
    """An event must pass every filter that applies to its kind. An empty filter passes all.

    Letter case is ignored.
    """

    enabled: bool = True
    cameras: tuple[str, ...] = ()
    kinds: tuple[EventKind, ...] = ()
    labels: tuple[str, ...] = ()
    """Objects, such as `vehicle`, or classes, such as `truck`."""
    places: tuple[str, ...] = ()
    cooldown_s: float = 0.0
    """After an event is sent, others with the same `subject` are held back for this long."""
    confirmed_only: bool = False
    """It waits for an object's confirmation, and `labels` for its class to settle.

    New destinations have it on. This default is for those stored before there was a choice.
    """
    min_score: float = 0.0
    min_size: float = 0.0
    max_size: float = 1.0
    """Sizes are shares of the picture's area."""
    hours: tuple[Period, ...] = ()
    once_per_visit: bool = False
    only_when_armed: bool = False
    strict_filters: bool = False
    """`labels` and `places` hold back even a listed kind that has none, as in earlier releases."""
    is_for_phone: bool = False
    """Unless it lists its kinds, it is told of a camera's health, and never of drift."""
    former_places: tuple[FormerPlace, ...] = ()

    def covers(self, camera: str) -> bool:
        return _passes(self.cameras, [camera])

    def wants(self, event: Event) -> bool:
        """By its filters alone, whatever the hour."""
        return (
            self.enabled
            and self.covers(event.camera)
            and self._lists(event.kind)
            and _passes(self.labels_for(event.kind), self._names(event))
            and self._is_in_place(event)
            and (event.confirmed or not self.confirmed_only)
            and self._is_within_limits(event)
        )

    def subject(self, event: Event) -> str:
        """What a cooldown takes for more of the same. A car never silences a truck."""
        if self.once_per_visit and event.kind in OF_OBJECTS:
            # Or a visit that is held back would be told by its next event of another kind.
            event = replace(event, kind=EventKind.OBJECT, place=None, direction=None)
        classes = sorted(event.attributes.items())
        return json.dumps(
            [event.camera, event.kind, event.label, classes, event.place, event.direction]
        )

    def is_within_hours(self, local: datetime) -> bool:
        return not self.hours or any(period.holds(local) for period in self.hours)

    @property
    def sent_kinds(self) -> tuple[EventKind, ...]:
        """Those that its other filters do not rule out."""
        return tuple(
            kind
            for kind in EventKind
            if self._lists(kind)
            and (kind in WITH_PLACE or not self.places_for(kind))
            and (kind not in CAMERA_LABELS or _passes(self.labels_for(kind), CAMERA_LABELS[kind]))
        )

    def places_for(self, kind: EventKind) -> tuple[str, ...]:
        return () if kind not in WITH_PLACE and self._asks_for(kind) else self.places

    def labels_for(self, kind: EventKind) -> tuple[str, ...]:
        if kind not in CAMERA_LABELS or not self._asks_for(kind):
            return self.labels
        own = tuple(label for label in self.labels if label.casefold() in CAMERA_LABELS[kind])
        # Beside other kinds, `black` is taken for a car's colour, and `covered` for a pool's state.
        is_about_cameras = bool(self.kinds) and set(self.kinds) <= CAMERA_LABELS.keys()
        is_meant = is_about_cameras or any(label.casefold() in _NEVER_CLASSES for label in own)
        return own if is_meant else ()

    def _lists(self, kind: EventKind) -> bool:
        if self.kinds:
            return kind in self.kinds
        return not (self.is_for_phone and kind is EventKind.DRIFT)

    def _asks_for(self, kind: EventKind) -> bool:
        """Such a kind is not cancelled by a filter that it cannot pass."""
        if self.kinds:
            return kind in self.kinds and not self.strict_filters
        return self.is_for_phone and kind is EventKind.HEALTH

    def _is_in_place(self, event: Event) -> bool:
        is_named = _passes(self.places_for(event.kind), [event.place])
        return is_named or any(place.is_place_of(event) for place in self.former_places)

    def _names(self, event: Event) -> list[str | None]:
        doubted = event.guesses if self.confirmed_only else ()
        classes = (name for stage, name in event.attributes.items() if stage not in doubted)
        return [event.label, *classes]

    def _is_within_limits(self, event: Event) -> bool:
        """They are for objects, and never silence a region or a camera that has gone offline."""
        if event.kind not in OF_OBJECTS:
            return True
        if event.score is not None and event.score < self.min_score:
            return False
        if event.box is None:
            return True
        x1, y1, x2, y2 = event.box
        return self.min_size <= min(abs((x2 - x1) * (y2 - y1)), 1.0) <= self.max_size


def _passes(wanted: tuple[str, ...], found: Iterable[str | None]) -> bool:
    folded = {word.casefold() for word in found if word is not None}
    return not wanted or any(word.casefold() in folded for word in wanted)
