import numpy as np
import pytest

from driftline.scheduling.foreground import LONGEST_WAIT_S, SITE_SHARE, ForegroundBudget

SPAN_S = 60


def greedy(costs_s, cores=2, explained=()):
    """When each camera's passes begin, if it takes one whenever it may."""
    budget = ForegroundBudget(cores)
    starts = [[] for _ in costs_s]
    ends = {}
    for now_s in np.arange(0, SPAN_S, 0.02).tolist():
        for n, cost_s in enumerate(costs_s):
            if n in ends and ends[n] <= now_s:
                budget.spend(str(n), cost_s, ends.pop(n), is_unexplained=n not in explained)
            if n not in ends and budget.allowance_s(str(n), now_s) is not None:
                starts[n].append(now_s)
                ends[n] = now_s + cost_s
    return starts


def cores_taken(starts, costs_s):
    return np.array([len(each) for each in starts]) * costs_s / SPAN_S


@pytest.mark.parametrize(("cameras", "cores"), [(1, 1), (3, 2), (12, 2), (30, 4)])
def test_cameras_that_all_want_it_use_the_sites_share_and_no_more(cameras, cores):
    costs_s = np.random.default_rng(cameras).uniform(0.07, 0.25, cameras).tolist()
    taken = cores_taken(greedy(costs_s, cores), costs_s)
    assert 0.85 < taken.sum() / (cores * SITE_SHARE) < 1.1


def test_one_camera_never_takes_a_whole_core_however_many_there_are():
    assert cores_taken(greedy([0.1], cores=16), [0.1])[0] < 0.95


def test_cameras_get_equal_time_whatever_their_passes_cost():
    costs_s = [0.075, 0.075, 0.15, 0.3]
    taken = cores_taken(greedy(costs_s), costs_s)
    assert taken.min() > 0.9 * taken.max()


def test_a_camera_that_may_be_missing_a_visitor_gets_more_than_one_that_has_confirmed_its_own():
    counts = [len(each) for each in greedy([0.1] * 6, explained={0})]
    assert counts[1] / counts[0] == pytest.approx(2, rel=0.1)


def test_twelve_moving_cameras_on_two_cores_are_thinned_and_none_is_dropped():
    for starts in greedy([0.1] * 12, explained={0}):
        assert np.diff([0, *starts, SPAN_S]).max() <= LONGEST_WAIT_S


def test_passes_shrink_in_a_crowd_and_grow_again_once_it_has_gone_quiet():
    budget = ForegroundBudget(2)
    alone_s = budget.allowance_s("door", 0)
    for n in range(11):
        budget.spend(str(n), 0.1, 0.1, is_unexplained=True)
    assert 0 < budget.allowance_s("door", 0.2) < alone_s / 4
    assert budget.allowance_s("door", 10) == alone_s


def test_a_quiet_spell_saves_up_nothing():
    budget = ForegroundBudget(1)
    budget.spend("door", 0.2, 3600, is_unexplained=True)
    assert budget.allowance_s("door", 3600) is None


def test_a_visitor_does_not_wait_for_the_last_pass_to_be_paid_for():
    budget = ForegroundBudget(1)
    budget.spend("door", 0.2, 10, is_unexplained=True)
    assert budget.allowance_s("door", 10, is_pressing=True) == budget.allowance_s("door", 11)


@pytest.mark.parametrize(("span_s", "turns"), [(4, 16), (101, 36)])
def test_a_camera_that_always_presses_soon_goes_out_of_turn_only_seldom(span_s, turns):
    budget = ForegroundBudget(2)
    taken = 0
    for now_s in np.arange(0, span_s, 0.125).tolist():
        if budget.may_press("street", now_s):
            budget.note_pressed("street", now_s)
            taken += 1
    assert taken == turns
    assert budget.may_press("door", span_s)
