"""The played person does one thing an action, with only the frame that is shown."""

import numpy as np
import pytest

from driftline.benchmarks.played_answers import actions_for, after, mistaken, with_drawn_box
from driftline.domain.boxes import iou
from driftline.domain.samples import NOT_AN_OBJECT, Answer, MarkedBox
from tests.support.questions import question

CLASSES = {"type": ("car", "truck")}
CAR, LORRY, CAB = (10, 10, 50, 50), (200, 200, 300, 300), (200, 250, 250, 300)
TRUTH = [MarkedBox(CAR, "vehicle", "car"), MarkedBox(LORRY, "vehicle", "truck")]
PROPOSAL = {"stage": "detect", "guess": "vehicle"}


@pytest.mark.parametrize(
    ("asked", "actions"),
    [
        ({"box": LORRY}, [Answer("truck")]),
        ({"box": LORRY, **PROPOSAL}, [Answer("vehicle", kind="truck")]),
        ({"box": (10, 10, 30, 30), **PROPOSAL}, [Answer("vehicle", box=CAR)]),
        ({"box": CAB}, [Answer("car", box=LORRY), Answer("truck", box=LORRY)]),
        (
            {"box": CAB, **PROPOSAL},
            [Answer("vehicle", box=LORRY), Answer("vehicle", box=LORRY, kind="truck")],
        ),
        ({"box": (400, 0, 480, 80)}, [Answer(NOT_AN_OBJECT)]),
        ({"box": (400, 0, 410, 10)}, []),
    ],
)
def test_a_box_and_a_class_are_two_actions(asked, actions):
    found = actions_for(question(**asked), TRUTH, CLASSES, usual_kind="car", least_area=900)
    assert found == actions


@pytest.mark.parametrize(("last", "kinds"), [("truck", ["truck"]), ("car", ["car", "truck"])])
def test_a_drawn_box_has_the_last_class_and_another_is_one_more_action(last, kinds):
    asked = question(box=CAR, boxes=(MarkedBox(CAR, "vehicle"), MarkedBox(CAB, "vehicle")))
    actions = with_drawn_box(Answer("car"), asked, TRUTH, last=("vehicle", last), least_area=900)
    assert [each.missed for each in actions] == [(MarkedBox(LORRY, "vehicle", x),) for x in kinds]


def test_a_small_object_is_not_drawn():
    asked = question(box=LORRY)
    assert not with_drawn_box(Answer("truck"), asked, TRUTH, last=("vehicle", None), least_area=2e3)


def test_a_box_that_slipped_stays_off_when_it_is_given_its_class():
    slipped = Answer("truck", (MarkedBox(CAB, "vehicle", "car"),))
    named = after(slipped, Answer("car", (TRUTH[1],)))
    assert named == Answer("truck", (MarkedBox(CAB, "vehicle", "truck"),))


def test_a_mistake_is_a_wrong_class_or_a_box_that_is_off():
    rng = np.random.default_rng(0)
    assert mistaken(Answer("truck"), None, question(), CLASSES, rng) == Answer("car")
    slipped = mistaken(Answer("car", box=LORRY), None, question(), CLASSES, rng)
    assert iou(np.array([slipped.box]), np.array([LORRY])).item() < 0.3
