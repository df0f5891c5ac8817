"""Notices tracked objects that have come to rest."""

import numpy as np

from driftline.domain.arrays import Floats
from driftline.domain.boxes import iou
from driftline.domain.detections import Detections

REST_S = 2.0
"""After this long in one place an object is at rest. Less would take a hesitation for a stop."""
_IN_PLACE_IOU = 0.8  # Loose enough for a box's jitter, but not for creeping traffic.


class Stops:
    def __init__(self) -> None:
        self._anchors: dict[int, tuple[Floats, float]] = {}
        self.waiting = False
        """Whether any object has yet to stay in place for long enough."""

    def update(self, found: Detections, time_s: float) -> Detections:
        """Those that have kept their place for a couple of seconds."""
        tracks = found.tracks.tolist()
        here = [(box, time_s) for box in found.boxes]
        anchors = [self._anchors.get(track, new) for track, new in zip(tracks, here, strict=True)]
        boxes = np.array([box for box, _ in anchors]).reshape(-1, 4)
        stayed = iou(found.boxes, boxes).diagonal() >= _IN_PLACE_IOU
        self._anchors = {
            track: old if kept else new
            for track, old, new, kept in zip(tracks, anchors, here, stayed, strict=True)
        }
        stopped = np.array([time_s - since >= REST_S for _, since in self._anchors.values()], bool)
        self.waiting = not stopped.all()
        return found[stopped]
