import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from driftline.adaptation.colour_head import fit_colour_head
from driftline.adaptation.ridge import GEOMETRY, Head, fit_head
from driftline.camera.classify_stage import cut_crops, places_of
from driftline.domain.pipeline import REGIONS, ClassifyStage
from driftline.inference.patterns import dead_leaves
from driftline.inference.trunks.colours import colour_shares, sees_colours, with_colours
from driftline.inference.trunks.export import classifier_to_onnx
from driftline.inference.trunks.trunk import load_trunk
from driftline.learning.slack import _all_at_once
from driftline.media.sample.scene import SampleScene
from tests.support.exported import classify
from tests.support.tiny_models import RESNET, sample_crops, timm_classifier

CLASSES = ("car", "truck", "Müllwagen")
STAGE = ClassifyStage("type", RESNET, "detect", None, CLASSES, taught=True)


def export_and_serve(trunk, exit, crops, labels):
    """The head's probabilities on unseen crops, from the exported file and as they are served."""
    half = len(crops) // 2
    places = np.random.default_rng(0).normal(size=(len(crops), GEOMETRY)).astype(np.float32)
    features = trunk.features(crops, exit)[exit]
    targets = np.eye(3, dtype=np.float32)[labels]
    head = fit_head(features[:half], places[:half], targets[:half], np.ones(half))
    model = classifier_to_onnx(STAGE, trunk, exit, head, CLASSES)
    onnx.checker.check_model(model)
    session = ort.InferenceSession(model)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(CLASSES)
    (exported,) = session.run(["probabilities"], {"crops": crops[half:], "geometry": places[half:]})
    return exported, head.probabilities(features[half:], places[half:])


@pytest.mark.parametrize("exit", [0, 1, 2])
def test_it_gives_the_heads_probabilities_at_every_exit(model_cache, exit):
    trunk = load_trunk(replace(RESNET, backend="onnxruntime"), model_cache)
    np.testing.assert_allclose(*export_and_serve(trunk, exit, *sample_crops(24)), atol=1e-4)


@pytest.mark.parametrize(
    "stage",
    [STAGE, replace(STAGE, taught=False), replace(STAGE, taught=False, upstream=REGIONS)],
    ids=["shapes", "colours", "regions"],
)
def test_the_documented_recipe_gives_what_each_kind_of_stage_serves(model_cache, stage):
    trunk = load_trunk(replace(RESNET, backend="onnxruntime"), model_cache)
    scene = SampleScene(0, "day")
    *taught, later = (scene.render(time_s) for time_s in range(0, 50, 5))
    crops = np.concatenate([cut_crops(stage, view.rgb, view.truth.boxes) for view in taught])
    places = np.concatenate([places_of(stage, view.truth.boxes, scene.size) for view in taught])
    (features,) = trunk.features(crops, 0)
    colours = colour_shares(crops)
    targets = np.eye(3, dtype=np.float32)[crops.mean(axis=(1, 2)).argmax(axis=1)]
    targets[:9] = np.tile(np.eye(3), (3, 1))
    head = fit_head(features, places, targets, np.ones(len(crops)))
    if sees_colours(stage):
        answers = np.arange(len(crops))
        head = _all_at_once(fit_colour_head(features, colours, places, targets, answers))
        assert np.abs(head.colours.logits(colours)).max() > 1

    boxes = later.truth.boxes
    crops = cut_crops(stage, later.rgb, boxes)
    features = with_colours(trunk.features(crops, 0)[0], crops)
    served = head.probabilities(features, places_of(stage, boxes, scene.size))
    model = classifier_to_onnx(stage, trunk, 0, head, CLASSES)
    onnx.checker.check_model(model, full_check=True)
    np.testing.assert_allclose(classify(model, later.rgb, boxes.tolist())[1], served, atol=1e-3)


def test_a_head_learned_on_int8_features_keeps_its_answers(trunk):
    exported, served = export_and_serve(trunk, 0, *sample_crops(80))
    assert np.abs(exported - served).mean() < 0.02
    assert (exported.argmax(axis=1) == served.argmax(axis=1)).mean() >= 0.95


def test_a_traced_backbone_is_exported_too(tmp_path):
    manifest = timm_classifier(tmp_path / "net", "test_resnet", backend="onnxruntime")
    trunk = load_trunk(manifest, tmp_path / "cache", isolate=False)
    answers = export_and_serve(trunk, 1, dead_leaves(12, 64, 64), np.arange(12) % 3)
    np.testing.assert_allclose(*answers, atol=1e-3)


@pytest.mark.parametrize(("exit", "classes"), [(1, CLASSES), (3, CLASSES), (0, CLASSES[:2])])
def test_a_head_that_does_not_fit_is_refused(trunk, exit, classes):
    with pytest.raises(ValueError, match="exit"):
        classifier_to_onnx(
            STAGE, trunk, exit, Head(np.zeros((128 + GEOMETRY, 3)), np.zeros(3)), classes
        )
