"""Keeps two people from being asked the same thing."""

from collections.abc import Iterable
from dataclasses import dataclass

LASTS_S = 15.0
"""An open page renews its reservation every few seconds."""


@dataclass(frozen=True, slots=True)
class Person:
    name: str
    is_page: bool
    """A page is never given what another page has. A program is given that last."""


@dataclass(frozen=True, slots=True)
class _Reservation:
    samples: frozenset[int]
    until_s: float


class Reservations:
    """The samples that each person has in hand. They are lost at a restart, and soon made again."""

    def __init__(self) -> None:
        self._by_person: dict[Person, _Reservation] = {}

    def reserve(self, person: Person, samples: Iterable[int], now_s: float) -> None:
        """In place of what that person had."""
        self._by_person = {k: r for k, r in self._by_person.items() if r.until_s > now_s}
        self._by_person[person] = _Reservation(frozenset(samples), now_s + LASTS_S)

    def of(self, person: Person) -> frozenset[int]:
        return self._by_person[person].samples if person in self._by_person else frozenset()

    def of_others(self, person: Person, now_s: float) -> dict[Person, frozenset[int]]:
        """By person, with those who are waiting for work."""
        return {
            other: reservation.samples
            for other, reservation in self._by_person.items()
            if other != person and reservation.until_s > now_s
        }
