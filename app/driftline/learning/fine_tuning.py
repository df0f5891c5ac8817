"""Fine-tunes a classifier's last block, where ridge heads fall short and there is time to spare."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftline.adaptation.crop_pool import CropExample, fit_exit
from driftline.adaptation.examples import unpack
from driftline.adaptation.heads import Heads, Tuning
from driftline.concurrency.tasks import in_thread
from driftline.inference.training.block_trainer import BlockTrainer, TunedBlock
from driftline.inference.trunks.trunk import Trunk
from driftline.learning.labelled_frame import Desk
from driftline.learning.head_rounds import Classifier, tuned_features

NEW_LABELS = 1500
"""Between one attempt and the next. A person's answer counts as `ANSWER_WORTH` of them."""
ANSWER_WORTH = 15
GOOD_ENOUGH = 0.9
SPARE_CORES = 0.8
JUDGING = 150

_CROPS = 400
_EPOCHS = 3
_WEIGHT = 0.02


async def fine_tune(
    desk: Desk, trunk: Trunk, heads: Heads, examples: Sequence[CropExample]
) -> Classifier:
    """The same heads, and one more on a tuned block. It learns people's crops and the newest."""
    examples = sorted(examples, key=lambda example: example.sample is not None)[-_CROPS:]
    parent = heads.tuning.block if heads.tuning else None
    trainer = await in_thread(BlockTrainer, trunk, parent, len(heads.classes))
    crops = await in_thread(lambda: np.stack([unpack(example.crop) for example in examples]))
    classes = np.array([heads.classes.index(example.label) for example in examples])
    weights = np.array([example.weight for example in examples])
    await desk.in_slack(trainer.steps(crops, classes, weights, _EPOCHS), _WEIGHT)
    data = trainer.snapshot()
    block = await in_thread(TunedBlock.load, trunk, data)
    features = await desk.in_slack(tuned_features(block, examples), _WEIGHT)
    tuned = [replace(e, features=(row,)) for e, row in zip(examples, features, strict=True)]
    head = await in_thread(fit_exit, tuned, heads.classes, desk.bank.active, 0)
    return Classifier(replace(heads, tuning=Tuning(data, head)), block)
