"""The teacher's answer about an earlier frame, as objects that may deserve an event."""

from collections.abc import Sequence

import numpy as np

from driftline.adaptation.labels import Labels, kind_names
from driftline.adaptation.spreading import on_tracks
from driftline.analytics.masks import Masks
from driftline.camera.classify_stage import teachers_class
from driftline.camera.stage_results import DetectedFrame
from driftline.domain.boxes import as_box
from driftline.domain.detections import NO_TRACK
from driftline.domain.pipeline import Pipeline
from driftline.domain.results import FoundObject, Standing


def taught_objects(
    pipeline: Pipeline,
    detected: DetectedFrame,
    labels: Labels,
    standings: Sequence[Standing],
    ignored: Masks,
) -> list[FoundObject]:
    """In the frame's pixels. To overrule what was served, the teacher has to be sure."""
    detect = pipeline.detect
    picture = detected.frame.picture
    assert detect is not None
    is_trusted = np.isin(labels.found.labels, list(detected.trusted))
    wanted = np.where(detected.is_behind & ~is_trusted, labels.reported, labels.sure)
    if not detected.is_behind:
        # With its passes watching a class, only a close-up can add to what they have reported.
        is_confirmed = np.array([x is Standing.CONFIRMED for x in standings], bool)
        wanted = wanted & (is_confirmed | is_trusted)
    rows = np.flatnonzero(wanted & ~ignored.cover(labels.found.boxes, detected.size))
    labels = labels[rows]
    found = on_tracks(labels, detected.found[detected.found.labels >= 0]).found
    boxes = detected.scaled(found.boxes, (picture.width, picture.height))
    objects = []
    for row in np.arange(len(found)):
        label = detect.labels[found.labels[row]]
        track = int(found.tracks[row])
        attributes = {
            stage.name: known
            for stage in pipeline.classifiers
            if stage.upstream == detect.name and stage.select in (None, label)
            if (known := teachers_class(stage, kind_names(detect), labels.kinds[row]))
        }
        box = as_box(boxes[row])
        score = float(found.scores[row])
        known_as = None if track == NO_TRACK else track
        standing = standings[rows[row]]
        objects.append(FoundObject(box, label, score, known_as, attributes, standing=standing))
    return objects
