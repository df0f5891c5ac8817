"""Format 2: layouts, events, alerts, and what several machines share."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
SERIES = ("camera", "kind", "label", "what", "place", "direction")


def upgrade() -> None:
    _blobs()
    _events()
    _alerts()
    _leases()


def _blobs() -> None:
    op.create_table(
        "blobs",
        sa.Column(
            "key", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("stored_at", sa.Double(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_blobs"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Pictures and weights do not compress, so it need not try.
        op.execute("ALTER TABLE blobs ALTER COLUMN data SET STORAGE EXTERNAL")


def _events() -> None:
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


def _alerts() -> None:
    op.create_table(
        "destinations",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("from_file", sa.Boolean(), nullable=False),
        sa.Column("target", sa.JSON(), nullable=False),
        sa.Column("rules", sa.JSON(), nullable=False),
        sa.Column("backlog", sa.BigInteger(), nullable=False),
        sa.Column("delivered", sa.BigInteger(), nullable=False),
        sa.Column("dropped", sa.BigInteger(), nullable=False),
        sa.Column("suppressed", sa.BigInteger(), nullable=False),
        sa.Column("last_delivered_at", sa.Double(), nullable=True),
        sa.Column("retained_topics", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("name", name="pk_destinations"),
    )
    op.create_table(
        "outbox",
        sa.Column("id", ID, nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("event", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_outbox"),
        sa.ForeignKeyConstraint(
            ["destination"], ["destinations.name"], name="fk_outbox_destination", ondelete="CASCADE"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_outbox_destination_id", "outbox", ["destination", "id"])
    op.create_table(
        "cooldowns",
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("destination", "subject", name="pk_cooldowns"),
        sa.ForeignKeyConstraint(
            ["destination"],
            ["destinations.name"],
            name="fk_cooldowns_destination",
            ondelete="CASCADE",
        ),
    )


def _leases() -> None:
    op.create_table(
        "nodes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("revoked", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_nodes"),
    )
    op.create_table(
        "leases",
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("node", sa.Text(), nullable=True),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("camera", name="pk_leases"),
        sa.ForeignKeyConstraint(["node"], ["nodes.id"], name="fk_leases_node", ondelete="SET NULL"),
    )
