"""Small values for the tests of learning's decisions."""

import numpy as np

from driftline.adaptation.examples import FrameExample
from driftline.adaptation.labels import Labels
from driftline.domain.detections import Detections


def boxes_at(*columns, tracks=None):
    """A 20-pixel box in each of these columns of a row."""
    boxes = np.array([[30 * n, 0, 30 * n + 20, 20] for n in columns], np.float32).reshape(-1, 4)
    ones = np.ones(len(boxes), np.float32)
    found = Detections.untracked(boxes, ones, np.zeros(len(boxes), np.int64))
    return found if tracks is None else Detections(boxes, ones, found.labels, np.array(tracks))


def labels_of(found, doubtful=(), region=None):
    sure = ~np.isin(np.arange(len(found)), doubtful)
    return Labels(
        found, np.ones(len(found), bool), sure, np.zeros((len(found), 3), np.float32), region
    )


def example(level=100, time_s=0.0, objects=1, by_person=False):
    picture = np.full((32, 128, 3), level, np.uint8)
    made = FrameExample.of(picture, picture, labels_of(boxes_at(*range(objects))))
    made.time_s, made.by_person = time_s, by_person
    return made
