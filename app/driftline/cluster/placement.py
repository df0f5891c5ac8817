"""Which node gets a camera, and which does whose teacher work. Reads no clock, calls nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

_GAIN_TO_BEGIN = 0.25
_GAIN_TO_GO_ON = 0.1
"""In cores. The gap keeps a teacher from being loaded and dropped with every ripple."""


@dataclass(frozen=True, slots=True)
class NodeLoad:
    node: str
    cores: int
    gpus: int
    headroom: float
    cameras: int

    @property
    def spare_cores(self) -> float:
        return self.headroom * self.cores


def freest_first(loads: Iterable[NodeLoad]) -> list[NodeLoad]:
    return sorted(loads, key=lambda load: (-load.spare_cores, load.cameras, load.node))


def choose_tutors(
    loads: Iterable[NodeLoad], learning_share: float, present: Mapping[str, str]
) -> dict[str, str]:
    """For each node whose teacher work is better done elsewhere, the node to do it.

    A GPU takes any number of clients. A teacher on a CPU is one process, which can use one core at
    most, so it takes one client, and only where it would get clearly more of a core.
    """

    def for_teacher(load: NodeLoad) -> float:
        return min(max(load.spare_cores + learning_share * load.cores, 0.0), 1.0)

    loads = freest_first(loads)
    gpus = [load for load in loads if load.gpus]
    tutors: dict[str, str] = {}
    for client in (load for load in reversed(loads) if load.cameras and not load.gpus):
        was = present.get(client.node)
        taken = list(tutors.values())
        if client.node in taken:
            continue
        able = sorted(gpus, key=lambda load: taken.count(load.node) / load.gpus) or [
            load
            for load in loads
            if load.node not in taken
            and load.node not in tutors
            and for_teacher(load) - for_teacher(client)
            >= (_GAIN_TO_GO_ON if load.node == was else _GAIN_TO_BEGIN)
        ]
        if able:
            tutors[client.node] = next((load for load in able if load.node == was), able[0]).node
    return tutors
