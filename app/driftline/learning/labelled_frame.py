"""One frame that the teacher has labelled, in the form that each stage learns from."""

from dataclasses import dataclass, field

from driftline.adaptation.crop_pool import CropExample
from driftline.adaptation.examples import FrameExample
from driftline.adaptation.labels import Labels
from driftline.camera.stage_results import DetectedFrame


@dataclass(slots=True, eq=False)
class LabelledFrame:
    detected: DetectedFrame
    labels: Labels
    """In the student's pixels, each with the track that it was served on."""
    frame: FrameExample | None = None
    crops: dict[str, list[CropExample]] = field(default_factory=dict)
    """By stage."""
    spread: dict[str, list[CropExample]] = field(default_factory=dict)
    """Crops of tracks that have ended since the last one, with the teacher's class for each."""

    @property
    def time_s(self) -> float:
        return self.detected.frame.time_s
