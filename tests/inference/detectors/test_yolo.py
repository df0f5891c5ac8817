"""ONNX files in each YOLO layout, from a network that boxes the one red patch that it is shown."""

from dataclasses import replace

import numpy as np
import pytest

from driftline.domain.errors import ModelError
from driftline.inference.detectors.loading import load_detector
from tests.support.tiny_models import yolo_file


def assert_finds_the_patch(detector):
    images = [np.zeros((*shape, 3), np.uint8) for shape in [(200, 400), (400, 150), (200, 400)]]
    for image in images:
        image[60:140, 30:110, 0] = 255
    for found in detector.detect(images):
        np.testing.assert_allclose(found.boxes, [[30, 60, 110, 140]], atol=3)
        np.testing.assert_allclose(found.scores, [[0, 0.72, 0]], atol=1e-4)


@pytest.mark.parametrize("layout", ["v8", "v8-rows", "v5", "final"])
def test_each_layout_is_recognised_and_boxes_come_back_through_the_letterbox(tmp_path, layout):
    detector = load_detector(yolo_file(tmp_path, layout), tmp_path / "cache")
    assert detector.classes == ("cat", "patch", "dog")
    assert_finds_the_patch(detector)


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_a_dynamic_file_takes_any_shape_on_the_backend_that_is_asked_for(tmp_path, backend):
    manifest = yolo_file(tmp_path, free_axes={0: "batch", 2: "height", 3: "width"})
    detector = load_detector(replace(manifest, backend=backend), tmp_path / "cache")
    assert detector.target.backend == backend
    assert_finds_the_patch(detector)


def test_a_model_that_int8_cannot_help_stays_as_it_is_and_is_not_tried_again(tmp_path):
    manifest = yolo_file(tmp_path)
    detector = load_detector(manifest, tmp_path / "cache")
    image = np.zeros((128, 160, 3), np.uint8)
    image[20:60, 20:60, 0] = 255
    assert not detector.tune([image] * 4)
    assert not load_detector(manifest, tmp_path / "cache").tunable
    assert_finds_the_patch(detector)


def test_the_manifest_names_the_classes_of_a_file_that_does_not(tmp_path):
    manifest = yolo_file(tmp_path, names="__import__('os')")
    with pytest.raises(ModelError, match="does not name its classes"):
        load_detector(manifest, tmp_path / "cache")
    named = replace(manifest, classes=("a", "b", "c"))
    assert load_detector(named, tmp_path / "cache").classes == ("a", "b", "c")


@pytest.mark.parametrize(
    ("batch", "changes", "message"),
    [
        (1, {"classes": ("a",) * 9}, "no YOLO layout for 9 classes"),
        (1, {"backend": "torch"}, "torch cannot run"),
        (4, {}, "a batch of 1 or a dynamic one"),
    ],
)
def test_a_file_that_does_not_fit_says_why(tmp_path, batch, changes, message):
    with pytest.raises(ModelError, match=message):
        load_detector(replace(yolo_file(tmp_path, batch=batch), **changes), tmp_path / "cache")
