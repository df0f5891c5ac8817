"""Notices tracked objects that have come to rest."""

import numpy as np

from driftline.domain.boxes import Box, overlap
from driftline.domain.detections import Detections

REST_S = 2.0
"""After this long in one place an object is at rest. Less would take a hesitation for a stop."""
_IN_PLACE_IOU = 0.8  # Loose enough for a box's jitter, but not for creeping traffic.


class Stops:
    def __init__(self) -> None:
        self._anchors: dict[int, tuple[Box, float]] = {}
        self.waiting = False
        """Whether any object has yet to stay in place for long enough."""

    def update(self, found: Detections, time_s: float) -> Detections:
        """Those that have kept their place for a couple of seconds."""
        earlier, self._anchors = self._anchors, {}
        for track, box in zip(found.tracks.tolist(), found.boxes.tolist(), strict=True):
            anchor = earlier.get(track)
            has_stayed = anchor and overlap(anchor[0], box) >= _IN_PLACE_IOU
            self._anchors[track] = earlier[track] if has_stayed else (box, time_s)
        stopped = [time_s - since_s >= REST_S for _, since_s in self._anchors.values()]
        self.waiting = not all(stopped)
        return found[np.array(stopped)] if any(stopped) else Detections.empty()
