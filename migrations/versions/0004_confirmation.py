"""Format 4: whether an event is confirmed, its camera's seconds, and who has been sent it."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"

SERIES = ("camera", "kind", "label", "what", "place", "direction", "dismissed")


def upgrade() -> None:
    # With constant defaults, neither database rewrites a row.
    op.add_column("events", _confirmed())
    op.add_column("events", sa.Column("guesses", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("events", sa.Column("time_s", sa.Double(), nullable=True))
    op.add_column("events", sa.Column("offered_to", sa.JSON(), nullable=False, server_default="[]"))
    _series()


def _series() -> None:
    unique = "uq_event_series_camera"
    if op.get_bind().dialect.name == "postgresql":
        op.add_column("event_series", _confirmed())
        op.drop_constraint(unique, "event_series", type_="unique")
        op.create_unique_constraint(unique, "event_series", [*SERIES, "confirmed"])
        return
    # SQLite cannot change a constraint. The table is small, and no foreign key names it.
    op.rename_table("event_series", "old_series")
    op.create_table(
        "event_series",
        sa.Column("id", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in SERIES[:-1]),
        sa.Column("dismissed", sa.Boolean(), nullable=False),
        _confirmed(),
        sa.PrimaryKeyConstraint("id", name="pk_event_series"),
        sa.UniqueConstraint(*SERIES, "confirmed", name=unique),
    )
    names = ", ".join(("id", *SERIES))
    op.execute(f"INSERT INTO event_series ({names}) SELECT {names} FROM old_series")
    op.drop_table("old_series")


def _confirmed() -> sa.Column[bool]:
    return sa.Column("confirmed", sa.Boolean(), nullable=False, server_default=sa.true())
