"""The tables of destinations, and of the events that wait for them."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Table, Text, true

from driftline.storage.tables import Id, Json, metadata

destinations = Table(
    "destinations",
    metadata,
    Column("name", Text, primary_key=True),
    Column("from_file", Boolean, nullable=False),
    Column("target", Json, nullable=False),
    Column("rules", Json, nullable=False),
    # Kept in step with `outbox`, so that checking its bound counts no rows.
    Column("backlog", BigInteger, nullable=False),
    Column("delivered", BigInteger, nullable=False),
    Column("dropped", BigInteger, nullable=False),
    Column("suppressed", BigInteger, nullable=False),
    Column("last_delivered_at", Double),
    Column("retained_topics", Json),
    Column("failure", Json),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Id, primary_key=True),
    Column(
        "destination", Text, ForeignKey("destinations.name", ondelete="CASCADE"), nullable=False
    ),
    Column("at", Double, nullable=False),
    # A copy, so that retention may delete the event while a receiver is away.
    Column("event", Json, nullable=False),
    Column("notify", Boolean, nullable=False, server_default=true()),
    Index(None, "destination", "id"),
    # Delivery goes on from the last id that it sent, so no id may come twice.
    sqlite_autoincrement=True,
)

cooldowns = Table(
    "cooldowns",
    metadata,
    Column(
        "destination", Text, ForeignKey("destinations.name", ondelete="CASCADE"), primary_key=True
    ),
    Column("subject", Text, primary_key=True),
    Column("at", Double, nullable=False),
)

# The recent spells of activity that each destination has been told of. See `told_spells`.
told_spells = Table(
    "told_spells",
    metadata,
    Column(
        "destination", Text, ForeignKey("destinations.name", ondelete="CASCADE"), primary_key=True
    ),
    # The event that began it.
    Column("id", Text, primary_key=True),
    Column("camera", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("visit", Text),
    Column("first_at", Double, nullable=False),
    Column("last_at", Double, nullable=False),
)
