"""A few seconds of a camera's video around its events."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

BEFORE_S = 5.0
AFTER_S = 5.0
LONGEST_CLIP_S = 30.0
"""Events that keep coming go on in another clip."""

ClipCodec: TypeAlias = Literal["h264", "hevc"]
ClipOutcome: TypeAlias = Literal[
    "written", "never_quiet", "too_slow", "no_video", "no_room", "storage_failed", "stopped"
]
"""All but the first are reasons for which a clip was dropped."""


@dataclass(frozen=True, slots=True)
class Clip:
    id: str
    camera: str
    started_at: float
    ended_at: float
    """The times of its first and last pictures, in seconds since the epoch."""
    codec: ClipCodec = "h264"
    """Many browsers cannot play `hevc`, which is H.265."""
