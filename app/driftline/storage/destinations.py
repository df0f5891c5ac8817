"""The places that events are sent to."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import asdict

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, insert, select, update

from driftline.domain.delivery_rules import Rules
from driftline.domain.destinations import DeliveryCounts, Destination, Failure
from driftline.storage.database import Database
from driftline.storage.outbox_tables import destinations, outbox

log = logging.getLogger(__name__)

RULES = TypeAdapter(Rules)
_LISTED = TypeAdapter(
    list[tuple[Destination, DeliveryCounts]], config={"hide_input_in_errors": True}
)
"""Each of a pair takes its own columns from the same row. No error may quote a secret."""


class Destinations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, destination: Destination) -> None:
        """Add or replace the one of that name, which keeps its backlog and its counts."""
        with self._database.write() as connection:
            _write(connection, destination)

    def declare(self, declared: Sequence[Destination]) -> None:
        """Make these the site file's destinations. Those that have left the file are removed."""
        names = [destination.name for destination in declared]
        gone = destinations.c.from_file & destinations.c.name.not_in(names)
        with self._database.write() as connection:
            removal = delete(destinations).where(gone)
            removed = connection.execute(removal.returning(destinations)).all()
            for destination in declared:
                _write(connection, destination)
        for row in removed:
            log.warning(
                "Destination %r: removed, not being in the site file. Its backlog of %d went too.",
                row.name,
                row.backlog,
                extra={"destination": row.name},
            )

    def remove(self, name: str) -> None:
        """Its backlog goes with it."""
        with self._database.write() as connection:
            connection.execute(delete(destinations).where(destinations.c.name == name))

    def note_failure(self, name: str, failure: Failure | None) -> None:
        change = update(destinations).where(destinations.c.name == name)
        with self._database.write() as connection:
            connection.execute(change.values(failure=failure and asdict(failure)))

    def retained_topics(self, name: str) -> set[str]:
        """What was left on a broker, so that it can be cleared even after a restart."""
        query = select(destinations.c.retained_topics).where(destinations.c.name == name)
        with self._database.read() as connection:
            return set(connection.scalar(query) or ())

    def note_retained_topics(self, name: str, topics: Collection[str]) -> None:
        change = update(destinations).where(destinations.c.name == name)
        with self._database.write() as connection:
            connection.execute(change.values(retained_topics=sorted(topics)))

    def list(self) -> list[tuple[Destination, DeliveryCounts]]:
        """By name. The site file's come back with their targets masked."""
        first = select(outbox.c.at).where(outbox.c.destination == destinations.c.name)
        oldest_at = first.order_by(outbox.c.id).limit(1).scalar_subquery().label("oldest_at")
        columns = (column for column in destinations.c if column.name != "retained_topics")
        with self._database.read() as connection:
            rows = connection.execute(select(*columns, oldest_at)).all()
        stored = (row._asdict() for row in sorted(rows, key=lambda row: row.name))
        return _LISTED.validate_python([(each, each) for each in stored])


def _write(connection: Connection, destination: Destination) -> None:
    name = destination.name
    target = destination.target
    rules = asdict(destination.rules)
    before = connection.scalar(select(destinations.c.rules).where(destinations.c.name == name))
    if before is not None:
        # Rules that were stored before there was this choice lack its key, until someone makes it.
        if destination.is_confirmed_by_default and "confirmed_only" not in before:
            del rules["confirmed_only"]
        if destination.is_strict_as_stored:
            rules["strict_filters"] = before.get("strict_filters", False)
    values = {
        "from_file": destination.from_file,
        "target": asdict(target.masked() if destination.from_file else target),
        "rules": rules,
        "failure": destination.failure and asdict(destination.failure),
    }
    change = update(destinations).where(destinations.c.name == name).values(values)
    if connection.execute(change).rowcount == 0:
        counts = dict.fromkeys(("backlog", "delivered", "dropped", "suppressed"), 0)
        connection.execute(insert(destinations).values(name=name, **values, **counts))
