"""The memory that all requests may hold together."""

from __future__ import annotations

from dataclasses import dataclass

from driftline.domain.serving import OverloadError


@dataclass(slots=True)
class Budget:
    free_bytes: int
    refusals: int = 0


class Reservation:
    """One request's part of a budget. Use it with `with`."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._held_bytes = 0

    def __enter__(self) -> Reservation:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def take(self, size_bytes: int) -> None:
        if size_bytes > max(self._budget.free_bytes, 0):
            self._budget.refusals += 1
            raise OverloadError("The server is overloaded with requests' data. Try later.")
        self.overdraw(size_bytes)

    def overdraw(self, size_bytes: int) -> None:
        """For an answer: its work is done, so it is the next requests that are refused."""
        self._held_bytes += size_bytes
        self._budget.free_bytes -= size_bytes

    def release(self) -> None:
        self.overdraw(-self._held_bytes)
