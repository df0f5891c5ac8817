"""The first stage of a pipeline that has no detector: the camera's fixed regions."""

from collections.abc import Sequence

import numpy as np

from driftline.adaptation.lighting import lighting_of
from driftline.analytics.background import is_still, thumbnail
from driftline.camera.stage_results import DetectedFrame
from driftline.domain.arrays import Image
from driftline.domain.cameras import Region
from driftline.domain.detections import NO_TRACK, Detections
from driftline.domain.frames import Frame
from driftline.inference.student import input_size


def place_regions(
    regions: Sequence[Region], frame: Frame, size: tuple[int, int]
) -> tuple[Detections, tuple[str, ...]]:
    """Those that apply to this frame, in a picture of `size`, with their names.

    In video each has a track of its own, below `NO_TRACK`, so that its class is voted on. The
    images of a folder have nothing to do with each other, so there it has none.
    """
    rows = [row for row, region in enumerate(regions) if region.image in (None, frame.name)]
    own_size = frame.picture.width, frame.picture.height
    boxes = np.array([regions[row].box for row in rows], np.float32).reshape(-1, 4)
    drawn_on = np.array([regions[row].frame_size or own_size for row in rows]).reshape(-1, 2)
    tracks = NO_TRACK - 1 - np.array(rows, np.int64)
    found = Detections(
        boxes * np.tile(size / drawn_on, 2),
        np.ones(len(rows), np.float32),
        np.full(len(rows), -1),
        tracks if frame.name is None else np.full(len(rows), NO_TRACK),
    )
    return found, tuple(regions[row].name for row in rows)


class RegionRunner:
    """Finds nothing itself, and only tells still frames from others."""

    def __init__(self) -> None:
        self._small: Image = np.zeros((0, 0, 3), np.uint8)

    def run(self, frame: Frame) -> DetectedFrame:
        picture = frame.picture.rgb(input_size(frame.picture.width, frame.picture.height))
        small = thumbnail(picture)
        still = frame.name is None and is_still(self._small, small)
        if not still:
            self._small = small
        return DetectedFrame(
            frame, picture, picture, lighting_of(small), Detections.empty(), "", still=still
        )
