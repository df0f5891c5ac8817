"""Something that happened at a camera, which people may want to count or be told of."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from driftline.domain.boxes import Box
from driftline.domain.samples import NOT_AN_OBJECT


class EventKind(StrEnum):
    OBJECT = "object"
    """Something has come into view, or begun to move."""
    ZONE = "zone"
    DWELL = "dwell"
    LINE = "line"
    REGION = "region"
    """A fixed region changed its state, which is the event's label."""
    HEALTH = "health"
    """Its label is `offline` or `online`, or the picture's fault, or `clear` when that is over."""
    DRIFT = "drift"
    """Its label is `drift` or `recovered`."""


OF_OBJECTS = (EventKind.OBJECT, EventKind.ZONE, EventKind.DWELL, EventKind.LINE)
"""The kinds that a tracked object raises."""


@dataclass(frozen=True, slots=True)
class Event:
    id: str
    """Made once, where the event is raised. Every delivery of it carries the same."""
    camera: str
    kind: EventKind
    at: float
    """Seconds since the epoch."""
    text: str
    """A sentence for people, such as "A truck entered the yard"."""
    label: str | None = None
    """The detector's object, such as `vehicle`."""
    attributes: Mapping[str, str] = field(default_factory=dict)
    """Its class by each classify stage that knows one, in the pipeline's order."""
    place: str | None = None
    """The name of its zone, line or region."""
    direction: str | None = None
    score: float | None = None
    box: Box | None = None
    """In the snapshot, as parts of its width and height."""
    late: bool = False
    """It came after the camera's SLO, as when only the teacher found the object."""
    track: str | None = None
    """The same in all the events of one object."""
    dwell_s: float | None = None
    snapshot_key: str | None = None
    """A JPEG of the whole frame in the blob store, once the event is stored."""
    correction: Correction | None = None
    """What a person said of it. The other fields follow that."""
    confirmed: bool = True
    """Independent evidence bears its object out. Events with no object are always confirmed."""
    guesses: tuple[str, ...] = ()
    """The stages whose class in `attributes` is still a first guess."""
    time_s: float | None = None
    """The camera's own seconds, as in its results."""
    visit: str | None = field(default=None, compare=False)
    """Storage gives it to an object's event once that is confirmed."""

    @property
    def what(self) -> str | None:
        """The closest name for it: `truck` where the class is known, else `vehicle`."""
        return next(iter(self.attributes.values()), self.label)

    @property
    def dismissed(self) -> bool:
        """A person has said that nothing was there, so it is not counted."""
        return self.correction is not None and self.correction.label == NOT_AN_OBJECT


@dataclass(frozen=True, slots=True)
class Correction:
    label: str
    """A class of `stage`, another of the detector's objects, or `NOT_AN_OBJECT`."""
    stage: str | None = None
    """The classify stage that was wrong. None if it was the detector."""
    sample: int | None = None
    """The answered sample from which the models learn it."""


@dataclass(frozen=True, slots=True)
class Revision:
    """What has been learned of an object since its events were raised."""

    track: str
    attributes: Mapping[str, str]
    snapshot_key: str | None = None
    """A better one for its `object` event, with the `box` and `score` that go with it."""
    box: Box | None = None
    score: float | None = None
    confirmed: bool = True
    guesses: tuple[str, ...] = ()
    """Like `attributes`, these two are how the object stands now."""


@dataclass(frozen=True, slots=True)
class EventFilter:
    """An event passes if it matches one value of each field that is not empty."""

    cameras: tuple[str, ...] = ()
    kinds: tuple[EventKind, ...] = ()
    labels: tuple[str, ...] = ()
    """Each matches an event's `label` or its `what`."""
    places: tuple[str, ...] = ()
    directions: tuple[str, ...] = ()
    since: float | None = None
    until: float | None = None
    """Events at this very time are left out, so that ranges can be laid end to end."""
    confirmed: bool | None = None
    """None takes both."""


def new_id(at: float) -> str:
    """Unique across machines. It starts with the time, so that indexes grow at their end."""
    return f"{int(at * 1000):012x}{secrets.token_hex(10)}"


def corrected(event: Event, correction: Correction | None) -> Event:
    """The event that the models raised, as it reads after a person's correction.

    To name a class is to confirm the object, and to settle that class.
    """
    if correction is None or correction.label == NOT_AN_OBJECT:
        return replace(event, correction=correction)
    label = correction.label
    attributes = {}
    if correction.stage is not None:
        attributes = {**event.attributes, correction.stage: correction.label}
        label = correction.label if event.kind is EventKind.REGION else event.label or label
    guesses = tuple(s for s in event.guesses if s in attributes and s != correction.stage)
    event = replace(event, label=label, attributes=attributes, correction=correction)
    return worded(replace(event, confirmed=True, guesses=guesses))


def worded(event: Event) -> Event:
    """With the `text` that its fields make. Health and drift events bring their own."""
    what = event.what or "object"
    place = _spoken(event.place or "")
    one = f"{'An' if what[0].lower() in 'aeiou' else 'A'} {what}"
    match event.kind:
        case EventKind.OBJECT:
            text = f"{one} appeared"
        case EventKind.ZONE:
            text = f"{one} entered {place}"
        case EventKind.DWELL:
            text = f"{one} has been in {place} for {_duration(event.dwell_s or 0)}"
        case EventKind.LINE:
            text = f"{one} crossed {place} ({event.direction})"
        case EventKind.REGION:
            text = f"{event.place} is now {what}"
        case _:
            return event
    return replace(event, text=text)


def _spoken(place: str) -> str:
    """`yard` takes an article. `Main Street` and `bay 3` do not."""
    is_common = place.islower() and place.replace(" ", "").isalpha()
    return f"the {place}" if is_common and not place.startswith("the ") else place


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{round(seconds / 3600, 1):g} h"
