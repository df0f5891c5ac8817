"""The database on a PostgreSQL server, which several processes may share."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import psycopg
from sqlalchemy import Connection, Table, create_engine, func, select, text
from sqlalchemy.exc import DBAPIError, OperationalError, ProgrammingError

from driftline.storage.database import Database, Guard
from driftline.storage.health import Health
from driftline.storage.postgres_link import PostgresLink
from driftline.storage.tables import blobs, metadata

_WRITER = 0x4452_4946_5402
_READ = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
_IDLE_CONNECTIONS = 5

# Files keep their size when rows go, so what rows need comes from the planner's statistics:
# their width, a header and an entry in each index, on top of what an empty table takes.
_SIZES = text("""
    SELECT relname, pg_total_relation_size(oid), 49152 + greatest(reltuples, 0) * (
        28 + 40 * (SELECT count(*) FROM pg_index WHERE indrelid = pg_class.oid) + coalesce((
            SELECT sum(avg_width * (1 - null_frac)) FROM pg_stats
            WHERE schemaname = current_schema() AND tablename = relname AND attname != 'data'
        ), 0))
    FROM pg_class WHERE relkind = 'r' AND relname = ANY(:names) AND pg_table_is_visible(oid)
""")


class PostgresDatabase(Database):
    """One writer at a time holds across processes, so code that is right on SQLite is here too."""

    def __init__(
        self, url: str, health: Health, *, claim: bool, guard: Guard | None = None
    ) -> None:
        # A process that freezes in mid-write would stop all the others. A node's lease is short.
        limit_s = 5 if guard else 60
        self._change = f"SET LOCAL idle_in_transaction_session_timeout = '{limit_s}s'"
        self._write = f"{self._change}; SELECT pg_advisory_xact_lock({_WRITER})"
        self._link = PostgresLink(url, health, claim=claim)
        engine = create_engine(
            "postgresql+psycopg://",
            creator=self._link.connect,
            hide_parameters=True,
            pool_size=_IDLE_CONNECTIONS,
            max_overflow=-1,
            use_native_hstore=False,
        )
        super().__init__(self._link.name, engine, health, guard)

    @contextmanager
    def write_alongside(self) -> Iterator[Connection]:
        """For a single statement, which has no need to wait for the writer."""
        with self._explained(), self._transaction(self._change) as connection:
            if self._guard:
                self._guard(connection)
            yield connection
        self.health.wrote("database")

    def close(self) -> None:
        super().close()
        self._link.close()

    def file_bytes(self) -> int:
        return sum(on_disk for on_disk, _ in self._sizes().values())

    def row_bytes(self) -> int:
        return sum(needed for _, needed in self._sizes().values())

    def reclaim(self) -> None:
        self._maintain(f"VACUUM (ANALYZE, SKIP_LOCKED) {', '.join(metadata.tables)}")

    def compact(self) -> None:
        self.reclaim()
        with self.read() as connection:
            blob_bytes = int(connection.scalar(select(func.sum(blobs.c.size))) or 0)
        for name, (on_disk, needed) in self._sizes().items():
            if on_disk > 1.1 * (needed + blob_bytes * (name == blobs.name)) + 2**18:
                self._maintain(f"VACUUM (FULL, SKIP_LOCKED) {name}")

    def last_id(self, connection: Connection, table: Table) -> int:
        sequence = _sequence(connection, table)
        query = text(f"SELECT last_value FROM {sequence} WHERE is_called")
        return (connection.scalar(query) or 0) if sequence else 0

    def resume_ids(self, connection: Connection, table: Table, last_id: int) -> None:
        if sequence := _sequence(connection, table):
            highest = connection.scalar(select(func.max(*table.primary_key))) or 0
            if last_id := max(last_id, highest):
                query = text("SELECT setval(CAST(:sequence AS regclass), :last_id)")
                connection.execute(query, {"sequence": sequence, "last_id": last_id})

    @contextmanager
    def _begin(self, *, writing: bool) -> Iterator[Connection]:
        with self._transaction(self._write if writing else _READ) as connection:
            yield connection
        if writing:
            self.health.wrote("database")

    def _autocommit(self) -> AbstractContextManager[Connection]:
        return self._transaction(None)

    @contextmanager
    def _transaction(self, first_statement: str | None) -> Iterator[Connection]:
        with ExitStack() as stack:
            try:
                connection = self._start(stack, first_statement)
            except DBAPIError as error:
                # The pool's connections died with a restart of the server. It has dropped them.
                if not error.connection_invalidated:
                    raise
                connection = self._start(stack, first_statement)
            yield connection
            connection.commit()

    def _start(self, stack: ExitStack, first_statement: str | None) -> Connection:
        self._link.check()
        connection = stack.enter_context(self._engine.connect())
        session = connection.connection.driver_connection
        assert session is not None
        stack.enter_context(self._link.watching(session))
        stack.callback(connection.close)  # Its rollback needs watching too.
        if first_statement is None:
            connection.execution_options(isolation_level="AUTOCOMMIT")
        connection.exec_driver_sql(first_statement or "SELECT 1")
        return connection

    def _explain(self, error: DBAPIError) -> str | None:
        outside = psycopg.errors.InsufficientPrivilege | psycopg.errors.InvalidSchemaName
        if isinstance(error, ProgrammingError) and not isinstance(error.orig, outside):
            return None
        return self._link.explain(error.orig or error)

    def _sizes(self) -> dict[str, tuple[int, int]]:
        """Each table's bytes on the disk, and those that its rows need."""
        with self.read() as connection:
            rows = connection.execute(_SIZES, {"names": list(metadata.tables)})
            return {name: (on_disk, min(int(needed), on_disk)) for name, on_disk, needed in rows}

    def _maintain(self, statement: str) -> None:
        """For what cannot run inside a transaction."""
        self._link.check()
        with self._explained():
            try:
                with self._link.connect(autocommit=True) as session, self._link.watching(session):
                    session.execute(statement)
            except psycopg.Error as error:
                raise OperationalError(statement, None, error) from None


def _sequence(connection: Connection, table: Table) -> str | None:
    if len(table.primary_key) != 1:
        return None
    (key,) = table.primary_key
    found: str | None = connection.scalar(select(func.pg_get_serial_sequence(table.name, key.name)))
    return found
