import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch

from driftline.domain.errors import ModelError
from driftline.inference.hub import fetch
from driftline.inference.patterns import dead_leaves
from driftline.inference.profiler import outputs_close
from driftline.inference.trunks.backbone import Backbone
from driftline.inference.trunks.trunk import load_trunk
from tests.support.tiny_models import RESNET, timm_classifier

CROPS = dead_leaves(6, 64, 64, seed=9)


@pytest.fixture(scope="module")
def expected():
    model = timm.create_model(f"local-dir:{fetch(RESNET)}", pretrained=True).eval()
    mean, std = (np.float32(model.pretrained_cfg[key]) for key in ("mean", "std"))
    pixels = torch.from_numpy((CROPS / np.float32(255) - mean) / std).permute(0, 3, 1, 2)
    with torch.no_grad():
        maps = model.forward_intermediates(pixels, indices=3, intermediates_only=True)
    return [found.mean((2, 3)).numpy() for found in maps]


def test_resnet_18_exits_after_its_last_three_layers(trunk, expected):
    assert trunk.dims == (128, 256, 512)
    assert outputs_close(trunk.features(CROPS, 2), expected, trunk.target.precision)


def test_an_exit_gives_the_same_features_however_deep_the_run_and_large_the_batch(trunk):
    deepest = trunk.features(CROPS, 2)
    for exit in (0, 1):
        assert outputs_close(trunk.features(CROPS[:1], exit), [f[:1] for f in deepest[: exit + 1]])


def test_no_crops_give_empty_matrices_and_wrong_ones_are_refused(trunk):
    assert [features.shape for features in trunk.features(CROPS[:0], 1)] == [(0, 128), (0, 256)]
    for crops, exit in ((CROPS, 3), (CROPS, -1), (CROPS[:, :32], 0), (CROPS / 255, 0)):
        with pytest.raises(ValueError, match=r"exits|crops"):
            trunk.features(crops, exit)


@pytest.mark.parametrize("backend", ["torch", "onnxruntime"])
def test_the_manifests_backend_is_honoured(trunk, model_cache, expected, backend):
    pinned = load_trunk(replace(RESNET, backend=backend), model_cache)
    assert pinned.target.backend == backend
    assert outputs_close(pinned.features(CROPS, 2), expected)


def test_a_restart_makes_the_same_choice_and_writes_nothing(trunk, model_cache):
    before = {path: path.stat().st_mtime_ns for path in model_cache.rglob("*")}
    again = load_trunk(RESNET, model_cache)
    assert again.target == trunk.target
    np.testing.assert_array_equal(again.features(CROPS, 0), trunk.features(CROPS, 0))
    assert {path: path.stat().st_mtime_ns for path in model_cache.rglob("*")} == before


def test_a_first_start_on_a_plain_resnet_imports_no_torch(tmp_path):
    script = (
        "import sys, pathlib; from driftline.domain.manifests import *;"
        "from driftline.inference.trunks.trunk import load_trunk;"
        f"load_trunk({RESNET!r}, pathlib.Path({str(tmp_path)!r}), isolate=False);"
        "print({'torch', 'timm'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_vision_transformer_is_resized_and_exits_at_even_depths(tmp_path):
    manifest = timm_classifier(tmp_path / "vit", "test_vit", backend="onnxruntime")
    vit = load_trunk(manifest, tmp_path / "cache")
    backbone = Backbone(fetch(manifest), manifest.size)
    assert backbone.exit_names == ("blocks.1", "blocks.3", "blocks.5")
    last = backbone.up_to(2)(torch.from_numpy(CROPS))[-1].numpy()
    assert outputs_close(vit.features(CROPS, 2)[-1:], [last])


@pytest.mark.parametrize(
    ("architecture", "arguments"),
    [
        ("test_efficientnet", None),
        ("test_convnext", None),
        ("swin_tiny_patch4_window7_224", {"embed_dim": 24, "depths": [1, 1, 1, 1]}),
    ],
)
def test_other_families_pool_to_their_channels(tmp_path, architecture, arguments):
    timm_classifier(tmp_path, architecture, arguments=arguments)
    backbone, crops = Backbone(tmp_path, 64), torch.from_numpy(CROPS)
    features = backbone.up_to(2)(crops)
    channels = [stage["num_chs"] for stage in backbone.model.feature_info[-3:]]
    assert [tuple(found.shape) for found in features] == [(6, count) for count in channels]


def test_a_model_that_is_not_timms_is_refused(tmp_path):
    with pytest.raises(ModelError, match="not a model that timm can load"):
        load_trunk(replace(RESNET, source="facebook/detr-resnet-50"), tmp_path, isolate=False)
