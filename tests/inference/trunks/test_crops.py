import numpy as np

from driftline.inference.trunks.crops import crop_boxes


def picture():
    image = np.zeros((100, 200, 3), np.uint8)
    image[20:60, 50:150] = (10, 20, 30)
    return image


def test_a_crop_is_its_box_and_a_margin_adds_the_surroundings():
    box = np.array([[50.0, 20, 150, 60]])
    assert (crop_boxes(picture(), box, 16) == (10, 20, 30)).all()
    (wider,) = crop_boxes(picture(), box, 16, margin=0.25)
    assert (wider[0, 0].tolist(), wider[8, 8].tolist()) == ([0, 0, 0], [10, 20, 30])


def test_boxes_that_are_outside_empty_or_nonsense_still_give_crops():
    boxes = np.array([[-9, -9, 5, 5], [500, 500, 600, 600], [60, 30, 60, 30], [np.nan] * 4])
    assert crop_boxes(picture(), boxes, 8)[:, 0, 0, 0].tolist() == [0, 0, 10, 0]
    assert crop_boxes(picture(), boxes[:0], 8).shape == (0, 8, 8, 3)
