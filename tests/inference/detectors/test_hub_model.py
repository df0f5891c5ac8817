"""Other transformers detectors, which are traced."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from driftline.domain.boxes import iou
from driftline.domain.errors import ModelError
from driftline.domain.manifests import DetectorManifest
from driftline.domain.score_scales import SIGMOID, SOFTMAX
from driftline.inference.detectors.hub_config import input_size, is_plain_detr, normalisation
from driftline.inference.detectors.loading import load_detector, load_torch_detector
from driftline.inference.hub import fetch
from driftline.inference.patterns import dead_leaves
from tests.support.tiny_models import hub_detector

PROCESSORS = {"yolos": "Yolos", "rt_detr_v2": "RTDetr", "d_fine": "RTDetr"}


@pytest.fixture(scope="module", params=PROCESSORS)
def manifest(request, tmp_path_factory):
    return hub_detector(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture(scope="module")
def detector(manifest, tmp_path_factory):
    pinned = replace(manifest, backend="onnxruntime")
    return load_detector(pinned, tmp_path_factory.mktemp("cache"), isolate=False)


def test_it_finds_what_the_models_own_processing_finds(manifest, detector):
    (image,) = dead_leaves(1, 96, 96, seed=5)
    processor = getattr(transformers, f"{PROCESSORS[manifest.name]}ImageProcessor")(do_resize=False)
    model = transformers.AutoModelForObjectDetection.from_pretrained(manifest.source)
    with torch.no_grad():
        outputs = model(processor(images=image, return_tensors="pt").pixel_values)
    (theirs,) = processor.post_process_object_detection(outputs, 0.05, [(96, 96)])
    (ours,) = detector.detect([image])

    assert (detector.classes, detector.target.backend) == (
        ("person", "car", "truck"),
        "onnxruntime",
    )
    assert ours.scale == (SOFTMAX if manifest.name == "yolos" else SIGMOID)
    assert len(theirs["boxes"]) >= 5
    same_place = iou(theirs["boxes"].numpy().clip(0, 96), ours.boxes) > 0.95
    same_score = np.abs(ours.scores[:, theirs["labels"]] - theirs["scores"].numpy()).T < 0.002
    assert (same_place & same_score).any(axis=1).mean() >= 0.9


def test_images_of_any_shape_are_answered_in_order(detector):
    images = [dead_leaves(1, *shape)[0] for shape in [(300, 100), (20, 90), (300, 100), (1, 1)]]
    for image, found in zip(images, detector.detect(images), strict=True):
        (alone,) = detector.detect([image])
        np.testing.assert_allclose(found.scores.sum(axis=0), alone.scores.sum(axis=0), rtol=0.05)
        assert found.boxes.max() <= max(image.shape[:2])
    assert detector.detect([]) == []


def test_a_models_own_normalisation_is_used(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "rt_detr"}')
    settings = {"do_normalize": True, "image_mean": [0.5] * 3, "image_std": 0.25}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    gain, offset = normalisation(tmp_path)
    np.testing.assert_allclose([offset, 255 * gain + offset], [[-2] * 3, [2] * 3], rtol=1e-5)


@pytest.mark.parametrize(
    ("own", "is_given", "expected"),
    [
        ({"height": 384, "width": 512}, False, (512, (384, 512))),
        ({"height": 384, "width": 512}, True, (640, None)),
        ({"shortest_edge": 800, "longest_edge": 1333}, False, (640, None)),
        ({"max_height": 480, "max_width": 480}, False, (480, None)),
        (800, False, (640, None)),
    ],
)
def test_a_models_own_size_holds_unless_the_manifest_gives_one(tmp_path, own, is_given, expected):
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"size": own}))
    manifest = DetectorManifest("m", "transformers", str(tmp_path), is_size_given=is_given)
    assert input_size(manifest, tmp_path) == expected


def test_a_model_is_shown_pictures_in_the_shape_that_its_processor_has(tmp_path):
    manifest = hub_detector(tmp_path, "yolos", 640, is_size_given=False, backend="onnxruntime")
    (tmp_path / "preprocessor_config.json").write_text('{"size": {"height": 64, "width": 96}}')
    (small,) = dead_leaves(1, 64, 96)
    (expected,) = load_torch_detector(replace(manifest, is_size_given=True)).detect([small])
    detector = load_detector(manifest, tmp_path / "cache", isolate=False)
    (found,) = detector.detect([small.repeat(4, axis=0).repeat(2, axis=1)])
    assert len(found.boxes) >= 5
    np.testing.assert_allclose(found.boxes / (2, 4, 2, 4), expected.boxes, atol=0.1)


def test_a_detr_that_differs_from_the_original_is_left_to_the_tracer(tmp_path):
    original = fetch(DetectorManifest("detr", "transformers", "facebook/detr-resnet-50"))
    (tmp_path / "model.safetensors").symlink_to(original / "model.safetensors")
    config = json.loads((original / "config.json").read_text())
    for change in ({}, {"dilation": True}, {"position_embedding_type": "learned"}):
        (tmp_path / "config.json").write_text(json.dumps(config | change))
        assert is_plain_detr(tmp_path) == (not change)


def test_a_checkpoint_without_a_detection_head_is_refused(tmp_path):
    manifest = hub_detector(tmp_path, "yolos")
    weights = load_file(tmp_path / "model.safetensors")
    trunk = {name: value.clone() for name, value in weights.items() if "bbox" not in name}
    save_file(trunk, tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match="lack bbox_predictor"):
        load_torch_detector(manifest)


def test_a_model_of_another_kind_is_refused(tmp_path):
    manifest = hub_detector(tmp_path / "model", "yolos")
    (tmp_path / "model" / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(ModelError, match="not an object detector"):
        load_detector(manifest, tmp_path / "cache", isolate=False)
