"""Passwords in camera addresses: read as typed, encoded exactly once, and never shown."""

import re
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote_to_bytes

from driftline.domain.errors import SourceError

MASK = "***"

_HOST = re.compile(r"(\[[0-9A-Fa-f:.]+(?:%[\w.]+)?\]|[\w.-]+)(?::(\d{1,5}))?(?=[/?#]|\Z)")
_ENCODED = re.compile(r"(?:[^%@#/?\s]|%[0-9A-Fa-f]{2})*")
# A raw password may hold anything, so it runs to the last @ before the text's next address.
_PASSWORD = re.compile(r"(:/+[^:/\s]*:)(?:(?![\s'\"][a-z]{3,5}://).)*@", re.IGNORECASE)
# An address whose scheme was forgotten, which is then taken for a file's name.
_BARE_PASSWORD = re.compile(r"(?<![\w.-])([\w.-]{1,64}:)[^\s/@]{1,256}@")
_PARAMETER = re.compile(
    r"((?:pass(?:word|wd)?|pwd|pas|token|secret|key|auth|sig(?:nature)?)=)[^&\s]+", re.IGNORECASE
)


@dataclass(frozen=True, slots=True, repr=False)
class Address:
    """A network source, split up."""

    scheme: str
    login: str
    """`user:password`, percent-encoded, or empty."""
    host: str
    port: int | None
    path: str
    """Everything after the port, with any query."""

    @property
    def place(self) -> str:
        return self.host if self.port is None else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.login}{'@' if self.login else ''}{self.place}{self.path}"


def split_address(url: str) -> Address:
    """Split a URL whose password was typed either raw or percent-encoded."""
    scheme, _, rest = url.partition("://")
    readings = []
    for start in (0, *(at.end() for at in re.finditer("@", rest))):
        login, host = rest[: max(start - 1, 0)], _HOST.match(rest, start)
        if host and not re.search(r"[/?#]", login.partition(":")[0]):
            port = int(host[2]) if host[2] else None
            if port is None or 0 < port < 65536:
                path = rest[host.end() :].replace(" ", "%20")
                readings.append(Address(scheme.lower(), _encode_once(login), host[1], port, path))
    if not readings:
        raise SourceError(
            f"The address {mask_secrets(url)} has no valid host and port. "
            f"Write it as {scheme}://user:password@host:port/path."
        )
    if len(readings) > 1:
        raise SourceError(
            "The address is ambiguous: it is not clear which @ ends the password. Give the "
            "password separately, or write every other @ as %40 and each / in the password as %2F."
        )
    return readings[0]


def with_credentials(source: str, username: str | None, password: str | None) -> str:
    """Put a literal username and password into an address, in place of any that it holds."""
    if not username and not password:
        return source
    if "://" not in source:
        raise SourceError("Only a network camera takes a username and password. Leave them empty.")
    address = split_address(source.strip())
    old_user, _, old_password = address.login.partition(":")
    user = quote(username, safe="") if username else old_user
    secret = quote(password, safe="") if password else old_password
    return replace(address, login=f"{user}:{secret}").url


def mask_secrets(text: str) -> str:
    """Hide the passwords and tokens of every address in `text`."""
    text = _BARE_PASSWORD.sub(rf"\1{MASK}@", _PASSWORD.sub(rf"\1{MASK}@", text))
    return _PARAMETER.sub(rf"\1{MASK}", text)


def _encode_once(login: str) -> str:
    return ":".join(
        quote(unquote_to_bytes(part) if _ENCODED.fullmatch(part) else part.encode(), safe="")
        for part in login.split(":", 1)
    )
