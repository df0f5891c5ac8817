"""Access tokens, and the login sessions that they open. Only hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Select, delete, insert, select

from driftline.domain.errors import ConflictError, NotFoundError
from driftline.storage.database import Database
from driftline.storage.tables import sessions, tokens


class Role(StrEnum):
    ADMIN = "admin"
    VIEWER = "viewer"


@dataclass(frozen=True, slots=True)
class Token:
    name: str
    role: Role


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, role: Role) -> str:
        """Make a token and return its secret, which cannot be read again."""
        secret = secrets.token_urlsafe(32)
        with self._database.write() as connection:
            if _find(connection, select(tokens).filter_by(name=name)):
                raise ConflictError(
                    f"There is already a token named {name!r}. Choose another name."
                )
            _insert(connection, name, role, secret)
        return secret

    def put(self, name: str, role: Role, secret: str) -> None:
        """Set a token to a secret that the user chose. A change ends its sessions."""
        with self._database.write() as connection:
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
        with self._database.read() as connection:
            return _find(connection, select(tokens).filter_by(hash=_hash(secret)))

    def list(self) -> list[Token]:
        with self._database.read() as connection:
            rows = connection.execute(select(tokens).order_by(tokens.c.name))
            return [Token(row.name, Role(row.role)) for row in rows]

    def remove(self, name: str) -> bool:
        """Revoke a token with its sessions, and say whether it existed."""
        with self._database.write() as connection:
            return connection.execute(delete(tokens).filter_by(name=name)).rowcount > 0

    def open_session(self, name: str, now: float, lifetime_s: float) -> str:
        """Log in as the token of that name. Returns the value for the cookie."""
        cookie = secrets.token_urlsafe(32)
        with self._database.write() as connection:
            if _find(connection, select(tokens).filter_by(name=name)) is None:
                raise NotFoundError(f"There is no token named {name!r}.")
            connection.execute(delete(sessions).where(sessions.c.expires_at <= now))
            connection.execute(
                insert(sessions).values(hash=_hash(cookie), token=name, expires_at=now + lifetime_s)
            )
        return cookie

    def verify_session(self, cookie: str, now: float) -> Token | None:
        live = (sessions.c.hash == _hash(cookie), sessions.c.expires_at > now)
        with self._database.read() as connection:
            return _find(connection, select(tokens).join(sessions).where(*live))

    def close_session(self, cookie: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(sessions).filter_by(hash=_hash(cookie)))


def _hash(secret: str) -> str:
    # A fast hash is enough for 256 random bits, and every request pays for it.
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


def _insert(connection: Connection, name: str, role: Role, secret: str) -> None:
    connection.execute(insert(tokens).values(name=name, role=Role(role).value, hash=_hash(secret)))


def _find(connection: Connection, query: Select[Any]) -> Token | None:
    row = connection.execute(query).first()
    return None if row is None else Token(row.name, Role(row.role))
