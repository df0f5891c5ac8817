import numpy as np
import pytest

from driftline.analytics.background import SHRINK
from driftline.analytics.unexplained import UnexplainedMotion
from driftline.domain.boxes import no_boxes

GROUND = np.full((60, 100, 3), 120, np.uint8)
HEDGE = (10, 10, 30, 30)
DOOR = (60, 20, 66, 40)
LEAF = (120, 170, 120)
COAT = (200, 60, 60)


def showing(*patches):
    small = GROUND.copy()
    for (x1, y1, x2, y2), colour in patches:
        small[y1:y2, x1:x2] = colour
    return small


def pixels(*cells):
    return np.float32(cells).reshape(-1, 4) * SHRINK


def find(motion, small, time_s=10.0, previous=GROUND, explained=()):
    return motion.find(small, previous, GROUND, pixels(*explained), time_s)


def taught(small, objects=(), region=None):
    """After ten seconds of passes that found only `objects` in that picture."""
    motion = UnexplainedMotion()
    for time_s in np.arange(0, 10, 0.5):
        find(motion, small, time_s)
        motion.clear(small, GROUND, pixels(*objects), region)
    return motion


def test_what_moves_is_boxed_largest_first():
    found = find(UnexplainedMotion(), showing((DOOR, COAT), (HEDGE, LEAF)))
    assert found.patches.tolist() == pixels(HEDGE, DOOR).tolist()


@pytest.mark.parametrize(
    ("small", "settings"),
    [
        pytest.param(showing((DOOR, 128)), {}, id="noise"),
        pytest.param(showing(((5, 5, 6, 6), COAT)), {}, id="a speck"),
        pytest.param(showing((DOOR, COAT)), {"explained": [DOOR]}, id="a student's object"),
        pytest.param(showing((DOOR, COAT)), {"previous": showing((DOOR, COAT))}, id="one at rest"),
        pytest.param(showing((DOOR, COAT)), {"previous": GROUND[:30]}, id="a change of size"),
    ],
)
def test_nothing_is_unexplained_about(small, settings):
    assert not len(find(UnexplainedMotion(), small, **settings).patches)


def test_a_hedge_in_which_the_teacher_finds_nothing_is_only_muffled_motion():
    hedge = showing((HEDGE, LEAF))
    found = find(taught(hedge), hedge)
    assert (len(found.patches), found.is_muffled) == (0, True)


@pytest.mark.parametrize(
    ("patch", "time_s"),
    [
        pytest.param(((15, 12, 21, 28), COAT), 10, id="a coat in front of it"),
        pytest.param((DOOR, LEAF), 10, id="its colour elsewhere"),
        pytest.param((HEDGE, LEAF), 900, id="itself, long after the wind dropped"),
    ],
)
def test_a_known_hedge_does_not_excuse(patch, time_s):
    found = find(taught(showing((HEDGE, LEAF))), showing(patch), time_s)
    assert found.patches.tolist() == pixels(patch[0]).tolist()


@pytest.mark.parametrize(("every_s", "is_usual"), [(1, True), (30, False)])
def test_a_place_stays_usual_while_it_sways_but_not_for_a_rare_passer_by(every_s, is_usual):
    hedge = showing((HEDGE, LEAF))
    motion = taught(hedge)
    for time_s in range(10, 600, every_s):
        found = find(motion, hedge, time_s)
    assert (not len(found.patches)) == is_usual


@pytest.mark.parametrize(
    ("small", "settings"),
    [
        pytest.param(showing((DOOR, COAT)), {"objects": [DOOR]}, id="an object that it found"),
        pytest.param(showing((DOOR, COAT)), {"region": (0, 0, 160, 240)}, id="what it never saw"),
        pytest.param(showing(((0, 0, 100, 40), COAT)), {}, id="a change of light"),
    ],
)
def test_a_pass_does_not_make_usual(small, settings):
    assert len(find(taught(small, **settings), showing((DOOR, COAT))).patches) == 1


def test_rain_makes_a_bounded_number_of_patches():
    drops = [((x, y, x + 2, y + 3), 250) for x in range(0, 96, 6) for y in range(0, 54, 6)]
    motion = UnexplainedMotion()
    assert 0 < len(motion.find(showing(*drops), GROUND, GROUND, no_boxes(), 0).patches) <= 20
