"""Rules for the names that users choose, and help with those that they mistype."""

import difflib
import re
import unicodedata
from collections.abc import Collection

from driftline.domain.errors import ConfigError
from driftline.domain.pipeline import UNKNOWN
from driftline.domain.samples import CHECKED, NOT_AN_OBJECT

MAX_NAME_LENGTH = 64

# Persian and emoji need the two joiners. Other invisible characters only make names look alike.
_JOINERS = "\u200c\u200d"


def check_name(name: str, what: str) -> str:
    """Any printable text of 1 to 64 characters. `what` is its bearer, such as `camera`."""
    if not name.strip().strip(_JOINERS):
        raise ConfigError(f"A {what} needs a name. Give it one.")
    if len(name) > MAX_NAME_LENGTH:
        raise ConfigError(
            f"The {what} name {quoted(name)} has {len(name)} characters. "
            f"Use at most {MAX_NAME_LENGTH}."
        )
    for character in name:
        category = unicodedata.category(character)
        if category in ("Cc", "Cf", "Cs", "Zl", "Zp") and character not in _JOINERS:
            raise ConfigError(
                f"The {what} name {name!r} holds the unprintable character "
                f"U+{ord(character):04X}. Remove it."
            )
    return name


def check_class_name(name: str) -> str:
    """Like `check_name`, and not one of the answers that have a meaning of their own."""
    if name.strip().casefold() in (UNKNOWN, NOT_AN_OBJECT, CHECKED):
        raise ConfigError(f"The class name {name!r} is reserved. Choose another.")
    return check_name(name, "class")


def tidy(name: str) -> str:
    """One spelling for names that look the same. Not for paths, which must match the disk."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ").strip()


def plain_key(key: str) -> str:
    """A key or column heading, without its letter case and its way of joining words."""
    return re.sub(r"[\s_-]+", "_", tidy(key).casefold())


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "...")


def suggestion(typed: str, known: Collection[str]) -> str:
    """A sentence or two that name the nearest choice, if one is near, and list them all."""
    close = difflib.get_close_matches(typed[:MAX_NAME_LENGTH].casefold(), known, n=1)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    return f"{guess}The choices are: {', '.join(known)}."
