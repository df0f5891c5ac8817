"""Which node gets a camera, and which does whose teacher work. Reads no clock, calls nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

_GAIN_TO_BEGIN = 0.25
_GAIN_TO_GO_ON = 0.1
"""In cores. The gap keeps a teacher from being loaded and dropped with every ripple."""


@dataclass(frozen=True, slots=True)
class Room:
    node: str
    cores: int
    gpus: int
    headroom: float
    cameras: int

    @property
    def spare_cores(self) -> float:
        return self.headroom * self.cores


def roomiest_first(rooms: Iterable[Room]) -> list[Room]:
    return sorted(rooms, key=lambda room: (-room.spare_cores, room.cameras, room.node))


def choose_tutors(
    rooms: Iterable[Room], learning_share: float, present: Mapping[str, str]
) -> dict[str, str]:
    """For each node whose teacher work is better done elsewhere, the node to do it.

    A GPU takes any number of guests. A teacher on a CPU is one process, which can use one core at
    most, so it takes one guest, and only where it would get clearly more of a core.
    """

    def for_teacher(room: Room) -> float:
        return min(max(room.spare_cores + learning_share * room.cores, 0.0), 1.0)

    rooms = roomiest_first(rooms)
    gpus = [room for room in rooms if room.gpus]
    tutors: dict[str, str] = {}
    for guest in (room for room in reversed(rooms) if room.cameras and not room.gpus):
        was = present.get(guest.node)
        taken = list(tutors.values())
        if guest.node in taken:
            continue
        able = sorted(gpus, key=lambda room: taken.count(room.node) / room.gpus) or [
            room
            for room in rooms
            if room.node not in taken
            and room.node not in tutors
            and for_teacher(room) - for_teacher(guest)
            >= (_GAIN_TO_GO_ON if room.node == was else _GAIN_TO_BEGIN)
        ]
        if able:
            tutors[guest.node] = next((room for room in able if room.node == was), able[0]).node
    return tutors
