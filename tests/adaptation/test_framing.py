import numpy as np
import pytest

from driftline.adaptation.framing import Framing, FramingChooser, serving_sides

SMALL, MIDDLE, FULL = serving_sides(640)
WIDE = (3840, 1080)
SIZES = [(640, 480), (1920, 1080), (3840, 2160), (1080, 1920), WIDE, (600, 2400), (65, 17)]


def holds(window, box):
    return bool(np.all(np.array(window[:2]) <= box[:2]) and np.all(box[2:] <= np.array(window[2:])))


@pytest.mark.parametrize(
    ("size", "count"), [((640, 480), 1), ((3840, 2160), 1), ((1080, 1920), 1), (WIDE, 4)]
)
def test_only_a_long_frame_is_cut_into_tiles_and_the_whole_comes_first(size, count):
    tiles = Framing(size, FULL).tiles()
    assert (tiles[0], len(tiles)) == ((0, 0, *size), count)


@pytest.mark.parametrize("is_zoomed", [False, True])
@pytest.mark.parametrize("size", SIZES)
def test_a_small_object_anywhere_is_whole_in_a_tile_its_pass_and_its_close_up(size, is_zoomed):
    framing = Framing(size, FULL, is_zoomed)
    tiles = framing.tiles()[1:] or framing.tiles()
    side = min(size) / 12
    for turn, corner in enumerate(np.random.default_rng(0).uniform(0, 1, (50, 2))):
        box = np.tile(corner * (np.array(size) - side), 2) + np.array((0, 0, side, side))
        assert any(holds(tile, box) for tile in tiles)
        for window in (framing.window(box[None], turn), framing.close_up(box, 1 / 4)):
            assert holds(window, box)
            assert holds(framing.whole, np.array(window))


def test_objects_too_far_apart_for_one_pass_take_turns():
    boxes = np.array([(50, 500, 150, 800), (3600, 500, 3700, 800)])
    windows = [Framing(WIDE, FULL).window(boxes, turn) for turn in range(4)]
    assert [[holds(w, box) for box in boxes] for w in windows] == [[True, False], [False, True]] * 2


def test_passes_that_want_nothing_in_particular_go_round_every_tile():
    framing = Framing(WIDE, FULL)
    assert {framing.window(np.zeros((0, 4)), turn) for turn in range(3)} == set(framing.tiles()[1:])


def noted(chooser, side_px, count, *, sure=True):
    boxes = np.tile(np.float32((0, 0, side_px, side_px)), (count, 1))
    chooser.note(boxes, np.full(count, sure), (640, 360))
    return chooser


@pytest.mark.parametrize(
    ("side_px", "count", "sure", "side"),
    [
        pytest.param(150, 2, True, MIDDLE, id="too few to tell"),
        pytest.param(150, 20, True, SMALL, id="large"),
        pytest.param(80, 20, True, MIDDLE, id="middling"),
        pytest.param(30, 20, True, FULL, id="small"),
        pytest.param(150, 20, False, FULL, id="large but doubtful, as in the dark"),
    ],
)
def test_the_teachers_size_follows_the_objects_that_it_finds(side_px, count, sure, side):
    assert noted(FramingChooser(640), side_px, count, sure=sure).framing((1280, 720)).side == side


def test_the_smaller_objects_decide_until_they_are_long_past():
    chooser = noted(noted(FramingChooser(640), 30, 10), 150, 20)
    assert chooser.framing((1280, 720)).side == FULL
    assert noted(chooser, 150, 500).framing((1280, 720)).side == SMALL


@pytest.mark.parametrize(("size", "is_zoomed"), [((3840, 2160), True), ((640, 360), False)])
def test_tiny_objects_are_zoomed_in_on_only_where_the_frame_has_the_pixels(size, is_zoomed):
    assert noted(FramingChooser(640), 10, 20).framing(size).is_zoomed == is_zoomed
