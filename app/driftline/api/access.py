"""Who is asking: tokens, login sessions and the link printed at start."""

import hashlib
import os
import secrets
import time
from collections import deque

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from driftline.api.attempts import Attempts
from driftline.storage.tokens import Role, Token, Tokens

ADMIN = "admin"
SESSION_S = 30 * 24 * 3600
LOGIN_TRIES = 10
BEARER_TRIES = 30
TRIES_WINDOW_S = 60

_SPENT_LINK = (
    "That link works once, and has been used. "
    "Type a token, or restart the server, which prints a new link."
)
_UNKNOWN_TOKEN = (
    "That token is wrong or revoked, or that link is from before the server last started. "
    "Try another."
)


class Access:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._logins = Attempts(LOGIN_TRIES, TRIES_WINDOW_S)
        self._bearers = Attempts(BEARER_TRIES, TRIES_WINDOW_S)
        self._proven: deque[tuple[str, bytes]] = deque(maxlen=256)
        self._one_time: dict[bytes, Token] = {}
        self._link_digest: bytes | None = None

    def prepare(self, chosen: str | None) -> str:
        """Make sure that there is an admin. Returns the secret for the link, and blocks.

        That is the admin token on the one start that generates it. Only its hash is kept, so
        every other start gets a secret that is good for a single login.
        """
        if chosen := (chosen or os.environ.get("DRIFTLINE_TOKEN", "")).strip():
            self._tokens.put(ADMIN, Role.ADMIN, chosen)
        admins = [token for token in self._tokens.list() if token.role is Role.ADMIN]
        secret = secrets.token_urlsafe(32)
        if admins:
            self._link_digest = _digest(secret)
            self._one_time = {_digest(secret): min(admins, key=lambda token: token.name != ADMIN)}
        else:
            self._tokens.put(ADMIN, Role.ADMIN, secret)
        return secret

    async def identify(self, connection: HTTPConnection) -> Token | None:
        scheme, _, secret = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return await self._check_bearer(_address(connection), secret.strip())
        if cookie := connection.cookies.get(cookie_name(connection)):
            return await run_in_threadpool(self._tokens.verify_session, cookie, time.time())
        return None

    async def log_in(self, connection: HTTPConnection, secret: str) -> tuple[Token, str]:
        """Returns who the secret belongs to, and the value for their cookie."""
        address = _address(connection)
        attempt = object()
        _charge(self._logins, address, attempt)
        token = self._one_time.pop(_digest(secret), None)
        token = token or await run_in_threadpool(self._tokens.verify, secret)
        if token is None:
            is_spent_link = _digest(secret) == self._link_digest
            raise HTTPException(401, _SPENT_LINK if is_spent_link else _UNKNOWN_TOKEN)
        self._logins.forgive(address, attempt)
        if token.role is Role.INFERENCE:
            raise forbidden(token.role)
        opening = self._tokens.open_session
        return token, await run_in_threadpool(opening, token.name, time.time(), SESSION_S)

    async def log_out(self, connection: HTTPConnection) -> None:
        if cookie := connection.cookies.get(cookie_name(connection)):
            await run_in_threadpool(self._tokens.close_session, cookie)

    async def _check_bearer(self, address: str, secret: str) -> Token | None:
        guess = _digest(secret)
        # A client that has proved its token is not locked out by a neighbour's guessing.
        proven = (address, guess) in self._proven
        if not proven:
            _charge(self._bearers, address, guess)
        token = await run_in_threadpool(self._tokens.verify, secret)
        if token is not None and (address, guess) not in self._proven:
            self._bearers.forgive(address, guess)
            self._proven.append((address, guess))
        return token


def forbidden(role: Role) -> HTTPException:
    """The refusal of something that this role may not do."""
    if role is Role.INFERENCE:
        return HTTPException(403, "This token is only for calling models. Use another for this.")
    return HTTPException(403, "A viewer cannot do this. Use an admin's token.")


def cookie_name(connection: HTTPConnection) -> str:
    """Browsers share cookies between ports, so each server on a host names its own."""
    server = connection.scope.get("server")
    return f"driftline_{server[1]}" if server else "driftline"


def _charge(attempts: Attempts, address: str, guess: object) -> None:
    """Count a guess before it is checked, or many sent at once would all pass the limit."""
    now = time.monotonic()
    if wait_s := attempts.wait_s(address, now):
        message = f"Too many wrong tokens. Try again in {wait_s} seconds."
        raise HTTPException(429, message, {"Retry-After": str(wait_s)})
    attempts.count(address, guess, now)


def _address(connection: HTTPConnection) -> str:
    return connection.client.host if connection.client else ""


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
