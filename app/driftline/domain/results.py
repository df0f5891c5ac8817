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
