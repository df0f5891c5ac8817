"""The events that wait to be sent, in a queue for each destination."""

import json
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from driftline.domain.delivery_rules import CAMERA_LABELS, Rules
from driftline.domain.events import Event
from driftline.storage.database import Database
from driftline.storage.destinations import RULES
from driftline.storage.event_rows import EVENT
from driftline.storage.outbox_tables import cooldowns, destinations, outbox, told_spells
from driftline.storage.site_settings import read_site_settings
from driftline.storage.told_spells import Spells

BACKLOG_LIMIT = 100_000
"""For each destination. Past it, the oldest event is dropped and counted."""


@dataclass(frozen=True, slots=True)
class OutboxEntry:
    number: int
    """Its place in the queue. Writers take turns, so numbers become visible in order."""
    event: Event
    notify: bool = True
    """It is worth a message to a person: it is news, and the site was armed."""


# Built once, since a busy road runs it for every event.
_ALL_RULES = select(destinations.c.name, destinations.c.rules, destinations.c.backlog)


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.limit = BACKLOG_LIMIT
        self.on_wake: Callable[[], object] | None = None
        """Set by whoever delivers. It is called on the writer's thread."""

    def enqueue(
        self,
        connection: Connection,
        event: Event,
        earlier: Event | None = None,
        offered_to: Collection[str] = (),
    ) -> list[str]:
        """Call in the transaction that stores the event, so that a crash keeps both or neither.

        Call again when it is revised, with what it was `earlier`. It then goes to those that want
        it now and did not before, unless it has been `offered_to` them. Returns the destinations
        to add to those: each has been sent it, or has had it held back as a repeat.
        """
        rows = connection.execute(_ALL_RULES).all()
        offered = []
        for name, stored, backlog in rows:
            rules = RULES.validate_python(stored)
            is_settled = name in offered_to or (earlier is not None and rules.wants(earlier))
            if is_settled or not rules.wants(event):
                continue
            site = read_site_settings(connection)
            # A camera that has gone blind is worth knowing of before the site is next armed.
            is_silenced = site.silences(event.at) and event.kind not in CAMERA_LABELS
            is_off_duty = is_silenced and rules.only_when_armed
            if is_off_duty or not rules.is_within_hours(site.local(event.at)):
                continue
            offered.append(name)
            spells = Spells(connection, name, event)
            is_repeat = rules.once_per_visit and not spells.is_news
            has_cooldown = rules.cooldown_s > 0 and not is_repeat
            if has_cooldown and not _claim(
                connection, name, event, rules, is_revised=bool(earlier)
            ):
                _count(connection, name, suppressed=1)
                continue
            # To others, a visit that is still going on when the site is armed is news.
            if rules.once_per_visit or not is_silenced:
                spells.note()
            if not is_repeat:
                self._add(connection, name, event, backlog, spells.is_news and not is_silenced)
        return offered

    def _add(
        self, connection: Connection, name: str, event: Event, backlog: int, notify: bool
    ) -> None:
        row = {"destination": name, "at": event.at, "event": _json(event), "notify": notify}
        connection.execute(insert(outbox).values(row))
        dropped = 0
        if backlog >= self.limit:
            oldest = select(outbox.c.id).where(outbox.c.destination == name)
            through = connection.scalar(oldest.order_by(outbox.c.id).limit(1))
            dropped = _take(connection, name, through)
        _count(connection, name, backlog=1 - dropped, dropped=dropped)

    def wake(self) -> None:
        """Call once that transaction is committed. Without it, delivery waits for its next poll."""
        if (listener := self.on_wake) is not None:
            listener()

    def waiting(self, name: str, after: int = 0, limit: int = 50) -> list[OutboxEntry]:
        """Oldest first."""
        query = select(outbox).where(outbox.c.destination == name, outbox.c.id > after)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(outbox.c.id).limit(limit)).all()
        return [OutboxEntry(row.id, EVENT.validate_python(row.event), row.notify) for row in rows]

    def mark_delivered(self, name: str, through: int, at: float) -> None:
        """Every entry up to that number has arrived."""
        with self._database.write() as connection:
            taken = _take(connection, name, through)
            _count(connection, name, backlog=-taken, delivered=taken)
            change = update(destinations).where(destinations.c.name == name)
            connection.execute(change.values(last_delivered_at=at))

    def drop(self, name: str, through: int | None = None) -> None:
        """Give up every entry up to that number, or the whole backlog."""
        with self._database.write() as connection:
            taken = _take(connection, name, through)
            _count(connection, name, backlog=-taken, dropped=taken)


def drop_camera(connection: Connection, camera: str) -> None:
    """Give up its events that wait, and end its cooldowns."""
    removal = delete(outbox).where(outbox.c.event["camera"].as_string() == camera)
    waiting = Counter(connection.scalars(removal.returning(outbox.c.destination)))
    for name, count in waiting.items():
        _count(connection, name, backlog=-count, dropped=count)
    subjects = connection.scalars(select(cooldowns.c.subject))
    own = {key for key in subjects if json.loads(key)[0] == camera}
    connection.execute(delete(cooldowns).where(cooldowns.c.subject.in_(own)))
    connection.execute(delete(told_spells).filter_by(camera=camera))


def _claim(
    connection: Connection, name: str, event: Event, rules: Rules, *, is_revised: bool
) -> bool:
    """Start a cooldown, unless one is running. A late event may be older than its start."""
    own = cooldowns.c.destination == name
    cooldown_s = rules.cooldown_s
    key = rules.subject(event)
    same = cooldowns.c.subject == key
    started = connection.scalar(select(cooldowns.c.at).where(own, same))
    if started is not None and abs(event.at - started) < cooldown_s:
        return False
    if started is not None and is_revised and event.at < started:
        return True  # To move the start back to it would end the running cooldown.
    over = cooldowns.c.at < event.at - 2 * cooldown_s
    connection.execute(delete(cooldowns).where(own, same | over))
    connection.execute(insert(cooldowns).values(destination=name, subject=key, at=event.at))
    return True


def _take(connection: Connection, name: str, through: int | None) -> int:
    removal = delete(outbox).where(outbox.c.destination == name)
    if through is not None:
        removal = removal.where(outbox.c.id <= through)
    return connection.execute(removal).rowcount


def _count(connection: Connection, name: str, **steps: int) -> None:
    sums = {column: destinations.c[column] + step for column, step in steps.items()}
    connection.execute(update(destinations).where(destinations.c.name == name).values(sums))


def _json(event: Event) -> dict[str, Any]:
    # A model's numbers may still be NumPy's, which JSON refuses.
    return asdict(event) | {
        "score": None if event.score is None else float(event.score),
        "box": None if event.box is None else [float(side) for side in event.box],
        "late": bool(event.late),
        "confirmed": bool(event.confirmed),
        "time_s": None if event.time_s is None else float(event.time_s),
        "correction": None,
    }
