"""Events and their counts, as requests ask for them and replies show them."""

from pathlib import PurePosixPath
from typing import Annotated, TypeAlias

from fastapi import Depends, Query
from pydantic import BaseModel

from driftline.api.fields import Body, Text, filled
from driftline.domain.boxes import Box
from driftline.domain.errors import ConfigError
from driftline.domain.events import Event, EventFilter, EventKind
from driftline.storage.event_counts import Facet, Total
from driftline.storage.event_pages import Cursor

_LATEST_S = 2.0**33

_Any: TypeAlias = Annotated[
    tuple[Text, ...], Query(max_length=100, description="Repeat it for any of several.")
]
_Time: TypeAlias = Annotated[
    float | None, Query(ge=0, le=_LATEST_S, description="Seconds since the epoch.")
]


async def _filter(
    *,
    camera: _Any = (),
    kind: Annotated[tuple[EventKind, ...], Query(max_length=100)] = (),
    label: _Any = (),
    place: _Any = (),
    direction: _Any = (),
    since: _Time = None,
    until: _Time = None,
    confirmed: Annotated[
        bool | None, Query(description="Without it, lists hold all events, and counts confirmed.")
    ] = None,
) -> EventFilter:
    if since is not None and until is not None and since > until:
        raise ConfigError("`since` is later than `until`. Swap them.")
    return EventFilter(camera, kind, label, place, direction, since, until, confirmed)


Filter: TypeAlias = Annotated[EventFilter, Depends(_filter)]


class EventOut(BaseModel):
    """`box` is in parts of the snapshot. `what` is the class if one is known, else the label.

    `guesses` are the stages in `attributes` whose class is still a first guess.
    """

    id: str
    camera: str
    kind: EventKind
    at: float
    text: str
    label: str | None
    what: str | None
    attributes: dict[str, str]
    place: str | None
    direction: str | None
    score: float | None
    box: Box | None
    late: bool
    track: str | None
    dwell_s: float | None
    snapshot: str | None
    correction: str | None
    dismissed: bool
    confirmed: bool
    guesses: list[str]


class EventDetail(EventOut):
    """`choices` are what a correction may say."""

    choices: list[str]


class EventPage(BaseModel):
    """`next` is the `before` of the following page."""

    events: list[EventOut]
    next: str | None


class SeriesOut(BaseModel):
    key: dict[Facet, str | None]
    counts: list[int]
    total: int


class CountsOut(BaseModel):
    starts: list[int]
    series: list[SeriesOut]


class TotalsOut(BaseModel):
    since: float
    until: float
    totals: list[Total]


class CorrectionIn(Body):
    label: Text


def snapshot_version(event: Event) -> str:
    return PurePosixPath(event.snapshot_key or "").stem[:12]


def event_out(event: Event) -> EventOut:
    snapshot = f"/api/events/{event.id}/snapshot?v={snapshot_version(event)}"
    return filled(
        EventOut,
        event,
        snapshot=snapshot if event.snapshot_key else None,
        correction=event.correction.label if event.correction else None,
    )


def cursor_after(event: Event) -> str:
    return f"{event.at!r}_{event.id}"


def read_cursor(text: str) -> Cursor:
    at, _, event_id = text.partition("_")
    try:
        if event_id and 0 <= float(at) <= _LATEST_S:
            return Cursor(float(at), event_id)
    except ValueError:
        pass
    raise ConfigError("`before` is not a place in the list. Pass a page's `next` as it is.")
