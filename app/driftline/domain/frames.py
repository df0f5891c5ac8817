"""A decoded frame, as a camera hands it to the engine."""

from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from driftline.domain.arrays import Image

PictureFault: TypeAlias = Literal["black", "covered", "frozen"]

REPEAT_S = 0.15
"""Frames closer than this are nearly one picture, so a model's errors on them repeat."""
NEW_VIEW_S = 0.35
"""After this long, in which a walker takes most of a step, a moving object shows something new."""


class Picture(Protocol):
    """An upright picture that is converted to RGB only when asked. Safe to share by threads."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def pixel_aspect(self) -> float:
        """How many times as wide as high a pixel is shown: 2 for 960×1080 flagged as 16:9."""

    def rgb(self, size: tuple[int, int] | None = None) -> Image:
        """The pixels, scaled to `size` (width, height) if given. Callers must not change them."""


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    index: int
    """Counts decoded frames from 0, and runs on through reconnections."""
    time_s: float
    """Seconds since the camera started. Never steps back."""
    arrived_ns: int
    """On the monotonic clock: when its packet came, or when a paced file's frame was due."""
    picture: Picture
    due: bool = True
    """False for a frame above the rate that the user asked for. A server may leave such a frame
    undecoded, and its `picture` is then an earlier frame's."""
    damaged: bool = False
    """Decoded from a stream with losses since its last clean keyframe."""
    decode_ns: int = 0
    """The CPU time that reading and decoding it took."""
    name: str | None = None
    """The file's name, for a frame from a folder of images."""
    fault: PictureFault | None = None
    """Why the picture shows nothing of the scene. Such a frame is also `damaged`."""
    scene: int | None = None
    """Frames of one camera with the same number show the same, noise apart."""
    is_shed: bool = False
    """It would have been due, but an overloaded machine left it undecoded. It counts as dropped."""
