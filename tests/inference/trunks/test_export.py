import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from driftline.adaptation.ridge import GEOMETRY, fit_head
from driftline.inference.patterns import dead_leaves
from driftline.inference.trunks.export import classifier_to_onnx
from driftline.inference.trunks.trunk import load_trunk
from tests.support.tiny_models import RESNET, sample_crops, timm_classifier

CLASSES = ("car", "truck", "Müllwagen")


def export_and_serve(trunk, exit, crops, labels):
    """The head's probabilities on unseen crops, from the exported file and as they are served."""
    half = len(crops) // 2
    places = np.random.default_rng(0).normal(size=(len(crops), GEOMETRY)).astype(np.float32)
    features = trunk.features(crops, exit)[exit]
    targets = np.eye(3, dtype=np.float32)[labels]
    head = fit_head(features[:half], places[:half], targets[:half], np.ones(half))
    model = classifier_to_onnx(trunk, exit, head.matrix, head.bias, CLASSES)
    onnx.checker.check_model(model)
    session = ort.InferenceSession(model)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(CLASSES)
    (exported,) = session.run(["probabilities"], {"crops": crops[half:], "geometry": places[half:]})
    return exported, head.probabilities(features[half:], places[half:])


@pytest.mark.parametrize("exit", [0, 1, 2])
def test_it_gives_the_heads_probabilities_at_every_exit(model_cache, exit):
    trunk = load_trunk(replace(RESNET, backend="onnxruntime"), model_cache)
    np.testing.assert_allclose(*export_and_serve(trunk, exit, *sample_crops(24)), atol=1e-4)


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
        classifier_to_onnx(trunk, exit, np.zeros((128 + GEOMETRY, 3)), np.zeros(3), classes)
