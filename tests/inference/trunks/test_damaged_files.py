"""A trunk gives the same features, whatever has happened to one of its files."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from driftline.domain.errors import ModelError
from driftline.inference.hub import WEIGHTS, fetch
from driftline.inference.patterns import dead_leaves
from driftline.inference.sources import download
from driftline.inference.trunks.trunk import load_trunk
from tests.support.damage import harm
from tests.support.tiny_models import RESNET

CROPS = dead_leaves(2, 64, 64, seed=9)
# Stated, so that a race cannot go another way the second time.
IN_INT8 = replace(RESNET, backend="openvino", precision="int8")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A cache, and the features that it gives."""
    cache = tmp_path_factory.mktemp("whole")
    return cache, load_trunk(IN_INT8, cache).features(CROPS, 2)[-1]


@pytest.mark.parametrize(
    ("name", "how"),
    [("exit2.weights", "spotted"), ("exit2-int8/model.bin", "garbage"), ("trials-*", "truncated")],
)
def test_a_damaged_cached_file_is_made_again(whole, tmp_path, caplog, name, how):
    cache = shutil.copytree(whole[0], tmp_path / "cache")
    (path,) = cache.glob(f"*/{name}")
    harm(path, how)
    np.testing.assert_array_equal(load_trunk(IN_INT8, cache).features(CROPS, 2)[-1], whole[1])
    assert f"{path} was" in caplog.text


def test_a_loaded_trunk_outlives_its_files(whole, tmp_path):
    cache = shutil.copytree(whole[0], tmp_path / "cache")
    trunk = load_trunk(IN_INT8, cache)
    for path in cache.rglob("model.bin"):
        harm(path, "empty")
    np.testing.assert_array_equal(trunk.features(CROPS, 2)[-1], whole[1])


def test_the_cached_copy_stands_in_for_weights_that_cannot_be_had_again(tmp_path, caplog):
    folder = shutil.copytree(fetch(RESNET), tmp_path / "model")
    manifest = replace(RESNET, source=str(folder), backend="onnxruntime")
    before = load_trunk(manifest, tmp_path / "cache").features(CROPS, 2)[-1]
    harm(folder / WEIGHTS, "truncated")

    download(manifest, tmp_path / "cache")
    after = load_trunk(manifest, tmp_path / "cache").features(CROPS, 2)[-1]
    np.testing.assert_array_equal(after, before)
    assert "runs from its cached copy" in caplog.text
    with pytest.raises(ModelError, match="is damaged"):
        download(manifest, tmp_path / "empty cache")
