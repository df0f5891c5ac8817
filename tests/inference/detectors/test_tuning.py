import numpy as np
import pytest

from driftline.domain.detections import Proposals
from driftline.inference.detectors.tuning import Comparison, compare


def seen(*objects):
    rows = np.array(objects, np.float32).reshape(-1, 3)
    boxes = rows[:, :1] + np.array([0, 0, 10, 10], np.float32)
    return [Proposals(boxes, rows[:, 1:], ("car", "bus"))]


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        (seen((1, 0.8, 0)), Comparison(2, 2)),
        (seen((0, 0.9, 0), (1, 0.9, 0), (50, 0.3, 0)), Comparison(2, 2)),
        (seen(), Comparison(0, 1)),
        (seen((6, 0.9, 0)), Comparison(0, 2)),
        (seen((0, 0, 0.9)), Comparison(0, 2)),
        (seen((0, 0.5, 0)), Comparison(0, 1)),
        (seen((0, 0.9, 0), (50, 0.9, 0)), Comparison(2, 3)),
    ],
    ids=["close", "doubled", "missed", "moved", "other class", "faded", "invented"],
)
def test_an_object_is_confirmed_by_one_of_like_place_class_and_score(ours, expected):
    assert compare(ours, seen((0, 0.9, 0))) == expected
