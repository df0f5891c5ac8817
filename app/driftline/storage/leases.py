"""Leases that keep each camera to one node, whatever crashes or freezes.

A node renews one row, however many cameras it holds, as a session does in Chubby. Only the
database's clock is ever compared with a stored time, so the nodes' clocks need not agree.
"""

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    delete,
    func,
    insert,
    literal_column,
    select,
    text,
    update,
)

from driftline.domain.errors import ConflictError, StorageError
from driftline.storage.database import Database
from driftline.storage.lease_tables import leases, nodes

_NOW = {
    "postgresql": "CAST(extract(epoch FROM clock_timestamp()) AS double precision)",
    "sqlite": "((julianday('now') - 2440587.5) * 86400.0)",
}
_END_TRANSACTIONS = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = :node"
)


class FencedError(StorageError):
    def __init__(self) -> None:
        super().__init__("This node's lease has run out, so its cameras now belong to others.")


class Leases:
    """A `node` is one life of one engine. Once its lease is out, nothing brings it back."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def register(self, node: str, machine: str, term_s: float) -> None:
        with self._database.at_once() as connection:
            expires_at = _now(connection) + term_s
            row = {"id": node, "machine": machine, "expires_at": expires_at, "revoked": False}
            connection.execute(insert(nodes).values(row))

    def renew(self, node: str, term_s: float) -> bool:
        """False if it is too late, or the lease was revoked."""
        with self._database.at_once() as connection:
            now = _now(connection)
            live = update(nodes).where(
                nodes.c.id == node, ~nodes.c.revoked, nodes.c.expires_at > now
            )
            return connection.execute(live.values(expires_at=now + term_s)).rowcount > 0

    def revoke(self, node: str) -> None:
        """Refuse further renewals. The term that was promised still has to run out."""
        with self._database.at_once() as connection:
            connection.execute(update(nodes).where(nodes.c.id == node).values(revoked=True))

    def leave(self, node: str) -> None:
        """For a node that has stopped all its cameras, which others may then have at once."""
        with self._database.at_once() as connection:
            connection.execute(delete(nodes).where(nodes.c.id == node))

    def sweep(self) -> dict[str, str]:
        """Free the cameras of nodes whose lease is out. Returns the others, with their machines."""
        with self._database.at_once() as connection:
            is_out = nodes.c.expires_at <= _now(connection)
            rows = connection.execute(select(nodes.c.id, nodes.c.machine, is_out)).all()
            machines = {node: machine for node, machine, _ in rows}
            lapsed = [node for node, _, out in rows if out]
            if connection.dialect.name == "postgresql":
                # One that froze in the middle of a write would keep the write lock for good.
                for node in lapsed:
                    connection.execute(_END_TRANSACTIONS, {"node": node})
        if lapsed:
            with self._database.write() as connection:
                for node in connection.scalars(delete(nodes).where(is_out).returning(nodes.c.id)):
                    machines.pop(node, None)
        return machines

    def claim(self, camera: str, node: str) -> int:
        """The camera's new epoch, which is above all its earlier ones."""
        with self._database.write() as connection:
            check_lease(connection, node)
            row = connection.execute(select(leases).where(leases.c.camera == camera)).first()
            if row is None:
                connection.execute(insert(leases).values(camera=camera, node=node, epoch=1))
                return 1
            if row.node not in (None, node):
                raise ConflictError("Another node holds this camera until its lease is out.")
            epoch: int = row.epoch + 1
            connection.execute(
                update(leases).where(leases.c.camera == camera).values(node=node, epoch=epoch)
            )
            return epoch

    def release(self, camera: str, node: str) -> None:
        with self._database.write() as connection:
            connection.execute(update(leases).filter_by(camera=camera, node=node).values(node=None))


def check_lease(connection: Connection, node: str) -> None:
    """Raises `FencedError`. For the start of a write, which `sweep` then waits for or ends."""
    is_postgres = connection.dialect.name == "postgresql"
    found = func.set_config("application_name", node, True) if is_postgres else nodes.c.id
    live = select(found).where(nodes.c.id == node, nodes.c.expires_at > _now(connection))
    if connection.execute(live).first() is None:
        raise FencedError


def _now(connection: Connection) -> ColumnElement[float]:
    return literal_column(_NOW[connection.dialect.name], Double)
