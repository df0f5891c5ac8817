import json
from dataclasses import replace

import numpy as np
import pytest

from driftline.adaptation.trust import NEEDED_OBJECTS, Trust
from tests.support.labelled import boxes_at, labels_of

NAMES = ("vehicle", "person")
MANY = 3 * NEEDED_OBJECTS


def show(trust, track, *, frames=2, own=(0,), label=0, moved=True, **labelling):
    """One object in column 0, while the student reports the columns `own`. Returns what it lost."""
    truth = replace(boxes_at(0, tracks=[track]), labels=np.array([label]))
    found = replace(boxes_at(*own), labels=np.full(len(own), label))
    labels = labels_of(truth, **labelling)
    visitors = {track} if moved else set()
    return [lost for _ in range(frames) for lost in trust.observe(found, labels, visitors)]


def proven(*labels):
    trust = Trust(NAMES)
    for label in labels:
        for track in range(MANY):
            show(trust, 100 * label + track, label=label)
    assert trust.labels == set(labels)
    return trust


def test_a_class_is_earned_by_finding_enough_different_objects_of_that_class():
    trust = Trust(NAMES)
    for track in range(NEEDED_OBJECTS):
        assert not trust.labels
        show(trust, track)
    assert trust.labels == {0}


@pytest.mark.parametrize(
    "showing",
    [
        pytest.param(lambda n: {"track": 1}, id="one object again and again"),
        pytest.param(lambda n: {"track": n, "moved": False}, id="things that never moved"),
        pytest.param(lambda n: {"track": n, "doubtful": [0]}, id="doubtful objects"),
        pytest.param(lambda n: {"track": n, "own": (0,) * (n % 2)}, id="every other object"),
        pytest.param(lambda n: {"track": n, "own": (0, 2, 4)}, id="more than there is"),
    ],
)
def test_nothing_is_earned_by_finding(showing):
    trust = Trust(NAMES)
    for n in range(MANY):
        show(trust, **showing(n))
        assert not trust.labels


def test_boxes_outside_the_part_that_the_teacher_saw_are_not_held_against_it():
    trust = Trust(NAMES)
    for track in range(MANY):
        show(trust, track, own=(0, 2, 4), region=(0, 0, 30, 30))
    assert trust.labels == {0}


@pytest.mark.parametrize(("passes", "is_earned"), [((0,), False), ((0, 2, 4), True)])
def test_it_has_to_match_the_passes_whose_false_boxes_count_against_them(passes, is_earned):
    trust = Trust(NAMES)
    for track in range(2 * NEEDED_OBJECTS):
        labels = labels_of(boxes_at(0, tracks=[track]))
        trust.observe(boxes_at(*(0,) * (track % 3 > 0)), labels, {track}, boxes_at(*passes))
    assert bool(trust.labels) == is_earned


@pytest.mark.parametrize(("track", "lost"), [(MANY - 1, []), (999, [0])])
def test_what_the_teacher_overlooks_is_false_unless_it_has_seen_it_before(track, lost):
    trust = proven(0)
    nothing = labels_of(boxes_at())
    own = boxes_at(0, tracks=[track])
    assert [x for _ in range(60) for x in trust.observe(own, nothing, {track})] == lost


def test_one_missed_visitor_costs_that_class_and_no_other():
    trust = proven(0, 1)
    assert show(trust, 999, frames=12, own=(), label=1) == [1]
    assert trust.labels == {0}


def test_a_blink_costs_nothing():
    assert show(proven(0), 999, frames=2, own=()) == []


def test_a_loiterer_who_is_always_found_does_not_make_up_for_those_who_are_missed():
    trust = proven(0)
    lost = []
    for track in range(500, 530):
        lost += show(trust, 499, frames=5) + show(trust, track, frames=1, own=())
    assert lost == [0]


def test_a_lost_class_is_won_back_only_on_several_new_objects():
    trust = proven(0)
    show(trust, 999, frames=12, own=())
    show(trust, 500, frames=50)
    assert not trust.labels
    for track in range(501, 501 + NEEDED_OBJECTS):
        show(trust, track, frames=4)
    assert trust.labels == {0}


def test_a_new_student_is_held_back_less_by_its_forerunners_misses():
    def objects_needed(is_new):
        trust = Trust(NAMES)
        for track in range(40):
            show(trust, track, frames=1, own=(0,) * (track % 8 == 0))
        if is_new:
            trust.note_new_student()
        return next(n for n in range(99) if show(trust, 100 + n, frames=1) or trust.labels)

    assert objects_needed(True) < objects_needed(False)


def test_trust_is_stored_by_name_so_it_outlasts_an_edit_of_the_pipeline():
    stored = json.loads(json.dumps(proven(1).to_json()))
    assert Trust(("person", "animal"), stored).labels == {0}


@pytest.mark.parametrize(
    ("record", "assists"),
    [
        ({"objects": 3, "found": 4, "missed": 9, "invented": 4}, True),
        ({"objects": 3, "found": 2, "invented": 9}, False),
        ({"objects": 1, "found": 9}, False),
        ({"objects": 9, "found": 9, "is_trusted": True}, False),
    ],
)
def test_a_student_that_is_often_right_may_assist_before_it_is_trusted(record, assists):
    assert Trust(["person"], {"person": record}).assisting == ({0} if assists else set())
