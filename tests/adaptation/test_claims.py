"""What counts as a correction of the detector, and when a change is more than noise."""

import pytest

from driftline.adaptation.claims import (
    BADLY_BOXED,
    Claim,
    Outcome,
    compare_held_out,
    count_corrections,
    mistakes,
    object_claims,
)
from driftline.domain.proof import Comparison, Corrections
from driftline.domain.samples import (
    CHECKED,
    NOT_AN_OBJECT,
    Answer,
    MarkedBox,
    Question,
    Reason,
    Sample,
    SampleKind,
)
from driftline.domain.scores import Score, change_between, paired_change

SHOWN = (0, 0, 40, 40)
MENDED = (0, 0, 50, 40)
ELSEWHERE = (100, 100, 140, 140)


def sample(answer, stage="detect", box=SHOWN, reason=Reason.UNCERTAIN):
    kind = SampleKind.CROP if box else SampleKind.FRAME
    boxes = (MarkedBox(SHOWN, "vehicle"),)
    return Sample(1, Question("gate", stage, kind, reason, 0, 0, "", 200, 200, box, boxes), answer)


@pytest.mark.parametrize(
    ("answered", "claims"),
    [
        (sample(Answer("vehicle")), [(SHOWN, "vehicle", "vehicle")]),
        (sample(Answer("person")), [(SHOWN, "person", "vehicle")]),
        (sample(Answer("removed since")), []),
        (sample(Answer("vehicle", box=MENDED)), [(MENDED, "vehicle", BADLY_BOXED)]),
        (sample(Answer("bus"), "type"), []),
        (sample(Answer("bus", box=MENDED), "type"), [(MENDED, "vehicle", BADLY_BOXED)]),
        (sample(Answer(NOT_AN_OBJECT), "type"), [(SHOWN, NOT_AN_OBJECT, "vehicle")]),
        (
            sample(Answer("person"), box=ELSEWHERE, reason=Reason.MISSED),
            [(ELSEWHERE, "person", NOT_AN_OBJECT)],
        ),
        (
            sample(Answer(NOT_AN_OBJECT), box=ELSEWHERE, reason=Reason.MISSED),
            [(ELSEWHERE, NOT_AN_OBJECT, NOT_AN_OBJECT)],
        ),
        (
            sample(Answer(CHECKED, (MarkedBox(MENDED, "vehicle"),), (0,)), box=None),
            [(MENDED, "vehicle", BADLY_BOXED)],
        ),
        (
            sample(Answer(CHECKED, (MarkedBox(ELSEWHERE, "person"),)), box=None),
            [(ELSEWHERE, "person", NOT_AN_OBJECT), (SHOWN, "vehicle", "vehicle")],
        ),
    ],
)
def test_an_answer_is_compared_with_what_its_question_showed(answered, claims):
    made = object_claims(answered, "detect", ("vehicle", "person"))
    assert [(claim.box, claim.said, claim.shown) for claim in made] == claims


def test_only_what_was_wrong_before_and_is_right_now_counts_as_fixed():
    def outcome(shown, before, now, held_out=False):
        return Outcome(Claim(sample(Answer("car")), SHOWN, "car", shown), before, now, held_out)

    outcomes = [
        outcome("bus", "bus", "car"),
        outcome(None, "bus", "car"),
        outcome("bus", "car", "car"),
        outcome("bus", "bus", "van"),
        outcome("car", "car", "tram"),
        outcome("bus", "bus", "car", held_out=True),
        outcome("car", "car", "car", held_out=True),
    ]
    assert count_corrections(outcomes, held_out=False) == Corrections(4, 2, 1)
    assert count_corrections(outcomes, held_out=True) == Corrections(1, 1, 0)
    assert compare_held_out(outcomes) == Comparison(2, 1, 2, "unclear")
    assert [each.found for each in mistakes(outcomes, corrections=True)] == ["van"]
    assert [each.found for each in mistakes(outcomes, corrections=False)] == ["tram"]


@pytest.mark.parametrize(
    ("gained", "lost", "change"),
    [(0, 0, "unclear"), (5, 0, "unclear"), (6, 0, "better"), (12, 5, "unclear"), (1, 9, "worse")],
)
def test_a_change_must_be_more_than_chance(gained, lost, change):
    assert paired_change(gained, lost) == change


def test_two_scores_differ_only_if_they_would_however_they_were_paired():
    assert change_between(Score(0.8, 25), Score(0.92, 25)) == "unclear"
    assert change_between(Score(0.4, 40), Score(0.9, 40)) == "better"
    assert change_between(None, Score(1.0, 500)) == "unclear"
