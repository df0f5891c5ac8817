import numpy as np

from driftline.adaptation.agreement import Tally
from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.drift import DriftTest
from driftline.adaptation.policies import make_policy
from driftline.adaptation.progress import Progress


def look(level):
    return np.full((64, 3), level, np.float32)


def frames_until_settled(test, **tallies):
    frames = 0
    while not test.settled:
        test.add(tallies)
        frames += 1
    return frames


def test_only_the_stage_that_is_hurt_has_an_impact():
    test = DriftTest({"detect": 0.8, "type": 0.9})
    assert frames_until_settled(test, detect=Tally(0, 4), type=Tally(8, 1)) == 3
    assert test.impacts() == {"detect": 0.8}


def test_the_sample_grows_while_the_score_is_in_doubt():
    clear, doubtful = DriftTest({"detect": 0.8}), DriftTest({"detect": 0.8})
    quick = frames_until_settled(clear, detect=Tally(5, 0))
    assert quick < frames_until_settled(doubtful, detect=Tally(3.5, 1.5))
    assert clear.impacts() == doubtful.impacts() == {}


def test_an_empty_scene_is_no_drift():
    test = DriftTest({"detect": 0.8})
    assert frames_until_settled(test, detect=Tally()) == 3
    assert test.impacts() == {}


def test_a_good_model_settles_and_a_later_decline_is_noticed():
    progress = Progress()
    while progress.learning:
        progress.observe(Tally(10, 0.5))
        progress.finish_round(0.0)
    assert not progress.is_slipping
    for _ in range(10):
        progress.observe(Tally(4, 6))
    assert progress.is_slipping


def test_impact_lasts_until_most_of_it_is_won_back():
    progress = Progress()
    progress.begin(0.7, lost_from=0.8)
    for right, hurt in ((3, True), (8, False)):
        for _ in range(10):
            progress.observe(Tally(right, 10 - right))
        assert (progress.impact is not None) == hurt


def test_one_long_dusk_makes_one_condition_and_is_recognised_next_time():
    bank = ConditionBank()
    bank.absorb(look(140))
    for second, level in enumerate(range(140, 30, -1)):
        if not bank.is_familiar(look(level)):
            if bank.deserves_its_own(look(level), second, abrupt=False):
                bank.add_condition(look(level), second)
            bank.absorb(look(level))
    stored, bank = bank.to_json(), ConditionBank()
    bank.restore(stored)
    assert [condition.number for condition in bank.conditions.values()] == [1, 2]
    assert bank.recognise(look(138)) == 1
    bank.active = 1
    assert bank.recognise(look(35)) == 2


def test_a_lorry_that_fills_a_third_of_the_picture_is_no_new_lighting():
    bank, covered = ConditionBank(), look(140)
    bank.absorb(look(140))
    covered[:21] = 20
    assert bank.is_familiar(covered)


def test_the_periodic_timer_fires_every_fifty_seconds_from_its_phase():
    policy = make_policy("periodic:17")
    assert [time_s for time_s in range(150) if policy.retrains(time_s)] == [17, 67, 117]


def test_one_object_at_a_time_is_enough_to_recover_on():
    progress = Progress()
    progress.begin(0.8, lost_from=0.9)
    for _ in range(20):
        progress.observe(Tally(1, 0))
    assert progress.impact is None


def test_a_winner_that_awaits_approval_is_no_recovery():
    progress = Progress()
    progress.begin(0.8, lost_from=0.9)
    while progress.learning:
        progress.finish_round(0.7, waiting=True)
    assert progress.impact == 0.8
