import numpy as np
import pytest

from driftline.adaptation.foreground_demand import Activity, ForegroundDemand

MOTION = Activity(is_unexplained=True)


def passes(demand, activity, from_s, to_s, *, fps=5, is_fruitful=False, arrivals=0):
    """The times of the passes that it wants, each of which it gets."""
    times = []
    for time_s in np.arange(from_s * fps, to_s * fps) / fps:
        demand.note_arrivals(arrivals)
        if demand.wants(activity, time_s):
            demand.note_pass(time_s, is_fruitful=is_fruitful)
            times.append(time_s)
    return times


def test_no_pass_is_wanted_while_all_is_still_or_explained():
    assert passes(ForegroundDemand(), Activity(), 0, 60) == []


def test_motion_is_owed_its_pass_even_after_it_has_stopped():
    demand = ForegroundDemand()
    assert demand.wants(MOTION, 0)
    assert passes(demand, Activity(), 2, 60) == [2]


def test_a_new_scene_gets_a_pass_for_each_tile_though_nothing_moves():
    demand = ForegroundDemand()
    demand.survey(3)
    assert passes(demand, Activity(), 0, 60) == [0, 0.2, 0.4]


@pytest.mark.parametrize(("fps", "count"), [(1, 10), (5, 50), (30, 60)])
def test_a_visitor_is_looked_at_on_every_frame_that_shows_something_new(fps, count):
    assert len(passes(ForegroundDemand(), Activity(is_following=True), 0, 10, fps=fps)) == count


def test_fruitless_passes_thin_out_but_never_so_far_that_a_walker_could_cross():
    gaps = np.diff(passes(ForegroundDemand(), MOTION, 0, 60))
    assert gaps[0] < 0.5
    assert 0.9 < gaps[-1] <= gaps.max() < 1.3


def test_a_pass_that_finds_something_or_a_calm_spell_restores_the_full_rate():
    for from_s, is_fruitful in ((20, True), (30, False)):
        demand = ForegroundDemand()
        passes(demand, MOTION, 0, 20)
        assert np.diff(passes(demand, MOTION, from_s, 40, is_fruitful=is_fruitful))[0] < 0.5


def test_what_only_sways_as_usual_is_still_looked_at_now_and_then():
    assert 3 <= len(passes(ForegroundDemand(), Activity(is_muffled=True), 0, 60)) <= 20


def test_the_wait_for_a_pass_is_counted_from_when_it_was_first_wanted():
    demand = ForegroundDemand()
    assert all(demand.wants(MOTION, time_s) for time_s in (5, 6, 7))
    assert demand.wanted_since_s == 5
    demand.note_pass(7, is_fruitful=False)
    assert demand.wanted_since_s is None


@pytest.mark.parametrize(("is_all_trusted", "counts"), [(True, (2, 8)), (False, (50, 130))])
def test_a_busy_camera_gets_few_passes_only_if_every_class_is_trusted(is_all_trusted, counts):
    demand = ForegroundDemand()
    traffic = MOTION._replace(is_all_trusted=is_all_trusted)
    passes(demand, traffic, 0, 120, arrivals=1)
    assert demand.is_busy
    assert counts[0] <= len(passes(demand, traffic, 120, 240, arrivals=1)) <= counts[1]
    assert passes(demand, traffic, 600, 601)[0] == 600
    assert not demand.is_busy


def test_small_passes_make_way_for_training_after_the_first_seconds_of_drift_but_not_for_ever():
    demand = ForegroundDemand()
    passes(demand, Activity(is_all_trusted=True), 0, 10, arrivals=1)
    drifted = Activity(is_following=True, is_reduced=True)
    assert len(passes(demand, drifted, 10, 13)) == 15
    gaps = np.diff(passes(demand, drifted, 15, 45, arrivals=1))
    assert len(passes(demand, drifted, 80, 83, arrivals=1)) == 15
    assert 1 < gaps.min() <= gaps.max() < 2


@pytest.mark.parametrize(
    ("dismissed", "later_s", "area", "is_pressing"),
    [
        pytest.param([], 1, 100, True, id="the first motion"),
        pytest.param([], 1, 0, False, id="only those who are followed already"),
        pytest.param([100, 100], 1, 100, False, id="wind in which passes found nothing"),
        pytest.param([100] * 9, 20, 100, False, id="the next gust"),
        pytest.param([100] * 9, 600, 100, True, id="as much, long after the wind"),
        pytest.param([100] * 9, 1, 300, True, id="something larger than the wind"),
        pytest.param([100], 1, 110, True, id="someone who was half in the picture"),
    ],
)
def test_the_motion_that_may_go_out_of_turn(dismissed, later_s, area, is_pressing):
    demand = ForegroundDemand()
    for time_s, each in enumerate(dismissed):
        demand.wants(MOTION, time_s)
        demand.note_pass(time_s, is_fruitful=False)
        demand.note_strange(each, is_empty=True)
    demand.wants(MOTION, len(dismissed) + later_s)
    demand.note_strange(area, is_empty=False)
    assert demand.is_pressing == is_pressing


@pytest.mark.parametrize(("is_all_trusted", "is_pressing"), [(True, False), (False, True)])
def test_a_busy_road_presses_only_for_what_its_student_may_not_know(is_all_trusted, is_pressing):
    demand = ForegroundDemand()
    demand.note_arrivals(20)
    demand.wants(Activity(is_unexplained=True, is_all_trusted=is_all_trusted), 0)
    demand.note_strange(100, is_empty=False)
    assert demand.is_pressing == is_pressing
