"""What became of one frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from driftline.domain.boxes import Box


class Status(StrEnum):
    ON_TIME = "on_time"
    LATE = "late"
    DROPPED = "dropped"
    WARMING = "warming"
    SKIPPED = "skipped"


class Standing(StrEnum):
    """How far an object deserves an alert. A track's only ever moves down this list."""

    SCENERY = "scenery"
    """It has never been seen to move."""
    UNCONFIRMED = "unconfirmed"
    CONFIRMED = "confirmed"
    """A second look of the teacher's agreed, or a student that has earned trust reports it."""


@dataclass(frozen=True, slots=True)
class Attribute:
    label: str
    score: float


@dataclass(frozen=True, slots=True)
class FoundObject:
    box: Box
    label: str
    score: float
    track: int | None
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    region: str | None = None
    standing: Standing = Standing.CONFIRMED
    appearance: bytes = field(default=b"", compare=False)
    """Its colours, to know it again by. Empty in frames where they were not taken."""

    def to_json(self) -> dict[str, Any]:
        return {
            "box": [round(side, 1) for side in self.box],
            "label": self.label,
            "score": round(self.score, 3),
            "track": self.track,
            "attributes": {
                name: {"label": value.label, "score": round(value.score, 3)}
                for name, value in self.attributes.items()
            },
            **({} if self.region is None else {"region": self.region}),
        }


@dataclass(frozen=True, slots=True)
class FrameResult:
    camera: str
    frame: int
    time_s: float
    status: Status
    latency_ms: float | None
    """None for a frame that was not analysed."""
    width: int
    height: int
    served_by: Mapping[str, str] = field(default_factory=dict)
    objects: tuple[FoundObject, ...] = ()
    image: str | None = None
    """The file's name, for a frame from a folder of images."""

    def to_json(self) -> dict[str, Any]:
        return {
            "camera": self.camera,
            "frame": self.frame,
            "time": round(self.time_s, 3),
            "status": self.status.value,
            "latency_ms": None if self.latency_ms is None else round(self.latency_ms, 1),
            "served_by": dict(self.served_by),
            "width": self.width,
            "height": self.height,
            "objects": [found.to_json() for found in self.objects],
            **({} if self.image is None else {"image": self.image}),
        }
