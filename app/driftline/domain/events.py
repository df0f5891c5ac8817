"""Something that happened at a camera, which people may want to count or be told of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from driftline.domain.boxes import Box


class EventKind(StrEnum):
    OBJECT = "object"
    """A confirmed track."""
    ZONE = "zone"
    DWELL = "dwell"
    LINE = "line"
    REGION = "region"
    """A fixed region changed its state."""
    HEALTH = "health"
    DRIFT = "drift"


@dataclass(frozen=True, slots=True)
class Event:
    id: str
    """Made once, where the event is raised. Every delivery of it carries the same."""
    camera: str
    kind: EventKind
    at: float
    """Seconds since the epoch."""
    text: str
    """A sentence for people, such as "A truck entered the yard"."""
    label: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    place: str | None = None
    """The name of its zone, line or region."""
    direction: str | None = None
    score: float | None = None
    box: Box | None = None
    """In the snapshot, as parts of its width and height."""
    late: bool = False
    """It came after the camera's SLO, as when only the teacher found the object."""
