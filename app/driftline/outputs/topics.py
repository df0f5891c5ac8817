"""What is published about a camera, and under which topics."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from urllib.parse import quote

ONLINE = "online"
OFFLINE = "offline"
CONFIRMED = "confirmed"
"""The level under which counts are repeated for confirmed objects alone."""
ARMED = "armed"
ARM_COMMAND = (ARMED, "set")
ON = "ON"
OFF = "OFF"


class Quantity(Enum):
    AVAILABLE = auto()
    """Whether the camera's live readings can be believed."""
    STATE = auto()
    PROBLEM = auto()
    SNAPSHOT = auto()
    EVENT = auto()
    PRESENT = auto()
    """How many objects are there now."""
    CONFIRMED = auto()
    """How many of those are confirmed. It is only for the destinations that wait for that."""
    REGIONS = auto()
    """How many regions are in one state."""
    REGION = auto()
    BAY = auto()
    """A region that is `free` or `occupied`."""
    TODAY = auto()


@dataclass(frozen=True, slots=True)
class Reading:
    quantity: Quantity
    path: tuple[str, ...]
    """Its topic's levels below the camera's, before escaping."""
    title: str


@dataclass(frozen=True, slots=True)
class CameraReport:
    """One camera, now."""

    values: Mapping[Reading, str | None]
    """None leaves the topic as it is."""
    complete: bool
    """False while its pipeline is not known, when a missing reading may not be gone for good."""


AVAILABLE = Reading(Quantity.AVAILABLE, ("available",), "Available")
STATE = Reading(Quantity.STATE, ("state",), "State")
PROBLEM = Reading(Quantity.PROBLEM, ("problem",), "Problem")
SNAPSHOT = Reading(Quantity.SNAPSHOT, ("snapshot",), "Last snapshot")
EVENT = Reading(Quantity.EVENT, ("event",), "Event")


def confirmed_part(present: Reading) -> Reading:
    return Reading(Quantity.CONFIRMED, (CONFIRMED, *present.path), present.title)


def topic(prefix: str, *levels: str) -> str:
    """Names are percent-encoded, so none adds a level or a wildcard, and no two become one."""
    return "/".join([prefix, *(quote(level, safe="") for level in levels)])


def digest(*names: str) -> str:
    """For ids that may hold only letters and digits, and must never change."""
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:14]
