"""Connections to a PostgreSQL server, and the thread that notices when it has gone."""

import os
import selectors
import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import ExecStatus

from driftline.domain.errors import ConfigError, StorageError
from driftline.storage.health import Health

Session: TypeAlias = psycopg.Connection[Any]

SILENCE_S = 15.0
"""A server that answers nothing for this long is taken for lost."""

_PING_EVERY_S = 1.0
_CLAIM = 0x4452_4946_5401
_DEFAULTS = {"connect_timeout": "10", "application_name": "driftline", "client_encoding": "utf8"}
# With the keepalives, the server frees the locks of a machine that vanished within half a minute.
_SETTINGS = (
    "SET lock_timeout = '30s'; SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; "
    "SET tcp_keepalives_count = 3; "
    "SET jit = off"  # Compiling a chart's query takes longer than running it.
)


class PostgresLink:
    """With `claim`, it keeps the database to this process among those that claim it."""

    def __init__(self, url: str, health: Health, *, claim: bool) -> None:
        self._parameters: dict[str, Any] = _DEFAULTS | _parse(url)
        host, port, database = (self._parameters.get(key, "") for key in ("host", "port", "dbname"))
        self.name = f"postgresql://{host}{port and ':'}{port}/{database}"
        self._health = health
        self._claims = claim
        self._identity = f"driftline {uuid.uuid4().hex}"
        self._refusal: str | None = None
        self._busy: set[socket.socket] = set()
        self._busy_lock = threading.Lock()
        self._closing = threading.Event()
        try:
            session = self._open_watch()
        except psycopg.Error as error:
            raise StorageError(self.explain(error)) from None
        self._watcher = threading.Thread(
            target=self._watch, args=(session,), name="driftline-database", daemon=True
        )
        self._watcher.start()

    def connect(self, **changes: Any) -> Session:
        session: Session = psycopg.connect(**self._parameters | changes)
        try:
            session.execute(_SETTINGS)
            session.commit()
        except psycopg.Error:
            session.close()
            raise
        return session

    def check(self) -> None:
        """Fail at once where trying would only hang, or would write over another server."""
        if refusal := self._refusal:
            raise self._health.failed("database", refusal)

    @contextmanager
    def watching(self, session: Session) -> Iterator[None]:
        """The driver waits for ever on a silent server, unless its socket is shut under it."""
        with socket.socket(fileno=os.dup(session.fileno())) as line:
            with self._busy_lock:
                self._busy.add(line)
            try:
                yield
            finally:
                with self._busy_lock:
                    self._busy.discard(line)

    def explain(self, error: BaseException | str) -> str:
        # Later lines may quote a row.
        cause = str(error).partition("\n")[0].rpartition("failed: ")[2]
        cause = " ".join(cause.removeprefix("FATAL:").split()).rstrip(".")
        return (
            f"Cannot use the database {self.name}: {cause}. Check that PostgreSQL is running "
            "and has disk space, and that --database-url is right."
        )

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()

    def _open_watch(self) -> Session:
        session = self.connect(application_name=self._identity, autocommit=True)
        try:
            if self._claims:
                self._claim(session)
        except BaseException:
            session.close()
            raise
        return session

    def _claim(self, session: Session) -> None:
        # After a break in the network, the server may still hold our own earlier claim.
        session.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE application_name = %s AND pid != pg_backend_pid()",
            [self._identity],
        )
        try:
            session.execute(f"SET lock_timeout = '1s'; SELECT pg_advisory_lock({_CLAIM})")
        except psycopg.errors.LockNotAvailable:
            raise StorageError(
                f"Another Driftline is using the database {self.name}. "
                "Stop it, or give this one a database of its own with --database-url."
            ) from None

    def _watch(self, session: Session) -> None:
        while not self._closing.wait(_PING_EVERY_S):
            try:
                if session.closed:
                    session = self._open_watch()
                _ping(session)
                self._refusal = None
            except (TimeoutError, psycopg.errors.ConnectionTimeout):
                session.close()
                self._refuse(self.explain("it does not answer"))
            except StorageError as taken:
                self._refuse(str(taken))
            except psycopg.Error as error:
                # A session that was only cut is no outage, if the next one opens.
                if session.closed and not session.broken:
                    self._health.failed("database", self.explain(error))
                session.close()
        with suppress(psycopg.Error, TimeoutError):
            # Closing alone would free the claim a moment too late for a prompt restart.
            _ping(session, b"SELECT pg_advisory_unlock_all()")
        session.close()

    def _refuse(self, problem: str) -> None:
        self._refusal = problem
        self._health.failed("database", problem)
        with self._busy_lock:
            for line in self._busy:
                with suppress(OSError):
                    line.shutdown(socket.SHUT_RDWR)


def _ping(session: Session, query: bytes = b"SELECT 1") -> None:
    """Raises `TimeoutError` after `SILENCE_S`."""
    wire = session.pgconn
    wire.send_query(query)
    with selectors.DefaultSelector() as selector:
        selector.register(wire.socket, selectors.EVENT_READ)
        while True:
            while wire.is_busy():
                if not selector.select(SILENCE_S):
                    raise TimeoutError
                wire.consume_input()
            if (result := wire.get_result()) is None:
                return
            if result.status != ExecStatus.TUPLES_OK:
                raise psycopg.OperationalError(result.get_error_message())


def _parse(url: str) -> dict[str, Any]:
    """No message quotes the URL, since a mistyped one has its password in the wrong place."""
    scheme, _, rest = url.strip().partition("://")
    login, at, place = rest.partition("@")
    if scheme.lower() in ("postgresql", "postgres", "postgresql+psycopg"):
        with suppress(psycopg.Error, UnicodeError):
            parameters = conninfo_to_dict(f"postgresql://{rest}")
            ports = str(parameters.get("port", "0")).replace(",", "0")
            if ports.isdigit() and not (at and ("/" in login or "@" in place)):
                return dict(parameters)
    raise ConfigError(
        "--database-url must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE. In a "
        "password, write @ as %40, / as %2F and % as %25. Leave the option out to use SQLite."
    )
