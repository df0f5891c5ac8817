"""Tells the events that are news to a destination from those that it as good as knows of.

A visit is usually one message. But passing cars can keep one open for minutes, so what counts is
a spell: the events of one object label that the destination wants, each soon after the last.
"""

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from driftline.domain.events import OF_OBJECTS, Event
from driftline.domain.visits import LONGEST_VISIT_S, PERSON, VISIT_GAP_S
from driftline.storage.outbox_tables import told_spells

_KEPT_S = 3600.0
"""Far longer than an event waits for its confirmation."""

# Built once, since a busy road runs them for every event.
_OWN = told_spells.c.destination == bindparam("name")
_NEAR = select(told_spells).where(
    _OWN,
    told_spells.c.camera == bindparam("camera"),
    told_spells.c.first_at.between(bindparam("earliest"), bindparam("latest")),
    told_spells.c.last_at >= bindparam("alive"),
)
_WIDEN = update(told_spells).where(_OWN, told_spells.c.id == bindparam("_id"))
_FORGET = delete(told_spells).where(_OWN, told_spells.c.last_at < bindparam("before"))


class Spells:
    """Those of one destination around one event that it wants, in the event's transaction."""

    def __init__(self, connection: Connection, destination: str, event: Event) -> None:
        self._connection = connection
        self._destination = destination
        self._event = event
        self._label = event.label or ""
        near = {
            "name": destination,
            "camera": event.camera,
            "earliest": event.at - LONGEST_VISIT_S,
            "latest": event.at + VISIT_GAP_S,
            "alive": event.at - VISIT_GAP_S,
        }
        rows = connection.execute(_NEAR, near).all() if event.kind in OF_OBJECTS else []
        # An event has no visit until it is confirmed.
        self._near = [row for row in rows if not event.visit or row.visit in (None, event.visit)]
        self._own = next((row for row in self._near if row.label == self._label), None)

    @property
    def is_news(self) -> bool:
        """Only a person covers for a person. Anything else may have come with someone."""
        if self._own is not None:
            return False
        return self._label == PERSON or not any(
            row.label == PERSON or self._event.at - row.first_at <= VISIT_GAP_S
            for row in self._near
        )

    def note(self) -> None:
        """The destination now knows of the event."""
        event = self._event
        name = self._destination
        if own := self._own:
            span = {"first_at": min(own.first_at, event.at), "last_at": max(own.last_at, event.at)}
            visit = own.visit or event.visit
            self._connection.execute(_WIDEN, {"name": name, "_id": own.id, "visit": visit, **span})
        elif event.kind in OF_OBJECTS:
            self._connection.execute(_FORGET, {"name": name, "before": event.at - _KEPT_S})
            row = {"destination": name, "id": event.id, "camera": event.camera}
            span = {"first_at": event.at, "last_at": event.at}
            about = {"label": self._label, "visit": event.visit}
            self._connection.execute(insert(told_spells), row | about | span)
