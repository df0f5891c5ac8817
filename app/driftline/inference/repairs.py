"""Passes on what had to be downloaded or made again while a model loaded."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger(__name__)

_collected: ContextVar[list[str]] = ContextVar("repairs")


def note_repair(text: str) -> None:
    """It is logged, unless a caller collects it to tell the user in its own way."""
    if (repairs := _collected.get(None)) is None:
        log.warning("%s", text)
    else:
        repairs.append(text)


@contextmanager
def collecting_repairs(repairs: list[str]) -> Iterator[None]:
    """What this thread notes meanwhile is added to `repairs`."""
    token = _collected.set(repairs)
    try:
        yield
    finally:
        _collected.reset(token)
