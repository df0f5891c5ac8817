"""The schema of events, their visits, clips and counts, and what cameras remember between runs."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    text,
    true,
)

from driftline.storage.tables import BLOB_KEY, Id, Json, metadata

_PICTURED = text("snapshot_key IS NOT NULL")

# One row for each combination of the things that events are filtered and counted by. A filter
# becomes a list of these, however rare its events are. An empty text stands for "none".
event_series = Table(
    "event_series",
    metadata,
    Column("id", Id, primary_key=True),
    Column("camera", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("what", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("direction", Text, nullable=False),
    Column("dismissed", Boolean, nullable=False),
    Column("confirmed", Boolean, nullable=False, server_default=true()),
    UniqueConstraint(
        "camera", "kind", "label", "what", "place", "direction", "dismissed", "confirmed"
    ),
)

# A row holds what the models said, so that a correction can be taken back. Its series follows
# the correction. Events of one frame share a snapshot.
events = Table(
    "events",
    metadata,
    Column("id", Text, primary_key=True),
    Column("series", BigInteger, nullable=False),
    Column("camera", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("text", Text, nullable=False),
    Column("label", Text),
    Column("attributes", Json, nullable=False),
    Column("place", Text),
    Column("direction", Text),
    Column("score", Double),
    Column("box", Json),
    Column("late", Boolean, nullable=False),
    Column("track", Text, index=True),
    Column("dwell_s", Double),
    Column("snapshot_key", Text, index=True, info=BLOB_KEY),
    Column("correction", Json),
    Column("confirmed", Boolean, nullable=False, server_default=true()),
    Column("guesses", Json, nullable=False, server_default="[]"),
    Column("time_s", Double),
    # The destinations that were sent it, or whose cooldown held it back. None gets it again.
    Column("offered_to", Json, nullable=False, server_default="[]"),
    Column("visit", Text, index=True),
    Index(None, "at", "id"),
    Index(None, "series", "at", "id"),
    Index("ix_events_pictured", "at", sqlite_where=_PICTURED, postgresql_where=_PICTURED),
)

# What a visit shows is read from its events, so it follows their corrections.
visits = Table(
    "visits",
    metadata,
    Column("id", Text, primary_key=True),
    Column("camera", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("last_at", Double, nullable=False),
    Column("reviewed", Boolean, nullable=False),
    Index(None, "started_at", "id"),
    Index(None, "camera", "started_at"),
)

clips = Table(
    "clips",
    metadata,
    Column("id", Text, primary_key=True),
    Column("camera", Text, nullable=False),
    Column("started_at", Double, nullable=False, index=True),
    Column("ended_at", Double, nullable=False),
    Column("codec", Text, nullable=False),
    Column("key", Text, nullable=False, index=True, info=BLOB_KEY),
    Index(None, "camera", "started_at"),
)

# These outlive the events that they count.
event_counts = Table(
    "event_counts",
    metadata,
    Column("span_s", Integer, primary_key=True, autoincrement=False),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("series", BigInteger, primary_key=True, autoincrement=False),
    Column("number", Integer, nullable=False),
    sqlite_with_rowid=False,
)

camera_memories = Table(
    "camera_memories",
    metadata,
    Column("camera", Text, primary_key=True),
    Column("memory", Json, nullable=False),
)
