"""A camera's newest frame, held still for a person to teach from."""

from dataclasses import dataclass

from driftline.domain.results import FrameResult


@dataclass(frozen=True, slots=True)
class Still:
    jpeg: bytes
    """In the camera's own pixels, shrunk to `size` if the frame is large."""
    size: tuple[int, int]
    result: FrameResult
    background: bytes | None
    """A JPEG of the camera's background, if it has a detector."""
    condition: int
