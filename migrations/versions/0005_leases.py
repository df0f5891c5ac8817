"""Nodes and their leases."""

revision = "5"
down_revision = "4"


def upgrade() -> None:
    pass
