"""Blobs in the database, for machines that share it."""

revision = "2"
down_revision = "1"


def upgrade() -> None:
    pass
