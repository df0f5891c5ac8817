from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from driftline.domain.errors import ModelError
from driftline.inference.profiler import outputs_close
from driftline.inference.training.block_trainer import BlockTrainer, TunedBlock
from driftline.inference.trunks.trunk import load_trunk
from tests.support.tiny_models import RESNET, sample_crops, timm_classifier

CROPS, LABELS = sample_crops(64)
ONES = np.ones(32, np.float32)


def train(trunk, epochs, parent=None):
    trainer = BlockTrainer(trunk, parent, 3)
    for _ in trainer.steps(CROPS[:32], LABELS[:32], ONES, epochs):
        pass
    return trainer


def separation(features):
    """On the crops held out: how much more alike two of one class are than two of different."""
    features = features[32:] - features[32:].mean(axis=0)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    alike, same = features @ features.T, LABELS[32:, None] == LABELS[32:]
    return alike[same].mean() - alike[~same].mean()


@pytest.fixture(scope="module")
def snapshot(trunk):
    return train(trunk, epochs=8).snapshot()


@pytest.fixture(scope="module")
def plain(model_cache):
    """The last exit's features, without int8's rounding."""
    return load_trunk(replace(RESNET, backend="onnxruntime"), model_cache).features(CROPS, 2)[-1]


def test_a_new_trainer_starts_from_the_trunk_whatever_others_have_learned(trunk, snapshot, plain):
    block = TunedBlock.load(trunk, BlockTrainer(trunk, None, 3).snapshot())
    assert outputs_close([block.features(CROPS)], [plain])
    assert block.features(CROPS[:0]).shape == (0, 512)


def test_training_draws_unseen_crops_apart_by_class(trunk, snapshot, plain):
    assert separation(TunedBlock.load(trunk, snapshot).features(CROPS)) > separation(plain) + 0.1


def test_a_trainer_goes_on_from_its_parent_even_with_other_classes(trunk, snapshot):
    assert BlockTrainer(trunk, snapshot, 5).snapshot() == snapshot


def test_threads_share_a_block(trunk, snapshot):
    block, batches = TunedBlock.load(trunk, snapshot), np.split(CROPS[:16], 8)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(block.features, batches))
    assert outputs_close(together, [block.features(batch) for batch in batches])


def test_a_transformers_block_learns_too(tmp_path):
    manifest = timm_classifier(tmp_path / "vit", "test_vit", backend="torch")
    vit = load_trunk(manifest, tmp_path / "cache", isolate=False)
    brief, long = (TunedBlock.load(vit, train(vit, epochs).snapshot()) for epochs in (1, 20))
    assert separation(long.features(CROPS)) > separation(brief.features(CROPS)) + 0.1


def test_damaged_and_foreign_weights_are_refused(trunk, snapshot):
    with pytest.raises(ModelError, match="damaged"):
        TunedBlock.load(trunk, snapshot[:1000])
    with pytest.raises(ModelError, match="another backbone"):
        TunedBlock.load(trunk, safetensors.numpy.save({"weight": ONES}))


def test_labels_that_do_not_fit_are_refused(trunk):
    trainer = BlockTrainer(trunk, None, 3)
    for labels, weights in ((LABELS[:31], ONES), (LABELS[:32] + 3, ONES), (LABELS[:32], 0 * ONES)):
        with pytest.raises(ValueError, match="class"):
            next(trainer.steps(CROPS[:32], labels, weights, 1))
