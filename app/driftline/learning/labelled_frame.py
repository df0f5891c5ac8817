"""One frame that the teacher has labelled, in the form that each stage learns from."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from driftline.adaptation.crop_pool import CropExample
from driftline.adaptation.examples import FrameExample, Moment
from driftline.adaptation.labels import Labels
from driftline.analytics.templates import is_scenery
from driftline.camera.stage_results import DetectedFrame
from driftline.domain.boxes import SAME_BOX_IOU, iou
from driftline.domain.pipeline import DetectStage
from driftline.execution.dispatcher import Steps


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


def teachers_example(
    detected: DetectedFrame, spread: Labels, taught: Labels, stage: DetectStage
) -> Steps[FrameExample]:
    """`spread` begins with the objects of `taught`.

    Scenery counts neither for nor against: a student is to find what moves. Nor does the teacher's
    name for something that is reported as an object of people's own.
    """
    yield from ()
    boxes = spread.found.boxes
    theirs = detected.found.boxes[np.isin(detected.found.labels, list(stage.untaught))]
    counts = iou(boxes, theirs).max(axis=1, initial=0) < SAME_BOX_IOU
    if detected.frame.name is None:
        counts &= ~is_scenery(detected.picture, detected.background, boxes)
    spread = replace(spread, sure=spread.sure & counts)
    example = FrameExample.of(detected.picture, detected.background, spread)
    example.time_s = detected.frame.time_s
    example.moment = Moment(time.time(), detected.frame.index, detected.frame.time_s)
    example.as_taught = replace(taught, sure=taught.sure & counts[: len(taught.found)])
    return example
