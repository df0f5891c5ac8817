"""Students that find many objects without training, and batches to train one on. Only torch."""

import numpy as np
import torch

from driftline.adaptation.examples import FrameExample
from driftline.inference.patterns import dead_leaves
from driftline.inference.student import StudentNet, decode, net_from
from driftline.inference.student_runner import Student
from driftline.inference.training.patches import PatchSampler
from tests.support.labelled import boxes_at, labels_of


def random_student(seed, labels=1, size=(96, 64)):
    seeded = torch.Generator().manual_seed(seed)
    weights = StudentNet(labels).state_dict()
    for value in weights.values():
        if value.ndim:
            value += (0.03 if value.ndim == 4 else 0.1) * torch.randn(value.shape, generator=seeded)
    weights["head.bias"][:labels] = 1
    return Student(weights, size)


def views(students):
    """A picture and a background for each."""
    pairs = [dead_leaves(2, *each.size[::-1], seed=n) for n, each in enumerate(students)]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def detect_with(net, picture, background):
    """In plain torch, apart from all that the product runs students with."""
    with torch.inference_mode():
        return decode(net(torch.tensor(picture[None]), torch.tensor(background[None]))[0].numpy())


def assert_as_alone(found, students):
    for ours, student, *view in zip(found, students, *views(students), strict=True):
        alone = detect_with(net_from(student.weights), *view)
        assert len(alone) > 0
        assert ours.labels.tolist() == alone.labels.tolist()
        np.testing.assert_allclose(ours.boxes, alone.boxes, atol=0.05)
        np.testing.assert_allclose(ours.scores, alone.scores, atol=1e-3)


def bright_square(rng):
    background = rng.integers(90, 130, (128, 160, 3), np.uint8)
    picture, found = background.copy(), boxes_at(0)
    found.boxes[:] += np.tile(rng.integers(10, 100, 2), 2)
    x1, y1, x2, y2 = found.boxes[0].astype(int)
    picture[y1:y2, x1:x2] = 230
    return FrameExample.of(picture, background, labels_of(found))


def batches(count, size=2):
    rng = np.random.default_rng(0)
    sampler = PatchSampler([bright_square(rng) for _ in range(6)], [], 1, rng)
    return [sampler.batch(size) for _ in range(count)]
