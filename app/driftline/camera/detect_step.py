"""What a camera's detect stage knows so far of the frame in hand."""

from dataclasses import dataclass

from driftline.adaptation.labels import Labels
from driftline.camera.guidance import Guidance
from driftline.camera.kept_views import View
from driftline.camera.teacher_rung import Grant
from driftline.domain.frames import Frame


@dataclass(slots=True, eq=False)
class DetectStep:
    frame: Frame
    guidance: Guidance
    grant: Grant | None
    trusted: frozenset[int]
    is_behind: bool
    waited_s: float
    taught: Labels | None = None
    departed: View | None = None
