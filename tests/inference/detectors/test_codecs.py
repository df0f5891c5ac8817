import numpy as np
import pytest

from driftline.inference.detectors.codecs import QueryCodec, input_shape, queries_agree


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


@pytest.mark.parametrize(("side", "tops"), [(320, (60, 70)), (1280, (90, 90))])
def test_a_model_that_sags_has_its_boxes_lifted_only_in_a_short_input(side, tops):
    codec = QueryCodec(("person",), 640, True, 1, sags=True)
    image = np.zeros((360, 640, 3), np.uint8)
    boxes = np.float32([(0.5, 0.5, 0.1, 0.5), (0.2, 0.75, 0.1, 0.5)])
    found = codec.decode([np.ones((2, 1), np.float32), boxes], codec.encode(image, side), image)
    whole, cut_off = sorted(found.boxes.tolist(), reverse=True)
    assert tops[0] <= whole[1] <= tops[1]
    assert cut_off[3] == 360
