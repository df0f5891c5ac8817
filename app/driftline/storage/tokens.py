"""Access tokens, and the login sessions that they open. Only hashes are stored."""

import hashlib
import secrets
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Select, delete, insert, select

from driftline.domain.errors import ConflictError, NotFoundError, OutageError
from driftline.storage.database import Database
from driftline.storage.tables import sessions, tokens

_MOST_UNSAVED = 256


class Role(StrEnum):
    ADMIN = "admin"
    VIEWER = "viewer"
    INFERENCE = "inference"
    """For a program that calls models. It learns nothing of the cameras, and cannot log in."""


@dataclass(frozen=True, slots=True)
class Token:
    name: str
    role: Role


@dataclass(frozen=True, slots=True)
class _Session:
    hash: str
    token_hash: str
    expires_at: float


class Tokens:
    """People can log in and out through an outage, since that is when they need to look.

    A copy in memory answers while the database cannot. It is taken at each change, and by `list`.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._tokens: dict[str, Token] = {}
        self._sessions: dict[str, _Session] = {}
        self._copying = threading.Lock()
        # Logins and logouts that could not be written. The next change writes them.
        self._opened: deque[_Session] = deque(maxlen=_MOST_UNSAVED)
        self._closed: set[str] = set()

    def create(self, name: str, role: Role) -> str:
        """Make a token and return its secret, which cannot be read again."""
        secret = secrets.token_urlsafe(32)
        with self._change() as connection:
            if _find(connection, select(tokens).filter_by(name=name)):
                raise ConflictError(
                    f"There is already a token named {name!r}. Choose another name."
                )
            _insert(connection, name, role, secret)
        return secret

    def put(self, name: str, role: Role, secret: str) -> None:
        """Set a token to a secret that the user chose. A change ends its sessions."""
        with self._change() as connection:
            owner = _find(connection, select(tokens).filter_by(hash=_hash(secret)))
            if owner == Token(name, role):
                return
            if owner is not None and owner.name != name:
                raise ConflictError(
                    f"That secret belongs to the token {owner.name!r}. Choose another secret."
                )
            connection.execute(delete(tokens).filter_by(name=name))
            _insert(connection, name, role, secret)

    def verify(self, secret: str) -> Token | None:
        with suppress(OutageError), self._database.read() as connection:
            return _find(connection, select(tokens).filter_by(hash=_hash(secret)))
        return self._tokens.get(_hash(secret))

    def list(self) -> list[Token]:
        with self._copying, self._database.read() as connection:
            self._tokens, self._sessions = _copy(connection)
            return sorted(self._tokens.values(), key=lambda token: token.name)

    def remove(self, name: str) -> bool:
        """Revoke a token with its sessions, and say whether it existed."""
        with self._change() as connection:
            return connection.execute(delete(tokens).filter_by(name=name)).rowcount > 0

    def open_session(self, name: str, now: float, lifetime_s: float) -> str:
        """Log in as the token of that name. Returns the value for the cookie."""
        cookie = secrets.token_urlsafe(32)
        try:
            with self._change() as connection:
                if _find(connection, select(tokens).filter_by(name=name)) is None:
                    raise NotFoundError(f"There is no token named {name!r}.")
                if not self._database.health.clock:  # They are good again once it is corrected.
                    connection.execute(delete(sessions).where(sessions.c.expires_at <= now))
                _insert_session(connection, _hash(cookie), name, now + lifetime_s)
        except OutageError:
            known = [key for key, token in self._tokens.items() if token.name == name]
            if not known:
                raise
            with self._copying:
                self._opened.append(_Session(_hash(cookie), known[0], now + lifetime_s))
        return cookie

    def verify_session(self, cookie: str, now: float) -> Token | None:
        key = _hash(cookie)
        if key in self._closed:
            return None
        session = next((each for each in self._opened.copy() if each.hash == key), None)
        if session is None:
            live = (sessions.c.hash == key, sessions.c.expires_at > now)
            with suppress(OutageError), self._database.read() as connection:
                return _find(connection, select(tokens).join(sessions).where(*live))
            session = self._sessions.get(key)
        is_live = session is not None and session.expires_at > now
        return self._tokens.get(session.token_hash) if session and is_live else None

    def close_session(self, cookie: str) -> None:
        key = _hash(cookie)
        try:
            with self._change() as connection:
                connection.execute(delete(sessions).filter_by(hash=key))
        except OutageError:
            with self._copying:
                self._closed.add(key)

    @contextmanager
    def _change(self) -> Iterator[Connection]:
        with self._copying:
            with self._database.write() as connection:
                for each in self._opened:
                    # A commit that seemed to fail may have gone through.
                    connection.execute(delete(sessions).filter_by(hash=each.hash))
                    if token := _find(connection, select(tokens).filter_by(hash=each.token_hash)):
                        _insert_session(connection, each.hash, token.name, each.expires_at)
                connection.execute(delete(sessions).where(sessions.c.hash.in_(self._closed)))
                yield connection
                copy = _copy(connection)
            self._tokens, self._sessions = copy
            self._opened.clear()
            self._closed.clear()


def _copy(connection: Connection) -> tuple[dict[str, Token], dict[str, _Session]]:
    """The tokens and the sessions, each by its hash."""
    opened = select(sessions.c.hash, tokens.c.hash, sessions.c.expires_at).join(tokens)
    return (
        {row.hash: Token(row.name, Role(row.role)) for row in connection.execute(select(tokens))},
        {row[0]: _Session(*row) for row in connection.execute(opened)},
    )


def _insert_session(connection: Connection, key: str, name: str, expires_at: float) -> None:
    connection.execute(insert(sessions).values(hash=key, token=name, expires_at=expires_at))


def _hash(secret: str) -> str:
    # A fast hash is enough for 256 random bits, and every request pays for it.
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


def _insert(connection: Connection, name: str, role: Role, secret: str) -> None:
    connection.execute(insert(tokens).values(name=name, role=Role(role).value, hash=_hash(secret)))


def _find(connection: Connection, query: Select[Any]) -> Token | None:
    row = connection.execute(query).first()
    return None if row is None else Token(row.name, Role(row.role))
