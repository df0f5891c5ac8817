import json

import numpy as np
import pytest

from driftline.adaptation.amendments import Amending, Amendments
from driftline.adaptation.trust import NEEDED_OBJECTS
from tests.support.labelled import boxes_at, labels_of

NAMES = ("vehicle", "person")
TRUTH = (0, 1)


def show(amendments, count, general, own, *, doubtful=(), moving=True, first=0, is_same=False):
    """Frames with objects in the columns `TRUTH`. Returns the way that vehicles are served."""
    for n in range(first, first + count):
        tracks = [column + 2 * n * (not is_same) for column in TRUTH]
        theirs = labels_of(boxes_at(*general), doubtful)
        truth = labels_of(boxes_at(*TRUTH, tracks=tracks))
        amendments.observe(theirs, np.full(len(general), moving), boxes_at(*own), truth, n / 2)
    return amendments.records[0].amending


@pytest.mark.parametrize(
    ("general", "own", "looks", "expected"),
    [
        pytest.param(TRUTH, TRUTH, {}, Amending.NOTHING, id="nothing to gain"),
        pytest.param((0,), TRUTH, {}, Amending.ADDS, id="a miss"),
        pytest.param((0,), (1, 3, 4, 5), {}, Amending.NOTHING, id="more invented than found"),
        pytest.param((0,), TRUTH, {"is_same": True}, Amending.NOTHING, id="the same two objects"),
        pytest.param(
            (0, 1, 5), TRUTH, {"doubtful": [2]}, Amending.ADDS_AND_REMOVES, id="an invention"
        ),
        pytest.param((0, 1, 5), TRUTH, {}, Amending.NOTHING, id="a sure invention"),
        pytest.param(
            (0, 1, 5), TRUTH, {"doubtful": [2], "moving": False}, Amending.NOTHING, id="scenery"
        ),
        pytest.param((1,), (0,), {"doubtful": [0]}, Amending.ADDS, id="a right, doubtful box"),
    ],
)
def test_a_student_amends_only_where_that_wins(general, own, looks, expected):
    amendments = Amendments(NAMES)
    assert show(amendments, 30, general, own, **looks) == expected
    assert amendments.labels(Amending.ADDS) == ({0} if expected else set())


def test_a_few_good_frames_are_not_enough():
    assert not show(Amendments(NAMES), NEEDED_OBJECTS // 2 - 1, (0,), TRUTH)


def test_it_is_earned_where_the_detector_is_so_blind_that_nothing_has_a_track():
    amendments = Amendments(NAMES)
    found = boxes_at(*TRUTH)
    earned = []
    for time_s in range(20):
        amendments.observe(
            labels_of(boxes_at()), np.zeros(0, bool), found, labels_of(found), time_s
        )
        earned.append(bool(amendments.labels(Amending.ADDS)))
    assert earned.index(True) == 9


def test_a_student_that_turns_harmful_stands_aside():
    amendments = Amendments(NAMES)
    assert show(amendments, 30, (0,), TRUTH)
    assert not show(amendments, 10, TRUTH, (3, 4), first=30)


def test_amendments_are_stored_by_name():
    amendments = Amendments(NAMES)
    show(amendments, 30, (0,), TRUTH)
    stored = json.loads(json.dumps(amendments.to_json()))
    assert Amendments(NAMES[::-1], stored).labels(Amending.ADDS) == {1}
