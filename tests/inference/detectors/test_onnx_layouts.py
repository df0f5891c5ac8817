"""Each maker's export is read right, or refused with the cause."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from driftline.domain.detector_classes import COCO
from driftline.domain.errors import ModelError
from driftline.domain.manifests import DetectorManifest
from driftline.domain.score_scales import SIGMOID
from driftline.inference.backends.export import trace
from driftline.inference.detectors.loading import load_detector
from driftline.inference.detectors.onnx_files.codec import OnnxCodec
from driftline.inference.detectors.onnx_files.layouts import Layout
from tests.support.detector_exports import CLASSES, READABLE, SCORE, exported, picture

SCENES = [
    (200, 400, (30, 60)),
    (200, 400, None),
    (400, 150, (50, 300)),
    (200, 400, (310, 10)),
    (300, 300, (100, 200)),
]


def load(manifest, folder, **changes):
    return load_detector(
        replace(manifest, **{"backend": "onnxruntime"} | changes), folder / "cache"
    )


def assert_finds_each_patch(detector, name="patch"):
    answers = detector.detect([picture(*scene) for scene in SCENES])
    for (_, _, corner), found in zip(SCENES, answers, strict=True):
        boxes = [[*corner, corner[0] + 80, corner[1] + 80]] if corner else np.zeros((0, 4))
        np.testing.assert_allclose(found.boxes, boxes, atol=3)
        scores = [[SCORE * (each == name) for each in found.classes]] * len(boxes)
        np.testing.assert_allclose(found.scores.ravel(), np.ravel(scores), atol=0.01)
        assert found.scale == SIGMOID


@pytest.mark.parametrize("name", READABLE)
def test_every_frame_of_a_batch_is_read_right(tmp_path, name):
    assert_finds_each_patch(load(exported(tmp_path, name), tmp_path))


@pytest.mark.parametrize("name", ["nms=True", "v7 end-to-end", "YOLO-NAS batch", "D-FINE"])
def test_end_to_end_models_run_in_openvino_and_again_from_the_cache(tmp_path, name):
    manifest = exported(tmp_path, name)
    load(manifest, tmp_path, backend="openvino")
    assert_finds_each_patch(load(manifest, tmp_path, backend="openvino"))


class BestCells(torch.nn.Module):
    def forward(self, images):
        scores = torch.max_pool2d(images[:, :1], 8).flatten(1).topk(300)[0][..., None]
        return scores * torch.eye(6)[4] + torch.tensor([0, 0, 500, 500, 0, 1])


def test_a_small_crop_is_enlarged_for_a_model_that_picks_its_300_best_cells(tmp_path):
    example = np.zeros((1, 3, 320, 320), np.float32)
    (path := tmp_path / "m.onnx").write_bytes(trace(BestCells(), [example], {2: "h", 3: "w"}))
    detector = load(DetectorManifest("own", "onnx", str(path), 320, CLASSES), tmp_path)
    (found,) = detector.detect([np.full((40, 40, 3), 204, np.uint8)])
    np.testing.assert_allclose(found.scores, [[0, 0.8, 0]])


def test_cocos_names_are_spread_over_a_model_that_numbers_them_with_gaps(tmp_path):
    detector = load(exported(tmp_path, "RF-DETR for COCO"), tmp_path, classes=COCO)
    assert (len(COCO), COCO[11], COCO[56], COCO[79]) == (80, "stop sign", "chair", "toothbrush")
    assert_finds_each_patch(detector, "stop sign")


def test_the_manifest_names_pixels_that_the_file_cannot(tmp_path):
    manifest = exported(tmp_path, "v8 for ImageNet's pixels")
    assert not len(load(manifest, tmp_path).detect([picture(*SCENES[0])])[0].boxes)
    assert_finds_each_patch(load(manifest, tmp_path, pixels="imagenet"))


@pytest.mark.parametrize(
    ("name", "classes", "message"),
    [
        ("oriented", CLASSES, "gives oriented boxes"),
        ("oriented without metadata", CLASSES, "gives oriented boxes"),
        ("oriented without metadata", CLASSES[:2], "gives oriented boxes"),
        ("classifier", CLASSES, "the task `classify`"),
        ("classifier without metadata", CLASSES, r"output0 \[1, 4\], which is no layout"),
        ("v7 without its grid", CLASSES, "--grid"),
        ("v8 in logits", CLASSES, "not from 0 to 1"),
        ("v8 in shares", CLASSES, "not in pixels"),
        ("v8 that overflows", CLASSES, "not numbers"),
        ("YOLOX", (*CLASSES, "one too many"), "not in pixels.*Check `classes`"),
        ("v5", (*CLASSES, "one too many"), "or 3 with objectness"),
        ("transformers", CLASSES, "Set `source` to the hub id"),
        ("RF-DETR with a spare class", CLASSES, "scores 4 classes, and 3 are named"),
        ("D-FINE", CLASSES[:1], "at least [23] classes, and 1 are named"),
        ("YOLOX", (), "`classes: coco`"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path, name, classes, message):
    with pytest.raises(ModelError, match=message):
        load(exported(tmp_path, name), tmp_path, classes=classes)


def test_an_export_for_tensorrt_and_half_a_file_are_named_as_such(tmp_path):
    manifest = exported(tmp_path, "v8")
    model = onnx.load(manifest.source)
    model.graph.node.append(onnx.helper.make_node("EfficientNMS_TRT", ["output0"], ["n"]))
    onnx.save(model, manifest.source)
    with pytest.raises(ModelError, match=r"only TensorRT can run.*--max-wh"):
        load(manifest, tmp_path)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString()[:5000])
    with pytest.raises(ModelError, match="not a whole ONNX file"):
        load(manifest, tmp_path)


def test_another_backend_may_list_objects_in_another_order_but_not_other_objects():
    codec = OnnxCodec(CLASSES, 320, None, "float32", Layout.LIST)
    rng = np.random.default_rng(0)
    rows = np.hstack([rng.random((40, 5)) * (320, 320, 320, 320, 1), rng.integers(3, size=(40, 1))])
    listed = rows[None].astype(np.float32)
    assert codec.agrees([listed[:, ::-1]], [listed], "f32")
    for wrong in (listed * 0, listed + np.eye(6)[0] * 9, listed * (1, 1, 1, 1, 0.5, 1)):
        assert not codec.agrees([wrong], [listed], "f32")
        assert not codec.agrees([listed], [wrong], "f32")
    assert not codec.agrees([listed * np.nan], [listed * 0], "f32")


def test_a_box_that_is_listed_for_two_classes_is_one_proposal():
    rows = np.float32([[1, 2, 30, 40, 0.3, 0], [1, 2, 30, 40, 0.25, 2], [0] * 6])
    boxes, scores = OnnxCodec(CLASSES, 320, None, "float32", Layout.LIST).unpack([rows], (64, 64))
    np.testing.assert_allclose(np.hstack([boxes, scores]), [[1, 2, 30, 40, 0.3, 0, 0.25]])


def test_a_single_class_is_scored_by_objectness_alone_where_its_score_is_untrained():
    rows = np.float32([[20, 20, 10, 10, 0.7, 0.5]])
    _, scores = OnnxCodec(("cat",), 320, None, "float32", Layout.V5).unpack([rows], (64, 64))
    np.testing.assert_allclose(scores, [[0.7]])
