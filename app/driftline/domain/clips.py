"""A few seconds of a camera's video around its events."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

ClipCodec: TypeAlias = Literal["h264", "hevc"]


@dataclass(frozen=True, slots=True)
class Clip:
    id: str
    camera: str
    started_at: float
    ended_at: float
    """The times of its first and last pictures, in seconds since the epoch."""
    codec: ClipCodec = "h264"
    """Many browsers cannot play `hevc`, which is H.265."""
