"""Layouts and events."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
SERIES = ("camera", "kind", "label", "what", "place", "direction")


def upgrade() -> None:
    op.add_column("cameras", sa.Column("layout", sa.JSON(), nullable=True))
    op.create_table(
        "event_series",
        sa.Column("id", ID, nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in SERIES),
        sa.Column("dismissed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_event_series"),
        sa.UniqueConstraint(*SERIES, "dismissed", name="uq_event_series_camera"),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("series", sa.BigInteger(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("attributes", sa.JSON(), nullable=False),
        sa.Column("place", sa.Text(), nullable=True),
        sa.Column("direction", sa.Text(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("box", sa.JSON(), nullable=True),
        sa.Column("late", sa.Boolean(), nullable=False),
        sa.Column("track", sa.Text(), nullable=True),
        sa.Column("dwell_s", sa.Double(), nullable=True),
        sa.Column("snapshot_key", sa.Text(), nullable=True),
        sa.Column("correction", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
    )
    op.create_index("ix_events_at_id", "events", ["at", "id"])
    op.create_index("ix_events_series_at_id", "events", ["series", "at", "id"])
    pictured = sa.text("snapshot_key IS NOT NULL")
    op.create_index(
        "ix_events_pictured", "events", ["at"], sqlite_where=pictured, postgresql_where=pictured
    )
    op.create_index("ix_events_track", "events", ["track"])
    op.create_index("ix_events_snapshot_key", "events", ["snapshot_key"])
    op.create_table(
        "event_counts",
        sa.Column("span_s", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("start", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("series", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("span_s", "start", "series", name="pk_event_counts"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "camera_memories",
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("memory", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("camera", name="pk_camera_memories"),
    )
