"""Keeps Apprise's log lines, which quote secrets and replies, from every log."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

# Its HTTP library logs each request's path, which for most services holds the token.
_LOGGERS = ("apprise", "urllib3.connection", "urllib3.connectionpool")


@dataclass(slots=True, repr=False)
class Overheard:
    """Apprise answers only yes or no, so this is the one account of why. Never show any of it."""

    lines: list[str] = field(default_factory=list)
    error: BaseException | None = None
    """The last one that Apprise caught, and logged while handling it."""


_OVERHEARD: ContextVar[Overheard] = ContextVar("overheard")


@contextmanager
def overhear() -> Iterator[Overheard]:
    """Around every call to Apprise. It takes only this thread's lines."""
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_divert)
    # The errors of its mail client are logged at no higher level.
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    overheard = Overheard()
    token = _OVERHEARD.set(overheard)
    try:
        yield overheard
    finally:
        _OVERHEARD.reset(token)


def _divert(record: logging.LogRecord) -> bool:
    overheard = _OVERHEARD.get(None)
    if record.name != "apprise":
        return overheard is None
    if overheard is not None:
        overheard.error = sys.exception() or overheard.error
        if record.levelno >= logging.INFO:
            overheard.lines.append(record.getMessage())
    return False
