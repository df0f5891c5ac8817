"""Format 5: what people have taught the site, and what each camera looks for."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.add_column("samples", sa.Column("batch", sa.Text(), nullable=True))
    op.add_column("samples", sa.Column("features", sa.LargeBinary(), nullable=True))
    op.add_column("cameras", sa.Column("looks_for", sa.JSON(), nullable=True))
    op.add_column("cameras", sa.Column("lessons", sa.JSON(), nullable=True))
    op.add_column("models", sa.Column("renames", sa.JSON(), nullable=True))
    op.create_table(
        "lessons",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("classes", sa.JSON(), nullable=False),
        sa.Column("upstream", sa.Text(), nullable=True),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("sources", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_lessons"),
    )
