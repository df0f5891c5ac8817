"""Format 3: summaries of frame counts for long charts, and a record of the clock."""

import time

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

STATUSES = ("on_time", "late", "dropped", "warming", "skipped")


def upgrade() -> None:
    _summaries()
    _scores()
    _clock()


def _summaries() -> None:
    op.create_table(
        "frame_summaries",
        sa.Column("span_s", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("start", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("last_at", sa.Double(), nullable=False),
        sa.Column("p50_sum_ms", sa.Double(), nullable=True),
        sa.Column("p50_count", sa.Integer(), nullable=False),
        sa.Column("p95_ms", sa.Double(), nullable=True),
        sa.Column("p99_ms", sa.Double(), nullable=True),
        *(sa.Column(status, sa.Integer(), nullable=False) for status in STATUSES),
        sa.PrimaryKeyConstraint("span_s", "start", "camera", name="pk_frame_summaries"),
        sqlite_with_rowid=False,
    )
    # A cast rounds in PostgreSQL, and `floor` is a call into Python in SQLite.
    second = "floor(at)" if op.get_bind().dialect.name == "postgresql" else "at"
    rest = "max(p95_ms), max(p99_ms), " + ", ".join(f"sum({status})" for status in STATUSES)
    op.execute(
        f"INSERT INTO frame_summaries SELECT 60, CAST({second} AS BIGINT) / 60 * 60, camera, "
        f"max(at), sum(p50_ms), count(p50_ms), {rest} FROM frame_stats GROUP BY 2, 3 ORDER BY 2, 3"
    )
    op.execute(
        "INSERT INTO frame_summaries SELECT 480, start / 480 * 480, camera, max(last_at), "
        f"sum(p50_sum_ms), sum(p50_count), {rest} FROM frame_summaries GROUP BY 2, 3 ORDER BY 2, 3"
    )


def _scores() -> None:
    op.drop_index("ix_score_points_camera_at", "score_points")
    op.create_index(
        "ix_score_points_camera_stage_measure_at_id",
        "score_points",
        ["camera", "stage", "measure", "at", "id"],
    )


def _clock() -> None:
    table = op.create_table(
        "clock_periods",
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("first_at", sa.Double(), nullable=False),
        sa.Column("last_at", sa.Double(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_clock_periods"),
    )
    # The clock may be wrong at this very start, so the newest record says when the site last ran.
    dated = {"frame_stats": "at", "marks": "at", "events": "at", "samples": "asked_at"}
    queries = (sa.text(f"SELECT max({column}) FROM {name}") for name, column in dated.items())
    newest = (op.get_bind().scalar(query) for query in queries)
    at = max((each for each in newest if each is not None), default=time.time())
    op.bulk_insert(table, [{"number": 0, "first_at": at, "last_at": at, "cause": "pause"}])
