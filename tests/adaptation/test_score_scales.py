"""The same pipeline, read against detectors whose scores and class names differ."""

from dataclasses import replace

import numpy as np
import pytest

from driftline.adaptation.labels import check_classes, read_close_up, read_proposals
from driftline.config.pipelines import load_pipeline
from driftline.domain.detections import Proposals
from driftline.domain.detector_classes import COCO
from driftline.domain.errors import ModelError
from driftline.domain.pipeline import ObjectSpec
from driftline.domain.score_scales import SIGMOID, SOFTMAX
from driftline.domain.second_look import Verdict

GENERAL = load_pipeline("general").detect
BOX = np.float32([[100, 50, 140, 150]])


def proposal(scale, floor=0.0, classes=COCO, **scores):
    return Proposals(BOX, np.float32([[scores.get(x, floor) for x in classes]]), classes, scale)


def standing(proposals, stage=GENERAL):
    labels = read_proposals(proposals, stage)
    return ("none", "doubtful", "reported", "sure")[
        len(labels.found) + labels.reported.sum() + labels.sure.sum()
    ]


@pytest.mark.parametrize(
    ("scale", "name", "scores"),
    [
        (SOFTMAX, "car", (0.59, 0.74, 0.76, 0.91)),
        (SOFTMAX, "person", (0.63, 0.79, 0.81, 0.93)),
        (SIGMOID, "car", (0.31, 0.39, 0.41, 0.49)),
        (SIGMOID, "person", (0.31, 0.39, 0.41, 0.49)),
    ],
)
def test_a_bundled_pipeline_takes_its_thresholds_from_the_detector(scale, name, scores):
    found = [standing(proposal(scale, **{name: score})) for score in scores]
    assert found == ["none", "doubtful", "reported", "sure"]


@pytest.mark.parametrize("scale", [SOFTMAX, SIGMOID])
def test_a_written_threshold_is_the_detectors_own_score(scale):
    stage = replace(GENERAL, objects=(ObjectSpec("car", ("car",), 0.6),))
    found = [standing(proposal(scale, car=score), stage) for score in (0.59, 0.61)]
    assert found == ["doubtful", "reported"]


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ({"person": 0.55}, Verdict.AGREES),
        ({"person": 0.2}, Verdict.UNSURE),
        ({}, Verdict.NOTHING),
        ({"person": 0.1, "bench": 0.35}, Verdict.DOUBTS),
        ({"bench": 0.6}, Verdict.OTHER_CLASS),
    ],
)
def test_a_yolos_close_up_is_read_on_its_scale_and_faint_scores_do_not_add_up(scores, verdict):
    assert read_close_up(proposal(SIGMOID, 0.02, **scores), GENERAL, BOX[0], 0).verdict is verdict


def test_a_class_is_found_under_its_other_names():
    classes = tuple({"motorcycle": "motorbike", "person": "Person"}.get(x, x) for x in COCO)
    check_classes(GENERAL, classes)
    for name, label in (("motorbike", "vehicle"), ("Person", "person")):
        found = read_proposals(proposal(SIGMOID, 0, classes, **{name: 0.7}), GENERAL).found
        assert [GENERAL.labels[n] for n in found.labels] == [label]


def test_one_class_under_two_names_is_not_counted_twice():
    stage = replace(GENERAL, objects=(ObjectSpec("bike", ("motorbike", "motorcycle"), None),))
    with pytest.raises(ModelError, match="twice"):
        check_classes(stage, COCO)
