import numpy as np
import pytest

from driftline.inference.detectors.codecs import input_shape, queries_agree


@pytest.mark.parametrize(
    ("image", "side", "expected"),
    [
        ((1080, 1920), None, (352, 640)),
        ((200, 250), None, (192, 256)),
        ((200, 250), 500, (384, 512)),
        ((3, 900), None, (64, 640)),
        ((100, 100), 99_999, (1280, 1280)),
    ],
)
def test_frames_shrink_and_crops_stay_small_unless_a_side_is_asked_for(image, side, expected):
    assert input_shape(np.empty((*image, 3), np.uint8), 640, side) == expected


def test_queries_may_come_in_any_order_but_not_with_other_values():
    rng = np.random.default_rng(0)
    scores, boxes = rng.random((1, 20, 3)), rng.random((1, 20, 4))
    assert queries_agree([scores[:, ::-1], boxes[:, ::-1]], [scores, boxes])
    assert not queries_agree([scores[:, ::-1], boxes], [scores, boxes])
    assert not queries_agree([scores * np.nan, boxes], [scores, boxes])
