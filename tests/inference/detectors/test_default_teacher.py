"""The real DETR, on the sample camera."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from driftline.domain.boxes import match
from driftline.domain.manifests import DetectorManifest
from driftline.inference.detectors.loading import load_detector, load_torch_detector
from driftline.inference.detectors.tuning import MIN_AGREEMENT, compare
from driftline.inference.network import INT8
from driftline.media.sample.scene import SampleScene
from tests.support.damage import harm
from tests.support.tiny_models import ON_CPU

DETR = DetectorManifest("detr", "transformers", "facebook/detr-resnet-50", 480, instances=ON_CPU)


def busiest_views(condition, count):
    scene = SampleScene(0, condition)
    times = sorted(range(0, 120, 10), key=lambda time_s: -len(scene.truth(time_s).boxes))
    return [scene.render(time_s) for time_s in times[:count]]


@pytest.fixture(scope="module")
def reference():
    return load_torch_detector(DETR)


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    """What one detector said and did through its life, in order."""
    cache = tmp_path_factory.mktemp("cache")
    detector = load_detector(DETR, cache)
    # It is still timed, but whether int8 is the faster depends on the machine.
    speed_up = detector._speed_up
    detector._speed_up = lambda runner: max(speed_up(runner), 1.5)
    day = [view.rgb for view in busiest_views("day", 3)]
    pictures = [day[0], day[0][100:260, 200:420], day[1][100:260, 200:420], day[1][:9, :300]]
    return {
        "cache": cache,
        "detector": detector,
        "pictures": pictures,
        "untuned": detector.detect(pictures),
        "on_nothing": (detector.tune([np.zeros((64, 64, 3), np.uint8)]), detector.tunable),
        "on_traffic": (detector.tune(day), detector.tunable),
    }


def test_the_graph_written_from_its_weights_answers_as_transformers_does(teacher, reference):
    assert teacher["detector"].classes == reference.classes
    expected = reference.detect(teacher["pictures"])
    assert len(expected[0].boxes)
    for ours, theirs in zip(teacher["untuned"], expected, strict=True):
        np.testing.assert_allclose(ours.boxes, theirs.boxes, atol=0.1)
        np.testing.assert_allclose(ours.scores, theirs.scores, atol=0.002)


def test_it_moves_to_int8_only_once_it_has_seen_objects(teacher):
    assert teacher["on_nothing"] == (False, True)
    assert teacher["on_traffic"] == (True, False)
    assert teacher["detector"].target == INT8


def test_tuned_by_day_it_still_agrees_with_torch_at_night(teacher, reference):
    night = [view.rgb for view in busiest_views("night", 3)]
    comparison = compare(teacher["detector"].detect(night), reference.detect(night))
    assert comparison.objects >= 8
    assert comparison.share >= MIN_AGREEMENT


def test_boxes_are_in_the_pixels_of_the_image_whatever_side_it_is_run_at(teacher):
    (view,) = busiest_views("day", 1)
    for side in (None, 640):
        (found,) = teacher["detector"].detect([view.rgb], side)
        assert found.scores.sum(axis=1).min() >= 0.05
        assert len(match(view.truth.boxes, found.boxes)[0]) >= len(view.truth.boxes) / 2


def test_without_its_int8_graph_it_runs_in_floats_until_it_is_tuned_again(teacher, tmp_path):
    cache = shutil.copytree(teacher["cache"], tmp_path / "cache")
    harm(next(cache.glob("*/*-int8/model.bin")), "garbage")
    detector = load_detector(DETR, cache)
    assert (detector.target.precision, detector.tunable) == ("f32", True)
    (found,) = detector.detect(teacher["pictures"][:1])
    np.testing.assert_allclose(found.boxes, teacher["untuned"][0].boxes, atol=0.1)


def test_a_restart_is_tuned_at_once_and_imports_no_torch(teacher):
    script = (
        "import sys, pathlib; from driftline.domain.manifests import *;"
        "from driftline.inference.detectors.loading import load_detector;"
        f"d = load_detector({DETR!r}, pathlib.Path({str(teacher['cache'])!r}));"
        "print(d.target, d.tunable, {'torch', 'transformers'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == "openvino int8 on cpu False set()"
