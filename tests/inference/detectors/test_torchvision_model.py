from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torchvision import models

from driftline.domain.errors import ModelError
from driftline.domain.manifests import DetectorManifest
from driftline.inference.detectors.loading import load_detector
from driftline.inference.patterns import dead_leaves
from tests.support.tiny_models import ON_CPU

NAME = "ssdlite320_mobilenet_v3_large"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    torch.manual_seed(0)
    model = models.get_model(NAME, weights=None, weights_backbone=None, num_classes=3).eval()
    path = tmp_path_factory.mktemp("weights") / "ssd.safetensors"
    save_file(model.state_dict(), path)
    settings = {"classes": ("cat", "dog"), "weights": str(path), "instances": ON_CPU}
    return model, DetectorManifest("ssd", "torchvision", NAME, 320, **settings)


def test_it_answers_as_torchvision_does(saved, tmp_path):
    model, manifest = saved
    (image,) = dead_leaves(1, 96, 160)
    with torch.no_grad():
        (theirs,) = model([torch.from_numpy(image).permute(2, 0, 1) / 255])
    (ours,) = load_detector(manifest, tmp_path).detect([image])
    assert ours.classes == ("cat", "dog")
    np.testing.assert_allclose(ours.boxes, theirs["boxes"], atol=0.01)
    np.testing.assert_allclose(ours.scores.max(axis=1), theirs["scores"], atol=1e-5)
    np.testing.assert_array_equal(ours.scores.argmax(axis=1) + 1, theirs["labels"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source": "resnet18"}, "one of: fasterrcnn"),
        ({"classes": ("cat",)}, "with 1 classes"),
        ({"backend": "openvino"}, "only torch can run it"),
    ],
)
def test_a_manifest_that_does_not_fit_says_why(saved, tmp_path, changes, message):
    with pytest.raises(ModelError, match=message):
        load_detector(replace(saved[1], **changes), tmp_path)
