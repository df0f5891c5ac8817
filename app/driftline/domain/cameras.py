"""What the user says about a camera."""

from dataclasses import dataclass, field
from enum import StrEnum

from driftline.domain.boxes import Box
from driftline.domain.layout import Layout
from driftline.domain.lessons import Lesson

DEFAULT_FPS = 5.0
DEFAULT_SLO_MS = 500.0


class CameraState(StrEnum):
    CONNECTING = "connecting"
    WARMING = "warming"
    LIVE = "live"
    DEGRADED = "degraded"
    PAUSED = "paused"
    OFFLINE = "offline"


@dataclass(frozen=True, slots=True)
class Region:
    """A fixed part of the picture, such as a parking bay, in the upright frame's pixels."""

    name: str
    box: Box
    image: str | None = None
    """In a folder of images, the one file that this box applies to. None means every frame."""
    frame_size: tuple[int, int] | None = None
    """The frame size that it was drawn on, so that it can follow a change of size."""
    lesson: str | None = None
    """The one stage that gives it a state. None leaves it to the pipeline file's stages."""


@dataclass(frozen=True, slots=True)
class CameraSpec:
    name: str
    source: str
    """May hold a password: pass it through `mask_secrets` before it is shown or logged."""
    pipeline: str
    """A bundled pipeline's name, or the absolute path of a pipeline file."""
    fps: float = DEFAULT_FPS
    slo_ms: float = DEFAULT_SLO_MS
    paused: bool = False
    regions: tuple[Region, ...] = ()
    approve_first: bool = False
    """A candidate that wins waits for a person's approval before it serves."""
    slow_to_learn: bool = False
    """While drift has blinded it, analyse fewer frames to pay for its learning."""
    layout: Layout = field(default_factory=Layout)
    looks_for: tuple[str, ...] | None = None
    """Objects of its pipeline and classes of its teacher. None is what the pipeline lists."""
    lessons: tuple[Lesson, ...] = ()
    """Those of the site's that are switched on."""
    clips: bool = True
    clip_source: str | None = None
    """The camera's main stream, which is never analysed. It is as secret as `source`."""
