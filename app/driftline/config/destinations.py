"""Destinations as people write them, in the site file or in a request."""

import base64
import re
import ssl
from dataclasses import asdict, replace
from typing import Annotated, Any, TypeAlias, TypeVar
from urllib.parse import unquote, urlsplit

from pydantic import Field, StringConstraints

from driftline.config.hours import Hours
from driftline.config.names import quoted
from driftline.config.phone_urls import check_phone_url
from driftline.config.schema import ANY_CASE, ONE_OR_MORE, Schema, checked_by, named
from driftline.config.text_file import MIB, read_text
from driftline.config.yaml_file import YamlFile
from driftline.domain.delivery_rules import Rules
from driftline.domain.destinations import MASK, Destination, Recipient, Transport
from driftline.domain.errors import ConfigError
from driftline.domain.events import EventKind
from driftline.domain.phone_services import SCHEMES, service_of

MAX_DESTINATIONS = 32
SECRET_PREFIX = "whsec_"

_URL = re.compile(
    r"(?P<scheme>mqtts?|https?)://(?:(?P<login>[^/?#\s]*)@)?"
    r"(?P<host>\[[0-9a-f:.]+\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)(?::(?P<port>[0-9]{1,5}))?"
    r"(?P<path>[/?][^\s#]*)?",
    re.IGNORECASE,
)
_PREFIX = re.compile(r"[\w.-]+(/[\w.-]+)*")
_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_OWN_HEADERS = re.compile(r"webhook-.*|content-.*|host|connection|transfer-encoding", re.IGNORECASE)
_ONLY_FOR = {
    Transport.MQTT: ("topic_prefix", "home_assistant", "discovery_prefix", "arming_switch"),
    Transport.WEBHOOK: ("secret", "headers"),
}
_NOT_FOR_PHONES = ("username", "password", "ca_certificate")
_PHONE_RULES = Rules(
    confirmed_only=True, once_per_visit=True, only_when_armed=True, is_for_phone=True
)
_MASKED = "This address is masked. Give the whole of it, or leave `url` out."

T = TypeVar("T")


def _check_url(url: str) -> str:
    """Its messages never quote the address, which may hold a secret."""
    if service_of(url) and url.isprintable():
        if url.endswith(f"/{MASK}"):
            raise ConfigError(_MASKED)
        scheme, mark, rest = url.partition("://")
        return scheme.lower() + mark + rest
    found = _URL.fullmatch(url)
    if not found or not url.isprintable() or not 0 < int(found["port"] or 1) < 65536:
        raise ConfigError(
            "Driftline cannot send to this address. Write mqtt://host:1883, "
            "mqtts://host:8883 or https://host/path, and give any password separately. "
            f"For a phone, write an Apprise URL with one of these schemes: {', '.join(SCHEMES)}."
        )
    scheme = found["scheme"].lower()
    path = found["path"] or ""
    try:
        urlsplit(url)
        found["host"].encode("idna")
    except ValueError:
        raise ConfigError("The address has no valid host. Check its spelling.") from None
    if path == f"/{MASK}":
        raise ConfigError(_MASKED)
    if scheme.startswith("mqtt") and path.strip("/"):
        raise ConfigError("A broker's address has no path. Put the topic in `topic_prefix`.")
    return scheme + url[len(scheme) :]


def signing_key(secret: str) -> bytes:
    """The bytes of a Standard Webhooks secret."""
    try:
        key = base64.b64decode(secret.removeprefix(SECRET_PREFIX), validate=True)
    except ValueError:
        key = b""
    if not secret.startswith(SECRET_PREFIX) or not 24 <= len(key) <= 64:
        raise ConfigError(
            f"A signing secret is {SECRET_PREFIX} and then 24 to 64 random bytes in base64. "
            f"Make one with: echo {SECRET_PREFIX}$(openssl rand -base64 32)"
        )
    return key


def _check_secret(secret: str) -> str:
    if secret:
        signing_key(secret)
    return secret


def _check_prefix(prefix: str) -> str:
    if not _PREFIX.fullmatch(prefix := prefix.strip("/")):
        raise ConfigError(
            f"{quoted(prefix)} cannot start a topic. Use letters, digits, _, - and ., with / "
            "between levels."
        )
    return prefix


def _check_certificate(pem: str) -> str:
    """Keeps the certificates alone: a file may hold comments, or a key."""
    blocks = re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", pem)
    try:
        if pem:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata="\n".join(blocks))
    except (ssl.SSLError, TypeError, ValueError):
        raise ConfigError(
            "This is not a certificate. Give PEM text that starts -----BEGIN CERTIFICATE-----."
        ) from None
    return "\n".join(blocks)


def _check_header_name(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise ConfigError("A header's name is letters, digits and hyphens. Correct it.")
    if _OWN_HEADERS.fullmatch(name):
        raise ConfigError(f"Driftline sets the header {name!r} itself. Remove it.")
    return name


def _check_header_value(value: str) -> str:
    if not (value.isascii() and value.isprintable()):
        raise ConfigError("A header's value is one line of ASCII text. Correct it.")
    return value


_Filter: TypeAlias = Annotated[list[T], Field(max_length=256), ONE_OR_MORE]
_Line: TypeAlias = Annotated[str, Field(max_length=4000, pattern=r"^[^\x00-\x1f]*$")]
_Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
_Url: TypeAlias = Annotated[str, Field(max_length=2000), checked_by(_check_url)]
_Prefix: TypeAlias = Annotated[str, Field(max_length=100), checked_by(_check_prefix)]
_Headers: TypeAlias = Annotated[
    dict[
        Annotated[str, checked_by(_check_header_name)],
        Annotated[str, Field(max_length=4000), checked_by(_check_header_value)],
    ],
    Field(max_length=16),
]


class DestinationChange(Schema):
    """A key that is left out keeps its value. Empty text clears it."""

    url: _Url | None = None
    enabled: bool | None = None
    cameras: _Filter[Annotated[str, named("camera")]] | None = None
    kinds: _Filter[Annotated[EventKind, ANY_CASE]] | None = None
    labels: _Filter[Annotated[str, named("label")]] | None = None
    places: _Filter[Annotated[str, named("place")]] | None = None
    cooldown_s: float | None = Field(None, ge=0, le=7 * 24 * 3600)
    confirmed_only: bool | None = None
    min_score: _Share | None = None
    min_size: _Share | None = None
    max_size: _Share | None = None
    hours: Hours | None = None
    once_per_visit: bool | None = None
    only_when_armed: bool | None = None
    strict_filters: bool | None = None
    snapshots: bool | None = None
    username: _Line | None = None
    password: Annotated[_Line, StringConstraints(strip_whitespace=False)] | None = None
    ca_certificate: Annotated[str, checked_by(_check_certificate)] | None = None
    secret: Annotated[str, checked_by(_check_secret)] | None = None
    headers: _Headers | None = None
    topic_prefix: _Prefix | None = None
    home_assistant: bool | None = None
    discovery_prefix: _Prefix | None = None
    arming_switch: bool | None = None

    def applied_to(self, old: Destination) -> Destination:
        """Raises `ConfigError` for keys that do not go together. A phone's address blocks."""
        given = self.model_dump(exclude_none=True, include=set(DestinationChange.model_fields))
        if self.hours is not None:
            given["hours"] = [written.period() for written in self.hours]
        rules = {key: given.pop(key) for key in asdict(old.rules) if key in given}
        rules = {key: tuple(v) if isinstance(v, list) else v for key, v in rules.items()}
        target = _changed(old.target, given)
        checked = _check_sizes(replace(old.rules, **rules))
        failure = old.failure if target == old.target else None
        return replace(old, target=target, rules=checked, failure=failure)


class NewDestination(DestinationChange):
    name: Annotated[str, named("destination")]
    url: _Url

    def destination(self) -> Destination:
        if self.name in (".", ".."):
            raise ConfigError("No URL can hold the names . and .., so choose another.")
        url, _ = _without_login(self.url)
        blank = Recipient(url, snapshots=not url.startswith("http"))
        rules = _PHONE_RULES if blank.service else Rules(confirmed_only=True)
        return self.applied_to(Destination(self.name, blank, rules))


class _InFile(NewDestination):
    ca_file: str | None = None


def read_destinations(file: YamlFile) -> tuple[Destination, ...]:
    """Those of a site file. Raises `ConfigError`, with the file and line."""
    place = ("destinations",)
    found: dict[str, Destination] = {}
    entries = file.validate(list[_InFile], place) if file.value(place) is not None else []
    if len(entries) > MAX_DESTINATIONS:
        raise file.mistake(place, f"there are over {MAX_DESTINATIONS} destinations. Remove some.")
    for index, entry in enumerate(entries):
        try:
            if entry.name in found:
                raise ConfigError(f"Two destinations are named {entry.name!r}. Rename one.")
            if entry.ca_file:
                pem = _check_certificate(read_text(file.resolve(entry.ca_file), MIB))
                entry = entry.model_copy(update={"ca_certificate": pem})
            found[entry.name] = replace(
                entry.destination(),
                from_file=True,
                line=file.line((*place, index)),
                is_confirmed_by_default=entry.confirmed_only is None,
                is_strict_as_stored=entry.strict_filters is None,
            )
        except ConfigError as error:
            raise file.mistake((*place, index), str(error)) from None
    return tuple(found.values())


def _check_sizes(rules: Rules) -> Rules:
    if rules.min_size >= rules.max_size:
        raise ConfigError(
            "No object would pass, since `max_size` is not above `min_size`. "
            "Raise it: 1 is the whole picture."
        )
    return rules


def _without_login(url: str) -> tuple[str, dict[str, str]]:
    found = _URL.fullmatch(url)
    if not found or found["login"] is None:
        return url, {}
    username, colon, password = found["login"].partition(":")
    login = {"username": unquote(username)} | ({"password": unquote(password)} if colon else {})
    return f"{found['scheme']}://{url[found.start('host') :]}", login


def _changed(old: Recipient, given: dict[str, Any]) -> Recipient:
    if "url" in given:
        given["url"], login = _without_login(given["url"])
        if any(given.get(key) for key in login):
            raise ConfigError("The login is given both in `url` and beside it. Keep one of them.")
        given |= login
    if "headers" in given:
        given["headers"] = tuple(given["headers"].items())
    given |= {key: None for key, value in given.items() if value == ""}
    new = replace(old, **given)
    if new.transport is not old.transport:
        raise ConfigError(
            "A broker, a webhook and a phone cannot become one another. Add a new one."
        )
    if new.service:
        if key := next((key for key in _NOT_FOR_PHONES if getattr(new, key)), None):
            raise ConfigError(f"A phone takes no `{key}`: its settings are in `url`. Remove it.")
        if "url" in given:
            check_phone_url(new.url)
    for transport, keys in _ONLY_FOR.items():
        for key in keys:
            if transport is not new.transport and getattr(new, key) != getattr(old, key):
                raise ConfigError(f"`{key}` is for {transport} destinations only. Remove it.")
    # Otherwise a change of address would hand a stored secret to whoever is there.
    for key in ("password", "headers"):
        if new.origin != old.origin and getattr(old, key) and key not in given:
            raise ConfigError(f"The address has changed. Give the {key} again.")
    if new.password and not new.username:
        raise ConfigError("There is a password but no username. Add one.")
    if new.ca_certificate and not new.url.startswith(("mqtts:", "https:")):
        raise ConfigError("A certificate needs TLS. Start the address with mqtts:// or https://.")
    return new
