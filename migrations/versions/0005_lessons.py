"""Format 5: what people have taught the site, and what each camera looks for."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.add_column("samples", sa.Column("batch", sa.Text(), nullable=True))
    op.add_column("samples", sa.Column("features", sa.LargeBinary(), nullable=True))
