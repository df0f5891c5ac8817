from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.adaptation.agreement import Tally
from driftline.adaptation.gate import (
    FIRST_EVIDENCE,
    Contest,
    Evidence,
    judge,
    judge_answered,
    judge_corrected,
    judge_first,
)
from driftline.adaptation.held_out import HeldOutFrames
from driftline.domain.scores import Measure
from tests.support.labelled import example

tallies = st.builds(Tally, st.integers(0, 200), st.integers(0, 200))
contests = st.builds(Contest, tallies, tallies)
WIN, LOSS = Contest(Tally(10, 10), Tally(18, 2)), Contest(Tally(18, 2), Tally(10, 10))


@settings(derandomize=True, deadline=None)
@given(st.builds(Evidence, contests, contests, contests))
def test_a_candidate_that_is_worse_on_trusted_labels_never_wins(evidence):
    if evidence.trusted.candidate.value < evidence.trusted.serving.value:
        assert not judge(evidence).promote


def test_people_outrank_the_teacher():
    verdict = judge(Evidence(LOSS, LOSS, trusted=WIN))
    assert verdict.promote
    assert (verdict.before.value, verdict.after.value) == (0.5, 0.9)
    assert verdict.after.measure is Measure.HELD_OUT


def test_a_win_on_the_tracks_that_it_trained_on_is_not_enough():
    assert judge(Evidence(WIN, WIN)).promote
    assert not judge(Evidence(WIN, LOSS)).promote


def test_a_tie_or_a_handful_of_objects_keeps_the_serving_model():
    tie, few = Contest(Tally(18, 2), Tally(18, 2)), Contest(Tally(0, 3), Tally(3, 0))
    assert not judge(Evidence(tie, tie)).promote
    assert not judge(Evidence(few, few)).promote


def test_new_answers_outrank_the_teacher_and_a_held_out_slip_but_no_more():
    def wins(lost, count):
        trusted = Contest(Tally(count, 0), Tally(count - lost, lost))
        return judge_answered(Evidence(LOSS, LOSS, trusted, lost)).promote

    assert [wins(0, 0), wins(1, 4), wins(2, 20)] == [True] * 3
    assert [wins(2, 4), wins(2, 10), wins(3, 20)] == [False] * 3


def test_a_corrected_student_may_lose_a_held_out_slip_but_not_the_teachers_objects():
    def wins(lost, count, later):
        trusted = Contest(Tally(count, 0), Tally(count - lost, lost))
        return judge_corrected(Evidence(later, later, trusted)).promote

    tie = Contest(Tally(18, 2), Tally(18, 2))
    assert [wins(0, 0, tie), wins(1, 4, tie), wins(2, 20, tie)] == [True] * 3
    assert [wins(2, 4, WIN), wins(3, 20, WIN), wins(0, 4, LOSS)] == [False] * 3


def test_versions_cannot_each_lose_one_more_of_the_same_held_out_answers():
    evidence = Evidence(trusted=Contest(Tally(3, 1), Tally(2, 2)))
    assert judge_corrected(evidence).promote
    assert not judge_corrected(evidence, lost_before=1).promote


def test_a_first_student_needs_both_agreement_and_evidence():
    assert judge_first(Tally(15, 10), steps=100).promote
    assert not judge_first(Tally(5, 0), steps=100).promote
    assert not judge_first(Tally(10, 20), steps=100).promote
    assert judge_first(Tally(10, 20), steps=2000).promote


def test_finding_nothing_does_not_win_on_one_false_alarm():
    blind, one_answer = Contest(Tally(90, 10), Tally(0, 50)), Contest(Tally(0, 0.5), Tally())
    assert not judge(Evidence(blind, blind, one_answer)).promote


def test_a_scene_that_shows_one_object_at_a_time_still_gathers_its_evidence():
    held_out = HeldOutFrames()
    for second in range(400):
        assert held_out.after(10, FIRST_EVIDENCE) is None or second > 210
        held_out.add(example(time_s=second), evidence=int(second % 10 == 0))
    frames = held_out.after(10, FIRST_EVIDENCE)
    assert sum(frame.time_s % 10 == 0 for frame in frames) == FIRST_EVIDENCE
    assert len(frames) > FIRST_EVIDENCE
