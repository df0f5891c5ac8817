"""Close-ups on a machine that has no time for them while their objects are in view."""

import math

import pytest

from driftline.adaptation.foreground_demand import ForegroundDemand
from driftline.analytics.event_detector import EventDetector
from driftline.analytics.masks import Masks
from driftline.camera.confirmer import as_late_answer
from driftline.camera.graph import CameraGraph, FrameWork
from driftline.camera.inbox import Inbox
from driftline.domain.layout import Layout
from driftline.domain.pipeline import Pipeline
from driftline.domain.results import FrameResult, Standing, Status
from driftline.events.taught import taught_objects
from tests.support.painted_yard import STAGE, Teacher, Thing, confirmed_s, walker, watch

RUNNER = Thing("person", [(1, 200, 300, 120), (2, 400, 300, 120)])
SEES_A_DOG = Teacher({"person": ("person", 0.99)}, {"person": ("dog", 0.95)})


def hurried(thing, free_s, seconds=4, **camera):
    return watch([thing], seconds, has_time=lambda time_s: time_s >= free_s, **camera)


@pytest.mark.parametrize(
    ("thing", "free_s", "teacher", "confirmations"),
    [
        pytest.param(RUNNER, 3, None, 1, id="a runner"),
        pytest.param(RUNNER, 0, None, 0, id="one who was confirmed in view"),
        pytest.param(RUNNER, 8, None, 0, id="one who left long ago"),
        pytest.param(RUNNER, 3, SEES_A_DOG, 0, id="an animal"),
        pytest.param(RUNNER, 3, Teacher(close_ups={}), 0, id="what a close-up does not show"),
        pytest.param(
            Thing("person", [(1, 200, 300, 120), (1.1, 220, 300, 120)]), 3, None, 0, id="a flicker"
        ),
    ],
)
def test_what_has_left_is_confirmed_from_a_kept_picture(thing, free_s, teacher, confirmations):
    seen = hurried(thing, free_s, max(free_s, 3) + 1, teacher=teacher)
    assert sum(each.departed is not None for each in seen) == confirmations
    assert not seen[-1].is_pressing


def test_the_event_of_someone_who_has_left_is_confirmed_and_not_raised_again():
    pipeline = Pipeline("own", STAGE, ())
    graph = CameraGraph(pipeline, (), None, Inbox([]))
    detector = EventDetector("yard", Layout(), {}, 0)
    seen = hurried(RUNNER, 3)
    raised = []
    for each in seen:
        time_s = each.frame.time_s
        objects = graph.objects(FrameWork(each.frame, graph, detected=each))
        result = FrameResult(
            "yard", each.frame.index, time_s, Status.ON_TIME, 1, 640, 360, objects=objects
        )
        raised.append(detector.see(result, time_s, time_s))
        if view := each.departed:
            late = taught_objects(pipeline, *as_late_answer(each, view, STAGE), Masks(()))
            raised.append(detector.teach(late, (640, 360), view.frame.time_s, time_s, alone=False))
    (event,) = (event for each in raised if each for event in each.events)
    (revision,) = (revision for each in raised if each for revision in each.revisions)
    assert confirmed_s(seen) == math.inf
    assert (event.confirmed, revision.track, revision.confirmed) == (False, event.track, True)


def test_a_first_close_up_that_was_put_off_takes_the_place_of_the_next_pass():
    seen = hurried(RUNNER, 1.1, 2)
    assert [each.taught is not None for each in seen[5:8]] == [True, False, True]
    assert [each.is_pressing for each in seen[4:8:3]] == [False, False]
    assert seen[5].is_pressing


def test_it_waits_a_little_where_the_passes_are_following_someone_else():
    other = Thing("person", [(0, 0, 150, 100), (6, 640, 150, 100)])
    seen = watch([other, RUNNER], 2, has_time=lambda time_s: time_s != 1)
    assert all(each.taught is not None for each in seen[5:8])
    assert seen[7].standings == (Standing.CONFIRMED,) * 2


def test_passes_do_not_give_way_to_a_close_up_that_would_not_fit_either():
    assert all(each.taught is not None for each in hurried(RUNNER, math.inf, 2)[5:])


def test_a_pass_that_was_long_waited_for_comes_with_its_close_up():
    seen = watch([walker(1)], 5, is_granted=lambda time_s: time_s in (0, 4))
    assert seen[20].is_behind
    assert seen[19].is_pressing
    assert confirmed_s(seen) < 5


def test_a_road_that_is_retraining_hurries_no_close_up(monkeypatch):
    for name, value in {"is_bridging": True, "is_yielding": False}.items():
        fixed = property(lambda _, value=value: value, lambda *_: None)
        monkeypatch.setattr(ForegroundDemand, name, fixed, raising=False)
    assert not any(each.departed for each in hurried(RUNNER, 3))
    assert all(each.taught is not None for each in hurried(RUNNER, 1.1, 2)[5:8])
