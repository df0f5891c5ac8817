"""The generated pictures that the cameras show."""

from dataclasses import dataclass

import numpy as np

from driftline.adaptation.examples import FrameExample
from driftline.adaptation.labels import Labels
from driftline.domain.arrays import Floats, Image
from driftline.domain.detections import Detections
from driftline.inference.patterns import dead_leaves
from driftline.inference.student import input_size
from driftline.media.pictures import ArrayPicture
from driftline.media.sample.scene import SampleScene
from driftline.media.sample.traffic import HEIGHT, WIDTH, Script

STUDENT_SIZE = input_size(WIDTH, HEIGHT)
CROPPED = np.array([[40 + 150 * n, 150, 140 + 150 * n, 220] for n in range(4)], np.float32)
"""The boxes that the trunk is given in every frame, so that its load is not up to the weights."""

_ROAD_VIEWS = 12
_APART_S = 3.0


@dataclass(frozen=True, slots=True, eq=False)
class View:
    picture: ArrayPicture
    background: Image
    """In the student's size."""


def unlike_views(count: int) -> list[View]:
    """So unlike each other that even a random model gives each its own answer."""
    backgrounds = dead_leaves(count, *STUDENT_SIZE[::-1], seed=1)
    pictures = map(ArrayPicture, dead_leaves(count, HEIGHT, WIDTH))
    return [View(*pair) for pair in zip(pictures, backgrounds, strict=True)]


def labelled_road() -> tuple[list[View], list[FrameExample]]:
    """The sample camera's road, and the same frames with their true boxes."""
    scene = SampleScene(0, "day")
    empty = SampleScene(0, "day", traffic=Script()).render(0).rgb
    background = ArrayPicture(empty).rgb(STUDENT_SIZE)
    views = []
    examples = []
    for index in range(_ROAD_VIEWS):
        rendering = scene.render(index * _APART_S)
        picture = ArrayPicture(rendering.rgb)
        labels = _sure_labels(rendering.truth.boxes)
        labels = labels.placed((STUDENT_SIZE[0] / WIDTH, STUDENT_SIZE[1] / HEIGHT))
        views.append(View(picture, background))
        examples.append(FrameExample.of(picture.rgb(STUDENT_SIZE), background, labels))
    return views, examples


def _sure_labels(boxes: Floats) -> Labels:
    count = len(boxes)
    found = Detections.untracked(boxes, np.ones(count, np.float32), np.zeros(count, np.int64))
    return Labels(
        found, np.ones(count, bool), np.ones(count, bool), np.ones((count, 1), np.float32)
    )
