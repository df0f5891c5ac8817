"""What a device says of itself in its scopes, such as `onvif://www.onvif.org/name/Front%20door`."""

from collections.abc import Iterable
from urllib.parse import unquote

from driftline.config.names import MAX_NAME_LENGTH

_ROOM_FOR_NUMBERS = 8
"""Characters, for a channel's number and another that tells equal names apart."""


def scope(scopes: Iterable[str], kind: str) -> str:
    prefix = f"onvif://www.onvif.org/{kind}/"
    values = (unquote(each[len(prefix) :]) for each in scopes if each.lower().startswith(prefix))
    return as_name(next(values, ""))


def as_name(text: str) -> str:
    """A device's text, made fit to be a camera's name."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.split())[: MAX_NAME_LENGTH - _ROOM_FOR_NUMBERS].strip()
