"""Format 6: visits, clips, and the settings of the site as a whole."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"

GAP_S = 30.0
LONGEST_S = 300.0
OF_OBJECTS = "kind IN ('object', 'zone', 'dwell', 'line') AND confirmed"


def upgrade() -> None:
    _visits()
    _clips()
    _site_settings()
    _kept_drawings()
    _deliveries()
    _keep_strict_filters()


def _visits() -> None:
    visits = op.create_table(
        "visits",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("last_at", sa.Double(), nullable=False),
        sa.Column("reviewed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_visits"),
    )
    op.create_index("ix_visits_started_at_id", "visits", ["started_at", "id"])
    op.create_index("ix_visits_camera_started_at", "visits", ["camera", "started_at"])
    op.add_column("events", sa.Column("visit", sa.Text(), nullable=True))
    if found := _past_visits():
        op.bulk_insert(visits, found)
        op.execute(
            "UPDATE events SET visit = (SELECT id FROM visits WHERE visits.camera = events.camera "
            "AND started_at <= events.at ORDER BY started_at DESC LIMIT 1) "
            f"WHERE {OF_OBJECTS}"
        )
    op.create_index("ix_events_visit", "events", ["visit"])


def _past_visits() -> list[dict[str, object]]:
    """They count as reviewed, so that an upgrade brings no month of chores."""
    query = sa.text(f"SELECT id, camera, at FROM events WHERE {OF_OBJECTS} ORDER BY at, id")
    found = []
    latest = {}
    for key, camera, at in op.get_bind().execute(query):
        visit = latest.get(camera)
        if not visit or at - visit["last_at"] > GAP_S or at - visit["started_at"] > LONGEST_S:
            visit = latest[camera] = {"id": key, "camera": camera, "started_at": at}
            found.append(visit)
        visit |= {"last_at": at, "reviewed": True}
    return found


def _clips() -> None:
    op.create_table(
        "clips",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=False),
        sa.Column("codec", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_clips"),
    )
    op.create_index("ix_clips_started_at", "clips", ["started_at"])
    op.create_index("ix_clips_key", "clips", ["key"])
    op.create_index("ix_clips_camera_started_at", "clips", ["camera", "started_at"])
    op.add_column("cameras", sa.Column("clip_source", sa.Text(), nullable=True))
    op.add_column(
        "cameras", sa.Column("clips", sa.Boolean(), nullable=False, server_default=sa.true())
    )


def _kept_drawings() -> None:
    op.create_table(
        "kept_drawings",
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("layout", sa.JSON(), nullable=False),
        sa.Column("regions", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("camera", name="pk_kept_drawings"),
    )


def _site_settings() -> None:
    op.create_table(
        "site_settings",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_site_settings"),
    )


def _deliveries() -> None:
    op.add_column("destinations", sa.Column("failure", sa.JSON(), nullable=True))
    op.add_column(
        "outbox", sa.Column("notify", sa.Boolean(), nullable=False, server_default=sa.true())
    )
    op.create_table(
        "told_spells",
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("visit", sa.Text(), nullable=True),
        sa.Column("first_at", sa.Double(), nullable=False),
        sa.Column("last_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("destination", "id", name="pk_told_spells"),
        sa.ForeignKeyConstraint(
            ["destination"],
            ["destinations.name"],
            name="fk_told_spells_destination",
            ondelete="CASCADE",
        ),
    )


def _keep_strict_filters() -> None:
    """Until now, places and labels cancelled the listed kinds that have none."""
    destinations = sa.table("destinations", sa.column("name"), sa.column("rules", sa.JSON()))
    connection = op.get_bind()
    for name, rules in connection.execute(sa.select(destinations)).all():
        kinds = set(rules.get("kinds", ()))
        by_place = rules.get("places") and kinds & {"object", "health", "drift"}
        by_label = rules.get("labels") and kinds & {"health", "drift"}
        if by_place or by_label:
            change = destinations.update().where(destinations.c.name == name)
            connection.execute(change.values(rules=rules | {"strict_filters": True}))
