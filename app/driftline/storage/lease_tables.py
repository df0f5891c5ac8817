"""Which node of a cluster may serve which camera. None of it outlives the nodes."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Table, Text

from driftline.storage.tables import metadata

nodes = Table(
    "nodes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("revoked", Boolean, nullable=False),
)

leases = Table(
    "leases",
    metadata,
    Column("camera", Text, primary_key=True),
    Column("node", Text, ForeignKey("nodes.id", ondelete="SET NULL")),
    Column("epoch", BigInteger, nullable=False),
)
