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
from driftline.learning.head_rounds import Classifier, tuned_features
from driftline.learning.slack import Slack

NEW_LABELS = 1500
"""Between one attempt and the next. A person's answer counts as `ANSWER_WORTH` of them."""
ANSWER_WORTH = 15
GOOD_ENOUGH = 0.9
SPARE_CORES = 0.8
"""It is tried only below this score and with this much slack, since the result is dear to serve."""
JUDGING = 150
"""Later crops that it is judged on. With fewer, a small gain could not be told from chance."""
WEIGHT = 0.02
"""Its claim on the slack, which is below every other."""

_CROPS = 400
_EPOCHS = 3
_LASTS_S = 60.0
"""An attempt is sized to take a core about this long."""


async def fine_tune(
    slack: Slack, trunk: Trunk, heads: Heads, examples: Sequence[CropExample], condition: int
) -> Classifier:
    """The same heads, and one more on a tuned block. It learns people's crops and the newest."""
    examples = sorted(examples, key=lambda example: example.sample is not None)[-_CROPS:]
    parent = heads.tuning.block if heads.tuning else None
    trainer = await in_thread(BlockTrainer, trunk, parent, len(heads.classes))
    crops = await in_thread(lambda: np.stack([unpack(example.crop) for example in examples]))
    classes = np.array([heads.classes.index(example.label) for example in examples])
    weights = np.array([example.weight for example in examples])
    async with slack.lockstep.lasting(_LASTS_S):
        await slack.run(trainer.steps(crops, classes, weights, _EPOCHS), WEIGHT)
    data = trainer.snapshot()
    block = await in_thread(TunedBlock.load, trunk, data)
    features = await slack.run(tuned_features(block, examples), WEIGHT)
    tuned = [replace(e, features=(row,)) for e, row in zip(examples, features, strict=True)]
    head = await in_thread(fit_exit, tuned, heads.classes, condition, 0)
    return Classifier(replace(heads, tuning=Tuning(data, head)), block)
