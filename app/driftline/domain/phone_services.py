"""The services that reach a person's phone, by the schemes of their Apprise URLs."""

import re
from enum import StrEnum


class PhoneService(StrEnum):
    NTFY = "ntfy"
    SLACK = "Slack"
    DISCORD = "Discord"
    TELEGRAM = "Telegram"
    PUSHOVER = "Pushover"
    GOTIFY = "Gotify"
    EMAIL = "E-mail"


# Apprise has many more. Some of those run programs, or use this machine's desktop or its log.
SCHEMES = {
    "ntfy": PhoneService.NTFY,
    "ntfys": PhoneService.NTFY,
    "slack": PhoneService.SLACK,
    "discord": PhoneService.DISCORD,
    "tgram": PhoneService.TELEGRAM,
    "pover": PhoneService.PUSHOVER,
    "gotify": PhoneService.GOTIFY,
    "gotifys": PhoneService.GOTIFY,
    "mailto": PhoneService.EMAIL,
    "mailtos": PhoneService.EMAIL,
}
_SELF_HOSTED = (PhoneService.NTFY, PhoneService.GOTIFY, PhoneService.EMAIL)
# A host has a dot or a port here, since a bare word may be an ntfy topic, which is a secret.
# With no login before it, a later @ may end a password that has a slash in it.
_SERVER = re.compile(
    r"\w+://(?:[^/?@]*@|(?![^?]*@))(?P<server>[\w-]+(?:\.[\w-]+)+(?::\d+)?|[\w-]+:\d+)(?:[/?]|$)"
)


def service_of(url: str) -> PhoneService | None:
    scheme, is_marked, _ = url.partition("://")
    return SCHEMES.get(scheme.lower()) if is_marked else None


def server_of(url: str) -> str | None:
    """The host and port, where the URL names a server. All the rest of it is secret."""
    found = _SERVER.match(url)
    return found["server"] if found and service_of(url) in _SELF_HOSTED else None
