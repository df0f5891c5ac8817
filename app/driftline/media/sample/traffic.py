"""Which vehicles are where, at any time."""

import functools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

WIDTH = 640
HEIGHT = 360

Kind: TypeAlias = Literal["car", "truck", "bus"]
Colour: TypeAlias = tuple[int, int, int]

KINDS: tuple[Kind, ...] = ("car", "truck", "bus")
LENGTHS: dict[Kind, int] = {"car": 104, "truck": 156, "bus": 184}
"""In pixels, at a scale of 1."""

PAINTS: tuple[Colour, ...] = (
    (200, 36, 40),
    (32, 84, 176),
    (232, 234, 236),
    (238, 186, 30),
    (36, 128, 84),
    (170, 176, 184),
    (226, 108, 30),
    (30, 142, 170),
    (124, 30, 52),
)
_PITCH = 262
_GAP = 36
_MARGIN = 220
"""Longer than any vehicle, so that one this far outside the picture is out of sight."""


@dataclass(frozen=True, slots=True)
class Lane:
    ground_y: int
    """Where the wheels touch the road."""
    direction: int
    """1 to the right, -1 to the left."""
    scale: float
    speed: float
    """Pixels a second."""


@dataclass(frozen=True, slots=True)
class Vehicle:
    track: int
    kind: Kind = "car"
    paint: Colour = PAINTS[0]
    style: int = 0
    lane: int = 1
    """0 is the far lane, 1 the near one."""


class Traffic(Protocol):
    def at(self, time_s: float, lanes: Sequence[Lane]) -> list[tuple[Vehicle, float]]:
        """The vehicles in or near the picture, each with the x of its centre."""


@dataclass(frozen=True, slots=True)
class Flow:
    """Endless traffic. Each lane is a moving row of slots, and the seed says what is in each."""

    seed: int
    occupancy: float = 0.86

    def at(self, time_s: float, lanes: Sequence[Lane]) -> list[tuple[Vehicle, float]]:
        placed = []
        for number, lane in enumerate(lanes):
            pitch = _PITCH * lane.scale
            # Slots count from beyond the far edge, so that the road is busy from the start.
            front = WIDTH + _MARGIN + time_s * lane.speed
            for slot in range(int(time_s * lane.speed / pitch), int((front + _MARGIN) / pitch) + 1):
                if occupant := _occupant(self, number, slot):
                    vehicle, shift = occupant
                    placed.append((vehicle, _x(front - slot * pitch + shift * lane.scale, lane)))
        return placed


@functools.lru_cache(maxsize=2048)
def _occupant(flow: Flow, lane: int, slot: int) -> tuple[Vehicle, float] | None:
    """A slot's vehicle, and how far it is from the slot's middle."""
    track = 2 * slot + lane
    draw = random.Random(flow.seed * 10**12 + track)
    if draw.random() >= flow.occupancy:
        return None
    kind = draw.choices(KINDS, (0.56, 0.24, 0.2))[0]
    play = (_PITCH - LENGTHS[kind] - _GAP) / 2
    vehicle = Vehicle(track, kind, draw.choice(PAINTS), draw.randrange(3), lane)
    return vehicle, draw.uniform(-play, play)


@dataclass(frozen=True, slots=True)
class Visit:
    """One vehicle that drives in, stands in mid-picture for `park_s`, and drives on."""

    vehicle: Vehicle
    enter_s: float = 0.0
    park_s: float = 0.0
    drive_s: float = 4.0
    """From out of sight to the middle, and again from there to out of sight."""


@dataclass(frozen=True, slots=True)
class Script:
    """Only the given visits. With none, the road is empty."""

    visits: Sequence[Visit] = ()

    def at(self, time_s: float, lanes: Sequence[Lane]) -> list[tuple[Vehicle, float]]:
        placed = []
        for visit in self.visits:
            lane = lanes[visit.vehicle.lane]
            since_s = time_s - visit.enter_s
            driven_s = since_s - min(max(since_s - visit.drive_s, 0), visit.park_s)
            if 0 <= driven_s <= 2 * visit.drive_s:
                reach = (WIDTH + LENGTHS[visit.vehicle.kind] * lane.scale) / 2
                along = WIDTH / 2 + reach * (driven_s / visit.drive_s - 1)
                placed.append((visit.vehicle, _x(along, lane)))
        return placed


def _x(along: float, lane: Lane) -> float:
    return along if lane.direction > 0 else WIDTH - along
