import numpy as np
import pytest

from driftline.analytics.standings import Standings
from driftline.domain.detections import Detections
from driftline.domain.results import Standing
from driftline.domain.second_look import SecondLook, Verdict

GROUND = np.random.default_rng(0).integers(0, 256, (120, 400, 3), np.uint8)
LOOKS = np.random.default_rng(1).integers(0, 256, (60, 24, 3), np.uint8)
AGREES, NOTHING = SecondLook(Verdict.AGREES), SecondLook(Verdict.NOTHING)
ANIMAL = SecondLook(Verdict.OTHER_CLASS)


def at(*lefts):
    boxes = np.float32([(x, 30, x + 24, 90) for x in lefts])
    count = len(lefts)
    return Detections(boxes, np.ones(count), np.zeros(count, np.int64), np.arange(count) + 1)


def painted(*lefts):
    picture = GROUND.copy()
    for x in lefts:
        picture[30:90, x : x + 24] = LOOKS
    return picture


def after(lefts, *, is_painted=True, background=GROUND, **settings):
    """Of one track, with a frame for each of `lefts`, five to the second."""
    standings = Standings()
    for n, x in enumerate(lefts):
        standings.see(at(x), painted(x) if is_painted else GROUND, background, n / 5, **settings)
    return standings


def standing(standings, time_s=1.0, trusted=()):
    return standings.judge(at(0), 1, trusted, (), time_s)[0]


@pytest.mark.parametrize(
    ("lefts", "settings", "has_moved"),
    [
        pytest.param([10, 20, 30], {}, True, id="a walker"),
        pytest.param([10] * 9, {}, True, id="one who has arrived and stands"),
        pytest.param([10] * 2, {}, False, id="a flash"),
        pytest.param([10], {"is_sparse": True}, True, id="a passer-by's only frame"),
        pytest.param([10], {"background": None}, True, id="a photograph"),
        pytest.param([10, 12, 9] * 9, {"is_painted": False}, False, id="a parked car's jitter"),
        pytest.param([10, 40, 70], {"is_painted": False}, False, id="a box that slips along a row"),
    ],
)
def test_only_what_has_moved_or_arrived_is_more_than_scenery(lefts, settings, has_moved):
    expected = Standing.UNCONFIRMED if has_moved else Standing.SCENERY
    assert standing(after(lefts, **settings)) is expected


def test_scenery_that_a_headlight_sweeps_later_has_not_arrived():
    standings = after([10] * 20, is_painted=False)
    for time_s in np.arange(4, 8, 0.2):
        standings.see(at(10), painted(10), GROUND, time_s)
    assert standing(standings, 8) is Standing.SCENERY


@pytest.mark.parametrize(
    ("looks", "sightings", "is_confirmed"),
    [
        pytest.param([], 1, False, id="one pass"),
        pytest.param([], 20, False, id="passes, before any close-up"),
        pytest.param([AGREES], 1, True, id="a close-up that agrees"),
        pytest.param([NOTHING], 2, False, id="a blank close-up"),
        pytest.param([NOTHING], 20, True, id="many passes, where close-ups are blank"),
        pytest.param([ANIMAL], 20, False, id="many passes, where a close-up shows an animal"),
        pytest.param([ANIMAL, ANIMAL, AGREES], 20, False, id="one lucky close-up among several"),
        pytest.param([ANIMAL, AGREES, AGREES], 1, True, id="one unlucky close-up among several"),
    ],
)
def test_a_visitor_is_confirmed_by_independent_evidence(looks, sightings, is_confirmed):
    standings = after([10, 20, 30])
    for look in looks:
        standings.note_close_up(1, look, 0.5)
    standings.note_sightings([1] * sightings)
    assert (standing(standings) is Standing.CONFIRMED) == is_confirmed


def test_a_confirmation_is_never_taken_back():
    standings = after([10, 20, 30])
    standings.note_close_up(1, AGREES, 0.5)
    assert standing(standings) is Standing.CONFIRMED
    for time_s in (2, 3, 4):
        standings.note_close_up(1, ANIMAL, time_s)
    assert (standing(standings, 5), standings.refuted([1])) == (Standing.CONFIRMED, {})


def test_a_trusted_students_word_stands_once_a_close_up_has_had_time_to_deny_it():
    standings = after([10, 20, 30])
    assert standing(standings, 0.6, trusted={0}) is Standing.UNCONFIRMED
    assert standing(standings, 3, trusted={1}) is Standing.UNCONFIRMED
    assert standing(standings, 3, trusted={0}) is Standing.CONFIRMED


def test_scenery_is_never_confirmed_whoever_vouches_for_it():
    standings = after([10] * 20, is_painted=False)
    standings.note_close_up(1, AGREES, 1)
    standings.note_sightings([1] * 20)
    assert standing(standings, 60, trusted={0}) is Standing.SCENERY


def test_a_post_is_dismissed_by_its_second_blank_close_up():
    standings = after([10] * 5, is_painted=False)
    assert [standings.note_close_up(1, NOTHING, time_s) for time_s in (1, 2)] == [False, True]
    assert standings.refuted([1]) == {1: None}


def test_a_visitor_gets_its_close_up_before_scenery_does_and_neither_gets_more_than_it_needs():
    standings = Standings()
    for n, x in enumerate((10, 20, 30)):
        standings.see(at(300, x), painted(x), GROUND, n / 5)
    rows = []
    for time_s in (1, 3, 5):
        rows.append(row := standings.next_close_up(at(300, 30), (), time_s))
        if row is not None:
            standings.note_close_up(row + 1, AGREES, time_s)
    assert rows == [1, 0, None]


@pytest.mark.parametrize("trusted", [(), {0}])
def test_what_only_appeared_as_a_lit_bush_does_needs_a_close_up_to_agree(trusted):
    standings = after([10] * 9)
    standings.note_sightings([1] * 20)
    for time_s in (2, 3):
        standings.note_close_up(1, NOTHING, time_s)
    assert standing(standings, 9, trusted) is Standing.UNCONFIRMED
    standings.see(at(30), painted(30), GROUND, 10)
    assert standing(standings, 10, trusted) is Standing.CONFIRMED


@pytest.mark.parametrize(
    ("first_s", "sure", "is_hidden"), [(0, (), False), (9, (), True), (9, [2], False)]
)
def test_unsure_scenery_that_turns_up_later_waits_for_a_close_up(first_s, sure, is_hidden):
    standings = after([10], is_painted=False)
    standings.see(at(10, 300), GROUND, GROUND, first_s)
    standings.note_sightings([2], sure)
    assert (2 in standings.refuted([2])) == is_hidden
    standings.note_close_up(2, SecondLook(Verdict.UNSURE), first_s + 1)
    assert not standings.refuted([2])
