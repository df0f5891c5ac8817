import numpy as np
import pytest

from driftline.analytics.appearance import describe, difference

BOX = np.array([[40, 20, 60, 80]], np.float32)
RED, BLUE = (150, 40, 40), (40, 50, 140)


def view(top=RED, bottom=BLUE, ground=(90, 140, 80), light=1.0, *, grey=False, boxes=BOX):
    background = np.full((100, 100, 3), ground, np.uint8)
    picture = background.copy()
    picture[20:50, 43:57] = top
    picture[50:80, 43:57] = bottom
    both = np.stack([picture, background]) * light
    if grey:
        both[:] = both.mean(axis=3, keepdims=True)
    return describe(*both.astype(np.uint8), boxes)


@pytest.mark.parametrize(
    ("other", "is_alike"),
    [
        pytest.param({"ground": (200, 200, 220)}, True, id="on other ground"),
        pytest.param({"light": 0.9}, True, id="in less light"),
        pytest.param({"boxes": BOX + 2}, True, id="loosely boxed"),
        pytest.param({"top": (220, 220, 220)}, False, id="another coat"),
        pytest.param({"top": BLUE, "bottom": RED}, False, id="the colours swapped"),
    ],
)
def test_only_the_same_clothes_look_alike(other, is_alike):
    looks = difference(view(), view(**other))
    assert looks.in_colour
    assert looks.distance < 0.28 if is_alike else looks.distance > 0.4


@pytest.mark.parametrize("plain", [{"grey": True}, {"boxes": np.array([[45, 40, 55, 60]])}])
def test_infrared_and_small_boxes_are_compared_by_brightness_alone(plain):
    assert not difference(view(), view(**plain)).in_colour


def test_a_box_outside_the_picture_has_no_description_and_disturbs_no_other():
    boxes = np.array([[-30, 0, -5, 50], *BOX, [np.nan] * 4, [90, 90, 500, 500]], np.float32)
    outside, inside, broken, cut_off = view(boxes=boxes)
    assert (outside, [inside], broken, bool(cut_off)) == (b"", view(), b"", True)
    assert view(boxes=BOX[:0]) == []
