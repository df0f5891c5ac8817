"""Passwords in camera addresses: read as typed, encoded exactly once, and never shown."""

import re
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote_to_bytes

from driftline.domain.errors import SourceError
from driftline.media.path_keys import is_key

MASK = "***"

_HOST = re.compile(r"(\[[0-9A-Fa-f:.]+(?:%[\w.]+)?\]|[\w.-]+)(?::(\d{1,5}))?(?=[/?#]|\Z)")
_ENCODED = re.compile(r"(?:[^%@#/?\s]|%[0-9A-Fa-f]{2})*")
_NEXT_ADDRESS = r"['\"]?[\s'\"][a-z]{3,5}://"
# A raw password may hold anything, so an address in a text runs on to the next one.
_ADDRESS = re.compile(rf"(:/+)((?:(?!{_NEXT_ADDRESS}).)+)", re.IGNORECASE)
# An address whose scheme was forgotten, which is then taken for a file's name.
_BARE_PASSWORD = re.compile(r"(?<![\w.-])([\w.-]{1,64}:)[^\s/@]{1,256}@")
_PASSWORD_NAME = r"(?:pass(?:word|wd|phrase)?|pas|pwd?|psw)="
_SECRET_NAME = rf"(?:{_PASSWORD_NAME}|(?:token|secret|key|auth|sig(?:nature)?)=)"
_RAW_VALUE = rf"(?:(?!&[\w.\[\]-]+=|{_NEXT_ADDRESS}).)+"
"""It may hold a space or an &, so only the next parameter ends it."""
_MASKED = rf"{re.escape(MASK)}(?=[,.:;)'\"]*(?:\s|\Z))"
_SECRET_IN_ADDRESS = re.compile(
    rf"([?&/;_][\w.-]{{0,32}}?{_SECRET_NAME})(?!{_MASKED}){_RAW_VALUE}", re.IGNORECASE
)
_SECRET_IN_TEXT = re.compile(rf"({_SECRET_NAME})(?!{_MASKED})[^&\s]+", re.IGNORECASE)
_PASSWORD_IN_QUERY = re.compile(rf"[?&][\w.-]{{0,32}}?{_PASSWORD_NAME}{_RAW_VALUE}", re.IGNORECASE)
_LAST_HOST = re.compile(
    r"(?:\[[^\]]*\]|[\w.-]+)(?::\d+)?(?=[/?])(?:[^@]|@(?=[\w.-]*&))*?"
    rf"(?:(?:[?&][\w.-]{{0,32}}?|[/;_]){_SECRET_NAME}|\Z)",
    re.IGNORECASE,
)
"""No @ after it can end a login: each is in a secret's value, or as in `user=me@x.test&`."""
_CUT_SECRET = re.compile(rf"/[^/?]*\?(?:[^?]*&)?\w*{_SECRET_NAME}", re.IGNORECASE)
"""No login holds this. After a mistyped port, an @ in a parameter only seems to end one."""
_PATH = re.compile(r"([^/?\s]*)([^?\s]*)")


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
    for start in _host_starts(rest):
        login = rest[: max(start - 1, 0)]
        host = _HOST.match(rest, start)
        is_login = not re.search(r"[/?#]", login.partition(":")[0])
        if host and is_login and not _CUT_SECRET.search(login):
            port = int(host[2]) if host[2] else None
            if port is None or 0 < port < 65536:
                path = _sendable(rest[host.end() :], scheme.lower())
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
        raise SourceError(
            "A camera's address must start with rtsp://, rtmp:// or http://, as in "
            "rtsp://192.168.1.20/stream1. Any other source takes no username or password."
        )
    address = split_address(source.strip())
    old_user, _, old_password = address.login.partition(":")
    user = quote(username, safe="") if username else old_user
    secret = quote(password, safe="") if password else old_password
    return replace(address, login=f"{user}:{secret}").url


def mask_secrets(text: str) -> str:
    """Hide the passwords, tokens and keys of every address in `text`."""
    return _ADDRESS.sub(lambda found: found[1] + _without_keys(found[2]), mask_passwords(text))


def mask_passwords(text: str) -> str:
    """Leaves a key in the path, which also says which of a recorder's cameras is meant."""
    text = _ADDRESS.sub(lambda found: found[1] + _without_login(found[2]), text)
    text = _SECRET_IN_ADDRESS.sub(rf"\1{MASK}", text)
    return _SECRET_IN_TEXT.sub(rf"\1{MASK}", _BARE_PASSWORD.sub(rf"\1{MASK}@", text))


def _host_starts(rest: str) -> list[int]:
    """Where the host may begin: at once, or after any @ that could end a login."""
    starts = [0]
    while not _LAST_HOST.match(rest, starts[-1]):
        if (at := rest.find("@", starts[-1])) < 0:
            break
        starts.append(at + 1)
    return starts


def _without_login(rest: str) -> str:
    start = _host_starts(rest)[-1]
    user, colon, password = rest[:start].partition(":")
    if not colon or re.search(r"[/\s]", user):
        return rest
    if _CUT_SECRET.search(password):
        return f"{user}:{MASK}"
    return f"{user}:{MASK}@{rest[start:]}"


def _without_keys(rest: str) -> str:
    def masked(segment: re.Match[str]) -> str:
        return MASK if is_key(segment[0]) else segment[0]

    return _PATH.sub(lambda found: found[1] + re.sub(r"[\w-]+", masked, found[2]), rest, count=1)


def _sendable(path: str, scheme: str) -> str:
    """As typed, but for what would not arrive: HTTP sends nothing that follows a #."""
    if scheme.startswith("http"):
        path = _PASSWORD_IN_QUERY.sub(lambda found: found[0].replace("#", "%23"), path)
    return path.replace(" ", "%20")


def _encode_once(login: str) -> str:
    return ":".join(
        quote(unquote_to_bytes(part) if _ENCODED.fullmatch(part) else part.encode(), safe="")
        for part in login.split(":", 1)
    )
