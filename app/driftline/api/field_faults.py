"""Says what is wrong with a field of a request, in the words of the form that it came from.

The field's own key follows in brackets and backticks, which the dashboard leaves out.
"""

from collections.abc import Mapping
from typing import Any

_NAMES = {
    "fps": "frame rate",
    "slo_ms": "deadline",
    "min_score": "lowest score",
    "min_size": "smallest size",
    "max_size": "largest size",
    "url": "address",
    "username": "user name",
    "clip_source": "main stream",
    "ca_certificate": "certificate",
    "dwell_s": "dwell time",
    "looks_for": "list of objects",
    "ignore": "ignore mask",
    "privacy": "privacy mask",
}
"""Any other is called by its key, without underscores or a unit."""
_DEMANDS = {
    "missing": "is missing",
    "extra_forbidden": "is not a known setting",
    "greater_than": "must be more than {gt:,}",
    "greater_than_equal": "must be {ge:,} or more",
    "less_than": "must be less than {lt:,}",
    "less_than_equal": "must be {le:,} or less",
    "string_too_short": "needs at least {min_length:,} characters",
    "string_too_long": "is too long. Use at most {max_length:,} characters",
    "string_pattern_mismatch": "has a character or a form that is not allowed",
    "too_short": "has too few entries. Give at least {min_length:,}",
    "too_long": "has too many entries. Give at most {max_length:,}",
    "literal_error": "must be {expected}",
    "enum": "must be {expected}",
    "json_invalid": "is not valid JSON",
}
_TYPES = {
    "a number": ("float", "finite"),
    "a whole number": ("int",),
    "text": ("string",),
    "true or false": ("bool",),
    "a list": ("list", "tuple", "set"),
    "a JSON object": ("dict", "model"),
}
"""By the first word of pydantic's name for the error."""


def describe(fault: Mapping[str, Any]) -> str:
    """One of a `RequestValidationError`'s. It never repeats the input, which may be a password."""
    steps = () if fault["type"] == "json_invalid" else fault["loc"][1:]
    key = f" (`{'.'.join(map(str, steps))}`)" if steps else ""
    subject = f"The {_name(steps)}{key}"
    if demand := _demand(fault["type"], fault.get("ctx", {})):
        return f"{subject} {demand}."
    cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if cause.startswith("Input should"):
        return f"{subject} must{cause.removeprefix('Input should')}."
    return f"{cause}{key}." if cause[:1].isupper() else f"{subject} cannot be used: {cause}."


def _name(steps: tuple[str | int, ...]) -> str:
    key = next((step for step in reversed(steps) if isinstance(step, str)), "request")
    name = _NAMES.get(key) or key.removesuffix("_s").removesuffix("_ms").replace("_", " ")
    is_entry = bool(steps) and isinstance(steps[-1], int)
    return f"entry {int(steps[-1]) + 1} of the {name}" if is_entry else name


def _demand(kind: str, limits: Mapping[str, Any]) -> str | None:
    if kind == "string_too_short" and limits["min_length"] == 1:
        return "must not be empty"
    if kind in _DEMANDS:
        whole = {k: int(v) for k, v in limits.items() if isinstance(v, float) and v.is_integer()}
        return _DEMANDS[kind].format_map({**limits, **whole})
    sort = kind.partition("_")[0]
    return next((f"must be {name}" for name, sorts in _TYPES.items() if sort in sorts), None)
