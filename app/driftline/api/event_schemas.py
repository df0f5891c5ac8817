"""Events and their counts, as requests ask for them and replies show them."""

import time
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Annotated, TypeAlias

from fastapi import Depends, Query
from pydantic import BaseModel

from driftline.api.fields import Body, Text, filled
from driftline.domain.boxes import Box
from driftline.domain.clips import Clip
from driftline.domain.errors import ConfigError
from driftline.domain.events import Event, EventFilter, EventKind
from driftline.storage.event_counts import Facet, Total
from driftline.storage.event_pages import Cursor

_LATEST_S = 2.0**33
_AHEAD_S = 86400
"""Another node's clock may lead this one's."""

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
Before: TypeAlias = Annotated[Text | None, Query(description="The `next` of the page before.")]


def up_to_now(wanted: EventFilter) -> EventFilter:
    """Events from a clock that once jumped ahead would head every list of the last hours."""
    now = time.time()
    is_open = wanted.until is None and wanted.since is not None and wanted.since <= now
    return replace(wanted, until=now + _AHEAD_S) if is_open else wanted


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
    visit: str | None


class ClipOut(BaseModel):
    url: str
    started_at: float
    ended_at: float


class EventDetail(EventOut):
    """`choices` are what a correction may say."""

    choices: list[str]
    clips: list[ClipOut]


class EventPage(BaseModel):
    """`next` is the `before` of the following page."""

    events: list[EventOut]
    next: str | None


class SeriesOut(BaseModel):
    key: dict[Facet, str | None]
    counts: list[int]
    total: int


class CountsOut(BaseModel):
    """Counts outlive events: `removed` of these are older than every event that is kept."""

    starts: list[int]
    series: list[SeriesOut]
    removed: int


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


def clip_out(clip: Clip) -> ClipOut:
    return filled(ClipOut, clip, url=f"/api/clips/{clip.id}")


def cursor_after(at: float, key: str) -> str:
    return f"{at!r}_{key}"


def read_cursor(text: str) -> Cursor:
    at, _, event_id = text.partition("_")
    try:
        if event_id and 0 <= float(at) <= _LATEST_S:
            return Cursor(float(at), event_id)
    except ValueError:
        pass
    raise ConfigError("`before` is not a place in the list. Pass a page's `next` as it is.")
