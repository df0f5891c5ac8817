"""What the load generator needs of a protocol, and where the server is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

from driftline.benchmarks.perf.model import ModelInfo, PerfRequest
from driftline.domain.errors import ConfigError, UserError

TIMEOUT_S = 300
NEEDS_TOKEN = "The server needs a valid token. Give it with --token, or set DRIFTLINE_TOKEN."


class ServerError(UserError):
    """The server cannot be reached, or has answered with an error other than overload."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    host: str
    port: int
    secure: bool = False
    prefix: str = ""
    """The path under which a proxy offers /v2."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    ca_file: Path | None = None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Reply(NamedTuple):
    """One request's times."""

    start_ns: int
    sent_ns: int
    answered_ns: int
    """When the reply began to arrive."""
    end_ns: int
    refused: bool = False
    """The server was overloaded."""


class Connection(Protocol):
    """Carries one request at a time, for one thread."""

    def infer(self, message: bytes) -> Reply: ...

    def close(self) -> None: ...


class Client(Protocol):
    """For one model. Failures are `ServerError`s."""

    def describe(self) -> ModelInfo: ...

    def statistics(self) -> Sequence[Mapping[str, Any]] | None:
        """One for each version, or None if the server keeps none."""

    def register(self, kind: str, region: str, description: Mapping[str, Any]) -> None:
        """`kind` is `system` or `cuda`."""

    def unregister(self, kind: str, region: str) -> None: ...

    def encode(self, request: PerfRequest) -> bytes:
        """The whole message, so that nothing is left to build while the clock runs."""

    def connect(self) -> Connection: ...

    def close(self) -> None: ...


def parse_address(
    url: str, token: str | None = None, headers: Sequence[str] = (), ca_file: Path | None = None
) -> Endpoint:
    """No message repeats its input, any of which may hold a secret."""
    advice = "Give -u as HOST:PORT, or as https://HOST:PORT for TLS."
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        secure = parts.scheme == "https"
        host = (parts.hostname or "").encode("idna").decode()
        port = parts.port or (443 if secure else 80)
    except ValueError:
        raise ConfigError(f"Cannot read the server's address. {advice}") from None
    prefix = parts.path.rstrip("/")
    if not host or parts.scheme not in ("http", "https") or not _is_plain(host + prefix):
        raise ConfigError(f"Cannot read the server's address. {advice}")
    if parts.username is not None or parts.query or parts.fragment:
        raise ConfigError(f"The address holds more than a host. {advice} A token goes in --token.")
    given = [f"authorization: Bearer {token.strip()}"] if token else []
    named = {}
    for header in (*given, *headers):
        name, colon, value = header.partition(":")
        if not (colon and name and _is_plain(name) and _is_plain(value.replace(" ", ""))):
            raise ConfigError("A token, and -H NAME:VALUE, must be one line of plain ASCII.")
        named[name.lower()] = value.strip()
    if ca_file and not secure:
        raise ConfigError("--ca-file is for TLS. Begin -u with https://.")
    return Endpoint(host, port, secure, prefix, named, ca_file)


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text
