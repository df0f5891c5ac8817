"""How the teacher, the slack and the samples are shared out."""

from collections import Counter

import numpy as np
import pytest

from driftline.adaptation import plan
from driftline.adaptation.examples import FrameExample
from driftline.adaptation.label_demand import LabelRate
from driftline.adaptation.progress import Progress
from driftline.adaptation.questions import QuestionPicker
from driftline.adaptation.replay import CAPACITY, Replay
from driftline.adaptation.teacher_queue import Bid, LabelReason, TeacherQueue
from driftline.config.pipelines import load_pipeline
from driftline.domain.samples import Reason
from tests.support.labelled import example


def test_the_teacher_goes_by_expected_gain_and_starves_nobody():
    queue = TeacherQueue()
    bids = {
        "blind": Bid(LabelReason.RECOVERY, 0.8),
        "new": Bid(LabelReason.WARMING),
        "fine": Bid(LabelReason.ROUTINE),
    }
    turns = Counter(queue.choose(bids) for _ in range(400))
    assert turns["blind"] > 4 * turns["new"] > 4 * turns["fine"] > 0


def test_the_label_rate_halves_on_agreement_and_doubles_otherwise():
    rate = LabelRate()
    start_s = rate.interval_s
    for agreed in (True, True, True, False):
        rate.adjust(agreed, label_cost_s=1)
    assert rate.interval_s == pytest.approx(4 * start_s)


def test_slack_follows_impact_unless_the_policy_shares_it_equally():
    blind, sore = Progress(), Progress()
    blind.begin(0.8)
    sore.begin(0.2)
    weights = {
        by_impact: [
            plan.weight(each, has_model=True, by_impact=by_impact) for each in (blind, sore)
        ]
        for by_impact in (True, False)
    }
    assert weights[True][0] > 2 * weights[True][1]
    assert weights[False][0] == weights[False][1]


def test_a_round_is_fitted_to_its_share_and_its_steps_to_the_gaps():
    rich, poor = (plan.fit_round(100, cores, 0.004, 0.1) for cores in (1.0, 0.2))
    assert rich.steps > 2 * poor.steps
    assert rich.frames > poor.frames
    assert plan.fit_round(100, 1.0, 0.004, gap_s=0.01).batch == 2


def test_two_jobs_never_take_the_same_fresh_sample():
    replay = Replay(np.random.default_rng(0))
    for level in range(10):
        replay.add(example(level))
    first, second = (replay.claim(50, jobs=jobs)[0] for jobs in (2, 1))
    assert len(first) == len(second) == 5
    assert not set(first) & set(second)


def test_the_most_different_samples_go_first():
    replay = Replay(np.random.default_rng(0))
    replay.examples = [example(200) for _ in range(4)]
    odd = example(10)
    for each in (example(201), odd, example(199)):
        replay.add(each)
    assert replay.claim(2)[0] == [odd]


def test_a_persons_label_never_makes_way_for_the_teachers():
    replay, theirs = Replay(np.random.default_rng(0)), example(by_person=True)
    for each in (theirs, *(example() for _ in range(2 * CAPACITY))):
        replay.add(each)
    assert len(replay) == CAPACITY + 1
    assert theirs in replay.examples


STAGE = load_pipeline("traffic").detect


def test_a_labelled_frame_comes_back_from_storage():
    stored = example(objects=2)
    loaded = FrameExample.from_bytes(stored.to_bytes(STAGE), "key", STAGE)
    assert np.array_equal(loaded.labels.found.boxes, stored.labels.found.boxes)
    assert np.array_equal(loaded.pixels()[0], stored.pixels()[0])


def test_people_are_asked_about_the_uncertain_and_audits_ignore_that():
    picker = QuestionPicker(np.random.default_rng(0))
    unasked, confidence = np.array([True, True, False]), np.array([0.9, 0.5, 0.1])
    pick = picker.pick(unasked, confidence, np.full(3, 40.0), None, 0, drifted=True)
    assert (pick.row, pick.reason) == (1, Reason.DRIFTED)
    asked = [
        picker.audit(3, 0)
        or picker.pick(unasked, confidence, np.full(3, 40.0), None, 0, drifted=False)
        for _ in range(1500)
    ]
    audits = Counter(each.row for each in asked if each.reason is Reason.AUDIT)
    assert all(70 < audits[row] < 130 for row in range(3))


@pytest.mark.parametrize("fps", [5, 25])
def test_a_question_waits_as_long_for_a_near_object_at_any_frame_rate(fps):
    picker = QuestionPicker(np.random.default_rng(0))

    def is_asked(time_s):
        is_far = time_s >= 20
        sides = np.array([20.0 if is_far else 60.0])
        return picker.pick(np.array([is_far]), np.ones(1), sides, None, time_s, drifted=False)

    assert 28 < next(filter(is_asked, np.arange(0, 60, 1 / fps))) < 32
