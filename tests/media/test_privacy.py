import numpy as np
import pytest

from driftline.analytics.masks import Masks
from driftline.media.pictures import ArrayPicture
from driftline.media.privacy import Privacy

LEFT = ((0, 0), (0.5, 0), (0.5, 1), (0, 1))
MIDDLE = ((0.25, 0), (0.6, 0), (0.6, 1), (0.25, 1))


@pytest.mark.parametrize("size", [None, (384, 216), (37, 21), (1280, 720)])
def test_nothing_under_a_mask_reaches_a_picture_of_any_size(size):
    plain = np.full((360, 640, 3), 200, np.uint8)
    secret = plain.copy()
    secret[:, :384] = np.random.default_rng(0).integers(0, 255, (360, 384, 3))
    privacy = Privacy([LEFT, MIDDLE])
    a, b = (privacy.cover(ArrayPicture(pixels)).rgb(size) for pixels in (plain, secret))
    assert np.array_equal(a, b)
    assert not a[:, : round(a.shape[1] * 0.6)].any()
    assert (a[:, -a.shape[1] // 4 :] == 200).all()
    assert (plain == 200).all()


def test_a_camera_without_masks_keeps_its_own_picture():
    picture = ArrayPicture(np.zeros((4, 4, 3), np.uint8))
    assert Privacy([]).cover(picture) is picture


def test_a_box_is_under_a_mask_if_its_foot_is():
    boxes = np.array([[0, 0, 20, 20], [40, 0, 90, 20], [-30, 90, 10, 130]], np.float32)
    assert Masks([LEFT]).cover(boxes, (100, 100)).tolist() == [True, False, True]
    assert not Masks([]).cover(boxes, (100, 100)).any()
