"""Runs checks, and prints each one's verdict with its evidence."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from driftline.inference.backends.interface import summarise

log = logging.getLogger(__name__)

_HUNG_S = 360  # Far longer than any check takes, so that only a hang fails one by time.


class CheckError(Exception):
    """Says what was seen instead."""


def require(holds: object, evidence: str) -> str:
    if not holds:
        raise CheckError(evidence)
    return evidence


class Verdicts:
    def __init__(self) -> None:
        self.passed: list[str] = []
        self.failed: list[str] = []

    async def check(self, name: str, evidence: Callable[[], Awaitable[str]]) -> None:
        """A failure does not stop the later checks, since a GPU may be lent only for minutes."""
        try:
            seen = await asyncio.wait_for(evidence(), _HUNG_S)
        except Exception as error:
            if not isinstance(error, CheckError):
                log.exception("The check of %s ended in an error", name)
            self.failed.append(name)
            say(f"FAIL    {name}: {summarise(error)}")
        else:
            self.passed.append(name)
            say(f"pass    {name}: {seen}")


def say(line: str = "") -> None:
    print(line, flush=True)
