"""Whether each label's objects stand upright on this camera, to tell when one is out of place."""

from driftline.analytics.sightings import is_upright
from driftline.domain.detections import Detections

_GAIN = 0.01  # One sighting's say. A passer-by is in view for a few dozen.
_RARE = 0.3
"""The share of a label's sightings below which a shape is odd."""


class UsualShapes:
    def __init__(self) -> None:
        self._upright: dict[int, float] = {}
        """By label: the share of its recent sightings."""

    def odd(self, found: Detections) -> list[int]:
        """Take in a frame's objects. Returns the tracks whose shape is rare for their label."""
        tracks = []
        columns = found.boxes.tolist(), found.labels.tolist(), found.tracks.tolist()
        for box, label, track in zip(*columns, strict=True):
            stands = is_upright(box)
            share = self._upright.get(label, float(stands))
            self._upright[label] = share + _GAIN * (stands - share)
            if (share if stands else 1 - share) < _RARE:
                tracks.append(track)
        return tracks
