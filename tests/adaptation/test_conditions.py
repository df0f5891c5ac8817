import numpy as np
import pytest

from driftline.adaptation.agreement import Tally
from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.conditions import (
    Acquit,
    ConditionMonitor,
    Enter,
    Outdate,
    Recall,
    Retrain,
    SceneChanged,
    Settle,
    StageState,
)

DAY, CLOUD, DIM, NIGHT = (np.full((64, 3), level, np.float32) for level in (140, 125, 42, 30))
GOOD = StageState("detect", 0.9)
NOW = 1000.0
LOST = {"detect": pytest.approx(0.9)}


def by_day(knows_night=False):
    bank = ConditionBank()
    bank.absorb(DAY)
    if knows_night:
        bank.add_condition(NIGHT, 0)
        bank.active = 1
    monitor = ConditionMonitor(bank, "detect")
    assert not monitor.see(DAY, 0, cut=False)
    return monitor, bank


def change(monitor, lighting, stage=GOOD, cut=True):
    assert not monitor.see(lighting, NOW, cut=cut)
    assert monitor.see(lighting, NOW + 1, cut=False)
    return monitor.follow(lighting, NOW + 1, [stage])


def conclude(monitor, lighting, tally, rivals=None):
    while not monitor.doubt.test.settled:
        monitor.doubt.test.add({"detect": tally})
    assert monitor.rivals(lighting, NOW + 5) == set(rivals or ())
    decisions = monitor.conclude(lighting, NOW + 5, [GOOD], rivals or {})
    assert not monitor.is_attentive
    return decisions


@pytest.mark.parametrize("fps", [1, 5, 25])
@pytest.mark.parametrize(("lasts_s", "is_followed"), [(0.3, False), (1.5, True)])
def test_a_flash_is_no_change_at_any_rate(fps, lasts_s, is_followed):
    monitor, _ = by_day()
    times = [index / fps for index in range(3 * fps)]
    seen = [monitor.see(NIGHT if t < lasts_s else DAY, NOW + t, cut=t == 0) for t in times]
    assert any(seen) == is_followed
    assert not monitor.is_attentive


@pytest.mark.parametrize(
    ("lighting", "cut", "stage", "expected", "is_tested", "active"),
    [
        (NIGHT, True, GOOD, [], True, 1),
        (CLOUD, False, GOOD, [], True, 1),
        (CLOUD, False, GOOD._replace(is_degraded=True), [Outdate(NOW - 14)], False, 1),
        (NIGHT, True, GOOD._replace(is_pinned=True), [Enter(1)], False, 2),
        (NIGHT, True, GOOD._replace(baseline=None), [Enter(1)], False, 2),
        (NIGHT, True, GOOD._replace(has_model=False), [], False, 1),
        (NIGHT, True, GOOD._replace(is_taught=False), [SceneChanged({}, {})], False, 1),
    ],
)
def test_what_new_lighting_leads_to(lighting, cut, stage, expected, is_tested, active):
    monitor, bank = by_day()
    assert change(monitor, lighting, stage, cut) == expected
    assert (monitor.doubt is not None, bank.active) == (is_tested, active)
    assert bank.is_familiar(lighting) != is_tested


@pytest.mark.parametrize(
    ("tally", "expected", "active"),
    [
        (
            Tally(0, 10),
            [Enter(1), Retrain("detect", LOST["detect"], 0.9, NOW), SceneChanged(LOST, LOST)],
            2,
        ),
        (Tally(17, 3), [Enter(1), Settle("detect", 0.9), SceneChanged({}, LOST)], 2),
        (Tally(), [Enter(1), Retrain("detect", None, 0.9, NOW), SceneChanged({}, LOST)], 2),
        (Tally(10, 0), [Acquit("detect", Tally(30, 0))], 1),
    ],
)
def test_what_a_drift_test_at_nightfall_leads_to(tally, expected, active):
    monitor, bank = by_day()
    change(monitor, NIGHT)
    assert conclude(monitor, NIGHT, tally) == expected
    assert (bank.active, bank.is_familiar(NIGHT)) == (active, True)


@pytest.mark.parametrize(
    ("rival", "first", "active"),
    [(Tally(28, 2), Recall(False), 2), (Tally(12, 18), Enter(2), 3), (Tally(1, 29), Enter(1), 3)],
)
def test_another_conditions_student_serves_or_is_started_from_if_it_wins(rival, first, active):
    monitor, bank = by_day(knows_night=True)
    assert change(monitor, DIM) == []
    assert conclude(monitor, DIM, Tally(0, 10), {2: (rival, 0.9)})[0] == first
    assert bank.active == active


def test_a_known_condition_is_recalled_at_once_and_then_tested_with_no_alarm():
    monitor, bank = by_day(knows_night=True)
    assert change(monitor, NIGHT) == [Recall(unproven=True)]
    assert (bank.active, monitor.entered_s) == (2, NOW)
    monitor.test_recall(NOW + 1, [GOOD])
    assert monitor.doubt.since_s > NOW + 1
    [retrain] = conclude(monitor, NIGHT, Tally(0, 10), {1: (Tally(0, 30), 0.9)})
    assert (type(retrain), retrain.impact) == (Retrain, None)


@pytest.mark.parametrize(("tally", "is_drift"), [(Tally(5, 5), False), (Tally(1, 9), True)])
def test_a_slip_in_familiar_lighting_is_retrained_and_is_drift_only_if_grave(tally, is_drift):
    monitor, bank = by_day()
    assert monitor.review(NOW, [GOOD._replace(is_slipping=True)]) == []
    kinds = [type(decision) for decision in conclude(monitor, DAY, tally)]
    assert kinds == [Retrain, SceneChanged][: 1 + is_drift]
    assert list(bank.conditions) == [1]


@pytest.mark.parametrize(
    ("stage", "lighting", "time_s", "is_drift"),
    [
        ("type", DAY, 20, False),
        ("type", DAY, NOW, True),
        ("type", NIGHT, 20, True),
        ("detect", DAY, 20, True),
    ],
)
def test_new_kinds_of_object_on_a_new_camera_are_no_drift(stage, lighting, time_s, is_drift):
    monitor, _ = by_day()
    stages = [StageState(stage, 0.96, is_slipping=True)]
    monitor.review(time_s, stages)
    while not monitor.doubt.test.settled:
        monitor.doubt.test.add({stage: Tally(1, 2)})
    kinds = [type(each) for each in monitor.conclude(lighting, time_s + 5, stages, {})]
    assert (Retrain in kinds, SceneChanged in kinds) == (True, is_drift)


def test_harm_that_comes_after_a_condition_began_is_announced_once():
    monitor, _ = by_day()
    change(monitor, NIGHT)
    conclude(monitor, NIGHT, Tally())
    hurt = StageState("detect", is_learning=True, latest=Tally(0, 20))
    assert monitor.review(NOW + 20, [hurt]) == [
        Retrain("detect", LOST["detect"], 0.9, NOW + 5),
        SceneChanged(LOST, LOST),
    ]
    assert monitor.review(NOW + 21, [hurt]) == []
