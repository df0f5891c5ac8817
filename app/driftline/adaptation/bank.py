"""The conditions that a camera has seen, such as day and night (after RECL, NSDI 2023)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftline.adaptation.lighting import describe, look_distances
from driftline.domain.arrays import Floats

NEAR = 9.0
"""A look within this many grey levels of a known one is that one."""

_FAR = 22.0
_YOUNG_S = 120.0
_MOST_CONDITIONS = 16
_MOST_GRADUAL = 12
"""A slow dusk makes several. The rest are kept for abrupt changes, such as infrared."""
_MOST_LOOKS = 24


@dataclass(slots=True, eq=False)
class Remembered:
    number: int
    looks: Floats
    """Those that its models are known to handle, the one that it began with first."""
    image_key: str | None = None

    @property
    def name(self) -> str:
        return describe(self.looks.mean(axis=0))

    def distance(self, look: Floats) -> float:
        return float(look_distances(look, self.looks).min())


class Bank:
    def __init__(self) -> None:
        self.conditions: dict[int, Remembered] = {}
        self.active = 1
        self._minted_s = -np.inf

    def is_familiar(self, look: Floats) -> bool:
        """Whether the active condition has looked like this before."""
        active = self.conditions.get(self.active)
        return active is not None and active.distance(look) <= NEAR

    def nearest(self, look: Floats) -> int:
        distances = {c.number: c.distance(look) for c in list(self.conditions.values())}
        return min(distances, key=distances.__getitem__, default=self.active)

    def recognise(self, look: Floats) -> int | None:
        """Another condition that this look belongs to. A near tie stays with the active one."""
        distances = {number: c.distance(look) for number, c in self.conditions.items()}
        best = min(distances, key=distances.__getitem__, default=self.active)
        if best == self.active or distances[best] > NEAR:
            return None
        here = distances.get(self.active, np.inf)
        return best if here > NEAR or here > 2 * distances[best] + 2 else None

    def is_young(self, time_s: float) -> bool:
        """Whether the active condition has only just begun."""
        return bool(time_s - self._minted_s <= _YOUNG_S)

    def deserves_its_own(self, look: Floats, time_s: float, *, abrupt: bool) -> bool:
        """Whether to start a condition for this look, or to stretch the active one over it.

        Dusk is one long change, so a condition that has only just begun follows it.
        """
        most = _MOST_CONDITIONS if abrupt else _MOST_GRADUAL
        if len(self.conditions) >= most or self.active not in self.conditions:
            return False
        active = self.conditions[self.active]
        if abrupt:
            return active.distance(look) > NEAR
        from_start = float(look_distances(look, active.looks[:1])[0])
        return not self.is_young(time_s) and from_start > _FAR and active.distance(look) > NEAR / 2

    def mint(self, look: Floats, time_s: float) -> int:
        self.active = max(self.conditions, default=0) + 1
        self._minted_s = time_s
        self.absorb(look)
        return self.active

    def absorb(self, look: Floats) -> None:
        """Count this look as part of the active condition."""
        active = self.conditions.get(self.active)
        if active is None:
            self.conditions[self.active] = Remembered(self.active, look[None])
        elif active.distance(look) > NEAR / 3:
            looks = np.concatenate([active.looks, look[None]])
            if len(looks) > _MOST_LOOKS:
                gaps = [np.sort(look_distances(each, looks))[1] for each in looks[1:]]
                looks = np.delete(looks, 1 + np.argmin(gaps), axis=0)
            active.looks = looks

    def to_json(self) -> dict[str, Any]:
        conditions = [
            {
                "number": c.number,
                "looks": c.looks.round().astype(int).tolist(),
                "image": c.image_key,
            }
            for c in self.conditions.values()
        ]
        return {"active": self.active, "conditions": conditions}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Bank:
        bank = cls()
        bank.active = stored.get("active", 1)
        for each in stored.get("conditions", []):
            looks = np.array(each["looks"], np.float32)
            bank.conditions[each["number"]] = Remembered(each["number"], looks, each["image"])
        return bank
