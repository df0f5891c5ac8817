"""`${NAME}` in a site file stands for an environment variable, whose value is only ever text."""

import re
import string
from collections.abc import Mapping
from urllib.parse import quote

from driftline.domain.errors import ConfigError

_MARK = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^{}]*))?\})?", re.ASCII)
_SCHEME = re.compile(r"\s*[A-Za-z][A-Za-z0-9+.-]*://")
_MAX_IN_A_VALUE = 32
_PLAIN_IN_A_QUERY = re.sub("[&#%+]", "", string.punctuation)
"""Some cameras decode nothing in a query, so only what would be misread there is encoded."""


def expand(template: str, environment: Mapping[str, str]) -> str | None:
    """`${NAME:-text}` has a default, and `$${` is a plain `${`. None if nothing is left.

    A value is never searched for further variables. Raises `ConfigError`.
    """
    marks = list(_MARK.finditer(template))
    if not marks:
        return template
    if len(marks) > _MAX_IN_A_VALUE:
        raise ConfigError(f"one value holds over {_MAX_IN_A_VALUE} variables. Use fewer.")
    text = ""
    at = 0
    for mark in marks:
        text = text + template[at : mark.start()]
        at = mark.end()
        if mark[0] == "$${":
            text += "${"
        else:
            text += _fitted(_value(mark, environment), text, _MARK.sub("", template[at:]))
    return text + template[at:] or None


def _value(mark: re.Match[str], environment: Mapping[str, str]) -> str:
    name = mark[1]
    default = mark[2]
    if name is None:
        raise ConfigError(
            "`${` starts no variable here. Write ${NAME}, with letters, digits and _, "
            "or $${ for the characters themselves."
        )
    value = environment.get(name) or default
    if value is None:
        state = "is empty" if name in environment else "is not set"
        raise ConfigError(
            f"the environment variable {name} {state}. "
            f"Set it, or give it a default with ${{{name}:-text}}."
        )
    if re.search("[\ud800-\udfff]", value):
        raise ConfigError(f"the environment variable {name} is not UTF-8 text. Set it again.")
    return value


def _fitted(value: str, before: str, after: str) -> str:
    """In an address's login or query, a value is literal, and so is encoded as far as needed."""
    if not (scheme := _SCHEME.match(before)):
        return value
    before = before[scheme.end() :]
    if "/" not in before and re.match(r"[^/]*@", after):
        is_whole_login = not before and after.startswith("@")
        parts = value.split(":", 1) if is_whole_login else [value]
        return ":".join(quote(part, safe="") for part in parts)
    in_parameter = "=" in before.partition("?")[2].rpartition("&")[2]
    return quote(value, safe=_PLAIN_IN_A_QUERY) if in_parameter else value
