import numpy as np
import torch

from driftline.adaptation.agreement import tally_boxes, total
from driftline.adaptation.examples import FrameExample
from driftline.inference.student_compiler import StudentCompiler, load_weights, save_weights
from driftline.inference.training.patches import PatchSampler
from driftline.inference.training.student_trainer import StudentTrainer, mean_weights
from tests.support.labelled import boxes_at, labels_of


def frame(rng):
    background = rng.integers(90, 130, (128, 160, 3), np.uint8)
    picture, found = background.copy(), boxes_at(0)
    found.boxes[:] += np.tile(rng.integers(10, 100, 2), 2)
    x1, y1, x2, y2 = found.boxes[0].astype(int)
    picture[y1:y2, x1:x2] = 230
    return FrameExample.of(picture, background, labels_of(found))


def test_the_mean_of_two_jobs_from_one_parent_finds_objects_once_compiled():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)

    def train(parent, steps):
        trainer = StudentTrainer(1, parent, experience=0 if parent is None else 500)
        sampler = PatchSampler([frame(rng) for _ in range(12)], [], 1, rng)
        for _ in range(steps):
            trainer.step(sampler.batch(4))
        return trainer.snapshot()

    parent = train(None, 70)
    weights = load_weights(save_weights(mean_weights([train(parent, 15), train(parent, 15)])))
    student = StudentCompiler().compile(weights, (160, 128))
    unseen = [frame(rng) for _ in range(10)]
    assert total(tally_boxes(student.detect(*e.pixels()), e.labels) for e in unseen).value > 0.8
