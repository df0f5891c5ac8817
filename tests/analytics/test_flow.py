import cv2
import numpy as np
import pytest

from driftline.analytics.flow import carried

BOX = np.float32((100, 60, 140, 150))


def noise(seed, size, levels):
    cells = np.random.default_rng(seed).uniform(*levels, (12, 12))
    return cv2.resize(cells, size).astype(np.uint8)


GROUND = noise(0, (320, 240), (130, 220))


def showing(box):
    x1, y1, x2, y2 = box.astype(int)
    picture = GROUND.copy()
    picture[y1:y2, x1:x2] = noise(1, (x2 - x1, y2 - y1), (0, 110))
    return picture


@pytest.mark.parametrize(
    ("change", "guess"),
    [
        pytest.param((0, 0, 0, 0), (0, 0), id="stays"),
        pytest.param((6, -3, 6, -3), (0, 0), id="walks"),
        pytest.param((60, 0, 60, 0), (56, 0), id="runs as it did before"),
        pytest.param((-2, -4, 2, 4), (0, 0), id="comes nearer"),
    ],
)
def test_a_box_goes_with_an_object_that(change, guess):
    moved = BOX + np.float32(change)
    box = carried(showing(BOX), showing(moved), GROUND, BOX, np.array(guess))
    assert box == pytest.approx(moved, abs=1.5)


def test_a_loose_box_goes_with_its_object_and_not_with_the_ground_around_it():
    loose = BOX + np.float32((-35, -25, 35, 25))
    box = carried(showing(BOX), showing(BOX + 5), GROUND, loose, np.zeros(2))
    assert (box[:2] + box[2:]) / 2 == pytest.approx((BOX[:2] + BOX[2:]) / 2 + 5, abs=1.5)


@pytest.mark.parametrize("box", [BOX, (-50, -50, -10, -10), (300, 200, 400, 300), (9, 9, 9, 9)])
def test_with_nothing_to_follow_a_box_keeps_its_course(box):
    flat = np.full_like(GROUND, 90)
    box = np.float32(box)
    assert carried(flat, flat, flat, box, np.array((4, 2))) == pytest.approx(
        box + np.tile((4, 2), 2)
    )
