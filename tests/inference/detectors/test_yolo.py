"""ONNX files in each YOLO layout, from a network that boxes the one red patch that it is shown."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from driftline.domain.errors import ModelError
from driftline.domain.manifests import DetectorManifest
from driftline.inference.backends.export import trace
from driftline.inference.detectors.loading import load_detector
from tests.support.tiny_models import ON_CPU

NAMES = "{0: 'cat', 1: 'patch', 2: 'dog'}"


class RedFinder(nn.Module):
    def __init__(self, layout):
        super().__init__()
        self.layout = layout

    def forward(self, pixels):
        red = (pixels[:, 0] - pixels[:, 1] > 0.5).float()
        columns, rows = red.amax(1), red.amax(2)
        x, y = ((line.cumsum(1) == 0).float().sum(1) for line in (columns, rows))
        width, height, one = columns.sum(1), rows.sum(1), torch.ones_like(x)
        centred = [x + width / 2, y + height / 2, width, height]
        values = {
            "v5": [*centred, one * 0.9, one * 0, one * 0.8, one * 0],
            "final": [x, y, x + width, y + height, one * 0.72, one],
        }.get(self.layout, [*centred, one * 0, one * 0.72, one * 0])
        anchors = torch.stack(values, 1)[:, None] * torch.eye(20)[0][:, None]
        return anchors.transpose(1, 2) if self.layout == "v8" else anchors


def yolo_file(folder, layout="v8", names=NAMES, free_axes=None, batch=1):
    example = np.zeros((batch, 3, 128, 160), np.float32)
    model = onnx.load_from_string(trace(RedFinder(layout), [example], free_axes or {}))
    onnx.helper.set_model_props(model, {"names": names})
    onnx.save(model, folder / "yolo.onnx")
    return DetectorManifest("yolo", "onnx", str(folder / "yolo.onnx"), 160, instances=ON_CPU)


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
