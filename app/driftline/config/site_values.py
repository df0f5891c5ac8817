"""The site's public address and time zone, from a flag, the site file or a request."""

import re
from zoneinfo import available_timezones

from driftline.config.names import quoted
from driftline.domain.errors import ConfigError

# The dashboard's own paths start at the root, so a proxy cannot serve it under another.
_PUBLIC_URL = re.compile(
    r"(?P<origin>https?://(?:\[[0-9a-f:.]+\]|[\w.-]{1,253})(?::(?P<port>[0-9]{1,5}))?)/?(?:#\S*)?"
)


def check_public_url(written: str) -> str:
    """An address that was copied from the browser loses its page."""
    found = _PUBLIC_URL.fullmatch(written.strip().lower())
    if not found or not 0 < int(found["port"] or 1) < 65536:
        raise ConfigError(
            "The dashboard's address is what you would type on your phone to open it, with no "
            "path or login: http://192.168.1.20:8080 or https://cameras.example.org."
        )
    return found["origin"]


def check_time_zone(written: str) -> str:
    """In any letter case. It blocks on the disk."""
    wanted = written.strip().replace(" ", "_").casefold()
    for name in available_timezones():
        if name.casefold() == wanted:
            return name
    raise ConfigError(
        f"There is no time zone named {quoted(written)}. Use a name such as Europe/Paris, or UTC."
    )
