"""The conditions that a camera has seen, such as day and night (after RECL, NSDI 2023)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftline.adaptation.lighting import describe, lighting_distances
from driftline.domain.arrays import Floats

NEAR = 9.0
"""Lighting within this many grey levels of a known one is that one."""

_FAR = 22.0
"""Grey levels that a slow change may go from where its condition began. A student copes so far."""
_YOUNG_S = 120.0
"""A new condition is still being trained for this long, so it can follow further change."""
_MOST_CONDITIONS = 16
_MOST_GRADUAL = 12
"""A slow dusk makes several. The rest are kept for abrupt changes, such as infrared."""
_MOST_LIGHTINGS = 24
"""For each condition. Every frame is compared with them all."""


@dataclass(slots=True, eq=False)
class KnownCondition:
    number: int
    lightings: Floats
    """The lightings that its models are known to handle, the one that it began with first."""
    image_key: str | None = None

    @property
    def name(self) -> str:
        return describe(self.lightings.mean(axis=0))

    def distance(self, lighting: Floats) -> float:
        return float(lighting_distances(lighting, self.lightings).min())


class ConditionBank:
    def __init__(self) -> None:
        self.conditions: dict[int, KnownCondition] = {}
        self.active = 1
        self._added_s = -np.inf

    def is_familiar(self, lighting: Floats) -> bool:
        """Whether the active condition has been lit like this before."""
        active = self.conditions.get(self.active)
        return active is not None and active.distance(lighting) <= NEAR

    def nearest(self, lighting: Floats) -> int:
        distances = {c.number: c.distance(lighting) for c in list(self.conditions.values())}
        return min(distances, key=distances.__getitem__, default=self.active)

    def recognise(self, lighting: Floats) -> int | None:
        """Another condition that this lighting belongs to. A near tie stays with the active one."""
        distances = {number: c.distance(lighting) for number, c in self.conditions.items()}
        best = min(distances, key=distances.__getitem__, default=self.active)
        if best == self.active or distances[best] > NEAR:
            return None
        here = distances.get(self.active, np.inf)
        return best if here > NEAR or here > 2 * distances[best] + 2 else None

    def is_young(self, time_s: float) -> bool:
        """Whether the active condition has only just begun."""
        return bool(time_s - self._added_s <= _YOUNG_S)

    def deserves_its_own(self, lighting: Floats, time_s: float, *, abrupt: bool) -> bool:
        """Whether to start a condition for this lighting, or to stretch the active one over it.

        Dusk is one long change, so a condition that has only just begun follows it.
        """
        most = _MOST_CONDITIONS if abrupt else _MOST_GRADUAL
        if len(self.conditions) >= most or self.active not in self.conditions:
            return False
        active = self.conditions[self.active]
        if abrupt:
            return active.distance(lighting) > NEAR
        from_start = float(lighting_distances(lighting, active.lightings[:1])[0])
        return (
            not self.is_young(time_s) and from_start > _FAR and active.distance(lighting) > NEAR / 2
        )

    def add_condition(self, lighting: Floats, time_s: float) -> int:
        self.active = max(self.conditions, default=0) + 1
        self._added_s = time_s
        self.absorb(lighting)
        return self.active

    def absorb(self, lighting: Floats) -> None:
        """Count this lighting as part of the active condition."""
        active = self.conditions.get(self.active)
        if active is None:
            self.conditions[self.active] = KnownCondition(self.active, lighting[None])
        elif active.distance(lighting) > NEAR / 3:
            lightings = np.concatenate([active.lightings, lighting[None]])
            if len(lightings) > _MOST_LIGHTINGS:
                gaps = [np.sort(lighting_distances(each, lightings))[1] for each in lightings[1:]]
                lightings = np.delete(lightings, 1 + np.argmin(gaps), axis=0)
            active.lightings = lightings

    def to_json(self) -> dict[str, Any]:
        conditions = [
            {
                "number": c.number,
                "looks": c.lightings.round().astype(int).tolist(),
                "image": c.image_key,
            }
            for c in self.conditions.values()
        ]
        return {"active": self.active, "conditions": conditions}

    def restore(self, stored: dict[str, Any]) -> None:
        self.active = stored.get("active", 1)
        for each in stored.get("conditions", []):
            lightings = np.array(each["looks"], np.float32)
            self.conditions[each["number"]] = KnownCondition(
                each["number"], lightings, each["image"]
            )
