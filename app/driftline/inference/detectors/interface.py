"""What every general detector offers."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from driftline.domain.arrays import Floats, Image
from driftline.domain.detections import Proposals
from driftline.domain.score_scales import ScoreScale
from driftline.inference.backends.interface import Target
from driftline.inference.profiler import Trial

MIN_TOTAL_SCORE = 0.05


class Detector(Protocol):
    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the columns of every answer's scores."""

    @property
    def target(self) -> Target:
        """The backend, precision and device in use."""

    @property
    def trials(self) -> Sequence[Trial]:
        """The targets that were tried, with what each cost or why it was turned down."""

    @property
    def takes_any_size(self) -> bool:
        """Whether `detect` heeds its `side`."""

    @property
    def tunable(self) -> bool:
        """Whether `tune` may still find a faster path."""

    def detect(self, images: Sequence[Image], side: int | None = None) -> list[Proposals]:
        """Raw proposals for each image, in its own pixels. Safe on any thread.

        `side` is the length that an image's longer side is scaled to, up to twice the manifest's
        `size`. By default an image shrinks to `size` and is never enlarged, so a small crop is
        cheap. A model with a fixed input shape ignores it.
        """

    def tune(self, images: Sequence[Image]) -> bool:
        """Move to int8 if that is faster and detects the same in `images`. True if it moved.

        Give it three or four whole frames with objects in them, some seconds apart. It costs as
        much as about a dozen calls of `detect`, and its verdict is cached. If the frames hold too
        few objects to judge by, the detector stays `tunable`.
        """


def proposals(
    boxes: Floats, scores: Floats, classes: tuple[str, ...], image: Image, scale: ScoreScale
) -> Proposals:
    """Clip `boxes`, in pixels, to the image, and drop those that are empty or hopeless."""
    height, width = image.shape[:2]
    boxes = np.clip(boxes, 0, (width, height, width, height)).astype(np.float32)
    keep = (scores.sum(axis=1) >= MIN_TOTAL_SCORE) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return Proposals(boxes[keep], scores[keep].astype(np.float32), classes, scale)
