"""A limit on guessing. It is handed the time, and reads no clock."""

import math
from collections.abc import Hashable

_MOST_ADDRESSES = 10_000


class Attempts:
    """Each address may make `limit` different wrong guesses in any `window_s` seconds."""

    def __init__(self, limit: int, window_s: float) -> None:
        self._limit = limit
        self._window_s = window_s
        self._failures: dict[str, dict[Hashable, float]] = {}

    def wait_s(self, address: str, now: float) -> int:
        """How long this address must wait before its next guess. 0 if it may guess now."""
        recent = self._recent(address, now)
        if len(recent) < self._limit:
            return 0
        return math.ceil(min(recent.values()) + self._window_s - now)

    def count(self, address: str, guess: Hashable, now: float) -> None:
        recent = self._recent(address, now)
        self._failures.pop(address, None)
        self._failures[address] = {guess: now} | recent
        if len(self._failures) > _MOST_ADDRESSES:
            del self._failures[next(iter(self._failures))]

    def forgive(self, address: str, guess: Hashable) -> None:
        self._failures.get(address, {}).pop(guess, None)

    def _recent(self, address: str, now: float) -> dict[Hashable, float]:
        failures = self._failures.get(address, {})
        return {guess: at for guess, at in failures.items() if at > now - self._window_s}
