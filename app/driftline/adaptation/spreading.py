"""Spreads the teacher's labels along tracks, which know things that a single frame does not."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from driftline.adaptation.labels import Labels
from driftline.domain.boxes import SAME_OBJECT_IOU, iou, match
from driftline.domain.detections import Detections

_ON_TRACK_IOU = 0.4  # Looser than a correct box: a student that draws badly has most to learn.


def on_tracks(labels: Labels, served: Detections) -> Labels:
    """Give each label the track of the served box that it matches."""
    return replace(labels, found=with_tracks(labels.found, served))


def with_tracks(found: Detections, served: Detections) -> Detections:
    tracks = found.tracks.copy()
    theirs, ours = match(found.boxes, served.boxes, _ON_TRACK_IOU)
    tracks[theirs] = served.tracks[ours]
    return replace(found, tracks=tracks)


class ConfirmedTracks:
    """The tracks that the teacher has been sure of, in any frame."""

    def __init__(self) -> None:
        self._tracks: set[int] = set()

    def spread(self, labels: Labels, served: Detections) -> Labels:
        """On a confirmed track a doubtful label becomes sure, and a missing one doubtful.

        So a frame in which the teacher blinks does not teach the student to blink with it.
        """
        tracks = labels.found.tracks
        confirmed = list(self._tracks)
        self._tracks.update(tracks[labels.sure & (tracks >= 0)].tolist())
        overlooked = served[
            np.isin(served.tracks, confirmed)
            & (iou(served.boxes, labels.found.boxes).max(axis=1, initial=0) < SAME_OBJECT_IOU)
        ]
        no = np.zeros(len(overlooked), bool)
        return Labels(
            labels.found + overlooked,
            np.concatenate([labels.reported, no]),
            np.concatenate([labels.sure | (labels.reported & np.isin(tracks, confirmed)), no]),
            np.concatenate([labels.kinds, np.zeros((len(no), labels.kinds.shape[1]), np.float32)]),
            labels.region,
            labels.empty,
        )

    def keep(self, live: Iterable[int]) -> None:
        self._tracks.intersection_update(live)
