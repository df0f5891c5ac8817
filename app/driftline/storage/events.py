"""Events with their snapshots, and people's corrections of them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, exists, insert, select

from driftline.domain.errors import NotFoundError, StorageError
from driftline.domain.events import Correction, Event, EventFilter, EventKind, Revision, worded
from driftline.storage.blobs import BlobStore
from driftline.storage.database import Database
from driftline.storage.event_counts import EventCounts
from driftline.storage.event_pages import Cursor, in_turn, newest
from driftline.storage.event_rows import as_raised, as_shown, write_rows
from driftline.storage.event_series import taken_by
from driftline.storage.event_tables import camera_memories, event_series, events
from driftline.storage.outbox import Outbox
from driftline.storage.visit_rows import join_visits

_EXPORT_PAGE = 1000

# Built once, since on a busy road building them would cost more than running them.
_RELATED = select(events).where(
    events.c.id.in_(bindparam("ids", expanding=True))
    | events.c.track.in_(bindparam("tracks", expanding=True))
)
_NAMED = select(events.c.snapshot_key).where(
    events.c.snapshot_key.in_(bindparam("keys", expanding=True))
)
_FORGET = delete(camera_memories).where(
    camera_memories.c.camera.in_(bindparam("cameras", expanding=True))
)


@dataclass(frozen=True, slots=True)
class Choices:
    """The values that a filter can take."""

    cameras: list[str]
    kinds: list[str]
    labels: list[str]
    places: list[str]
    directions: list[str]


class Events:
    """Events come back as people have corrected them. An unknown id raises `NotFoundError`."""

    def __init__(self, database: Database, blobs: BlobStore, outbox: Outbox) -> None:
        self.counts = EventCounts(database)
        self._database = database
        self._blobs = blobs
        self._outbox = outbox

    def save(
        self,
        raised: Sequence[Event],
        revisions: Sequence[Revision] = (),
        snapshots: Mapping[str, bytes] | None = None,
        memories: Mapping[str, Mapping[str, Any] | None] | None = None,
    ) -> list[Event]:
        """Store all of it in one transaction, with its deliveries. Returns the events that are new.

        It is safe to repeat, as after a commit whose reply was lost. `snapshots` holds the JPEGs
        that events and revisions name, and one that is missing or cannot be written is left out.
        A camera's memory of None is forgotten.
        """
        kept = self._put(snapshots or {})
        raised = [e if e.snapshot_key in kept else replace(e, snapshot_key=None) for e in raised]
        asked = {
            "ids": [event.id for event in raised],
            "tracks": [*(e.track for e in raised if e.track), *(r.track for r in revisions)],
        }
        with self._database.write() as connection:
            rows = {row.id: row for row in connection.execute(_RELATED, asked)}
            stored = {key: as_raised(row) for key, row in rows.items()}
            latest = join_visits(connection, _revised(stored, raised, revisions, kept).values())
            new = [event for key, event in latest.items() if key not in stored]
            changed = [(rows[key], latest[key]) for key in rows if latest[key] != stored[key]]
            write_rows(connection, new, changed, self._offer(connection, new, changed))
            _remember(connection, memories or {})
            freed = kept | {row.snapshot_key for row, _ in changed if row.snapshot_key}
            freed -= {event.snapshot_key for event in latest.values()}
            freed -= _named(connection, freed)
        self._outbox.wake()
        if freed:
            with suppress(StorageError):  # Retention sweeps up what is left.
                self._blobs.delete_all(freed)
        return [*map(as_shown, new)]

    def as_raised(self, event_id: str) -> Event:
        """With the label and classes that the models gave it."""
        with self._database.read() as connection:
            return as_raised(_row(connection, event_id))

    def with_snapshot(self, event_id: str) -> tuple[Event, bytes]:
        """The event as it was raised, and the JPEG that its box lies in."""
        for _ in range(2):  # A better snapshot may take its place between the two reads.
            event = self.as_raised(event_id)
            if event.snapshot_key:
                with suppress(NotFoundError):
                    return event, self._blobs.get(event.snapshot_key)
        raise NotFoundError("This event has no snapshot, or no longer has one.")

    def page(
        self, wanted: EventFilter, before: Cursor | None = None, limit: int = 50
    ) -> list[Event]:
        """Newest first."""
        with self._database.read() as connection:
            return [as_shown(as_raised(row)) for row in newest(connection, wanted, before, limit)]

    def pages(self, wanted: EventFilter) -> Iterator[list[Event]]:
        """All of them, newest first. No transaction is held between pages."""
        before = None
        while True:
            with self._database.read() as connection:
                rows = in_turn(connection, wanted, before, _EXPORT_PAGE)
            yield [as_shown(as_raised(row)) for row in rows]
            if len(rows) < _EXPORT_PAGE:
                return
            before = Cursor(rows[-1].at, rows[-1].id)

    def choices(self, cameras: Collection[str] = ()) -> Choices:
        """Every camera that has events, and the other values among those of `cameras`."""
        series = event_series.c
        in_use = exists().where(events.c.series == series.id)
        own = taken_by(EventFilter(tuple(cameras)))
        with self._database.read() as connection:
            named = connection.scalars(select(series.camera).where(in_use).distinct()).all()
            rows = connection.execute(select(event_series).where(in_use, *own)).all()

        def values(*columns: str) -> list[str]:
            return sorted({getattr(row, name) for row in rows for name in columns} - {""})

        facets = values("kind"), values("label", "what"), values("place"), values("direction")
        return Choices(sorted(named), *facets)

    def correct(self, event_id: str, correction: Correction | None) -> Correction | None:
        """Correct every event of the same object. Returns the correction that this replaces."""
        with self._database.write() as connection:
            asked = _row(connection, event_id)
            related = {"ids": [event_id], "tracks": [asked.track] if asked.track else []}
            rows = connection.execute(_RELATED, related).all()
            said = (replace(as_raised(row), correction=correction) for row in rows)
            joined = join_visits(connection, said)
            write_rows(connection, [], [(row, joined[row.id]) for row in rows])
        return as_raised(asked).correction

    def memory(self, camera: str) -> dict[str, Any]:
        """What the camera had seen when it last saved, such as its parked cars."""
        query = select(camera_memories.c.memory).filter_by(camera=camera)
        with self._database.read() as connection:
            return dict(connection.scalar(query) or {})

    def region_states(self, camera: str) -> dict[str, dict[str, str]]:
        """The settled state of each fixed region, by region and then by stage."""
        return dict(self.memory(camera).get("regions", {}))

    def _offer(
        self,
        connection: Connection,
        new: Sequence[Event],
        changed: Sequence[tuple[Row[Any], Event]],
    ) -> dict[str, list[str]]:
        """By id, the destinations that are offered each. What a person has corrected is no news."""
        offered = {}
        # An object's events may be confirmed together, and it appears before it enters a zone.
        in_order = sorted(changed, key=lambda c: (c[1].at, c[1].kind is not EventKind.OBJECT))
        for row, event in in_order:
            if event.correction is None:
                earlier = as_raised(row)
                offered[row.id] = self._outbox.enqueue(connection, event, earlier, row.offered_to)
        for event in map(as_shown, new):
            if not event.dismissed:
                offered[event.id] = self._outbox.enqueue(connection, event)
        return offered

    def _put(self, snapshots: Mapping[str, bytes]) -> set[str]:
        """An alert without its picture is better than none, so a full disk stops only these."""
        if not snapshots:
            return set()
        with self._database.read() as connection:
            kept = _named(connection, snapshots)
        with suppress(StorageError):
            for key in snapshots.keys() - kept:
                self._blobs.put(key, snapshots[key])
                kept.add(key)
        return kept


def _revised(
    stored: Mapping[str, Event],
    raised: Sequence[Event],
    revisions: Sequence[Revision],
    snapshots: Collection[str],
) -> dict[str, Event]:
    """By id. An object's confirmation, and what a person said of it, hold for all its events."""
    said = {event.track: event.correction for event in stored.values() if event.track}
    latest = dict(stored)
    for event in raised:
        correction = said.get(event.track) if event.track else None
        latest.setdefault(event.id, replace(event, correction=correction) if correction else event)
    by_track = defaultdict(list)
    for revision in revisions:
        by_track[revision.track].append(revision)
    confirmed = {event.track for event in latest.values() if event.track and event.confirmed}
    confirmed |= {revision.track for revision in revisions if revision.confirmed}
    for key, event in latest.items():
        for revision in by_track.get(event.track or "", ()):
            event = _reclassified(event, revision)
            if event.kind is EventKind.OBJECT and revision.snapshot_key in snapshots:
                box = revision.box
                score = revision.score
                event = replace(event, snapshot_key=revision.snapshot_key, box=box, score=score)
        if not event.confirmed and event.track in confirmed:
            event = replace(event, confirmed=True)
        latest[key] = event
    return latest


def _reclassified(event: Event, revision: Revision) -> Event:
    """A stage of which the revision says nothing keeps its class, and that stays a guess."""
    attributes = {**event.attributes, **revision.attributes}
    guessed = {*revision.guesses, *(set(event.guesses) - set(revision.attributes))}
    guesses = tuple(stage for stage in attributes if stage in guessed)
    return worded(replace(event, attributes=attributes, guesses=guesses))


def _remember(connection: Connection, memories: Mapping[str, Mapping[str, Any] | None]) -> None:
    if memories:
        connection.execute(_FORGET, {"cameras": list(memories)})
    if rows := [{"camera": name, "memory": kept} for name, kept in memories.items() if kept]:
        connection.execute(insert(camera_memories), rows)


def _named(connection: Connection, keys: Collection[str]) -> set[str]:
    return set(connection.scalars(_NAMED, {"keys": list(keys)})) if keys else set()


def _row(connection: Connection, event_id: str) -> Row[Any]:
    row = connection.execute(select(events).where(events.c.id == event_id)).first()
    if row is None:
        raise NotFoundError(
            "There is no such event. It may have made way for newer ones: reload the list."
        )
    return row
