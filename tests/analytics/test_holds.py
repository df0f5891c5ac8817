import cv2
import numpy as np
import pytest

from driftline.analytics.holds import Holds
from driftline.analytics.templates import to_grey
from driftline.domain.boxes import no_boxes
from driftline.domain.detections import Detections

WIDTH, HEIGHT, SIDE, TOP = 320, 96, 32, 32
ROAD = np.full((HEIGHT, WIDTH, 3), 90, np.uint8)
CAR = cv2.resize(np.random.default_rng(0).integers(0, 256, (5, 5, 3), np.uint8), (SIDE, SIDE))
KINDS = np.array([[0.2, 0.8]], np.float32)


def picture(x):
    """The road, with the car's left side at `x` unless that is None."""
    pixels = ROAD.copy()
    if x is not None:
        shown = pixels[TOP : TOP + SIDE, round(x) : round(x) + SIDE]
        shown[:] = CAR[:, : shown.shape[1]]
    return pixels


def car(x):
    boxes = np.array([[x, TOP, x + SIDE, TOP + SIDE]], np.float32)
    return Detections.untracked(boxes, np.array([0.7], np.float32), np.array([2]))


def holding(source, x=40):
    """Holds that took the car at 0 s: as `stopped`, as `taught`, or as taught and `followed`."""
    holds = Holds()
    grey = to_grey(picture(x))
    if source == "stopped":
        holds.add_stopped(grey, car(x), 0.0)
    else:
        holds.add_taught(grey, car(x), KINDS, 0.0, may_move=source == "followed")
    return holds


def follow(holds, x, time_s, reported=None):
    reported = Detections.empty() if reported is None else reported
    holds.follow(picture(x), ROAD, reported.boxes, time_s)
    return holds.held(reported)


def parked(_):
    return 40


def driving(time_s):
    return 40 + 16 * time_s


def hidden(start_s, end_s):
    return lambda time_s: None if start_s <= time_s < end_s else 40


@pytest.mark.parametrize("fps", [1, 5, 25])
@pytest.mark.parametrize(
    ("source", "x_at", "expected"),
    [
        pytest.param("stopped", parked, {1: 40, 45: 40}, id="stays while it is parked"),
        pytest.param("stopped", hidden(2, 20), {1: 40, 10: None, 20: 40}, id="outlasts traffic"),
        pytest.param("stopped", hidden(2, 35), {1: 40, 36: None}, id="is given up in the end"),
        pytest.param("stopped", driving, {2: None}, id="is left to the student once it drives"),
        pytest.param("taught", parked, {1: 40, 45: 40}, id="comes to rest"),
        pytest.param("taught", hidden(1, 2), {1: None, 3: None}, id="is lost before it rests"),
        pytest.param("taught", driving, {2: None}, id="is not followed unasked"),
        pytest.param("followed", driving, {2: 72, 5: 120, 7: None}, id="is followed for a while"),
        pytest.param(
            "followed", lambda t: driving(min(t, 2)), {2: 72, 20: 72}, id="is followed to its bay"
        ),
    ],
)
def test_a_held_object(source, x_at, expected, fps):
    holds = holding(source)
    reported = {}
    for frame in range(1, max(expected) * fps + 1):
        time_s = frame / fps
        boxes = follow(holds, x_at(time_s), time_s).found.boxes
        reported[time_s] = float(boxes[0, 0]) if len(boxes) else None
    assert {second: reported[second] for second in expected} == pytest.approx(expected, abs=3)


@pytest.mark.parametrize(
    ("possible", "region", "taken_s", "is_kept"),
    [
        pytest.param(no_boxes(), None, 1, False, id="saw nothing"),
        pytest.param(car(200).boxes, None, 1, False, id="saw something else"),
        pytest.param(car(50).boxes, None, 1, True, id="saw it roughly"),
        pytest.param(no_boxes(), (0, 0, 100, HEIGHT), 1, False, id="saw nothing in its part"),
        pytest.param(no_boxes(), (0, 0, 56, HEIGHT), 1, True, id="was shown half of it"),
        pytest.param(no_boxes(), None, -5, True, id="was shown a frame from before it came"),
    ],
)
def test_a_hold_is_dropped_only_if_the_teacher_should_have_seen_it(
    possible, region, taken_s, is_kept
):
    holds = holding("stopped")
    holds.review(possible, region, taken_s)
    assert bool(holds) == is_kept


@pytest.mark.parametrize(("source", "kinds"), [("stopped", None), ("taught", KINDS[0])])
def test_it_is_reported_as_it_was_found_unless_the_student_reports_it(source, kinds):
    holds = holding(source)
    held = follow(holds, 40, 1.0)
    assert (held.found.labels.tolist(), held.found.scores.tolist()) == ([2], [pytest.approx(0.7)])
    np.testing.assert_equal(held.kinds, [kinds])
    assert not len(follow(holds, 40, 2.0, car(44)).found)
    assert holds


@pytest.mark.parametrize(("faded_in", "vacated"), [(40, car(40).boxes.tolist()), (None, [])])
def test_a_place_is_vacated_only_if_the_background_still_shows_the_object(faded_in, vacated):
    places = holding("stopped").follow(ROAD, picture(faded_in), no_boxes(), 1.0)
    assert places.tolist() == vacated


def test_one_object_gets_one_hold_and_a_flat_patch_gets_none():
    holds = holding("stopped")
    grey = to_grey(picture(40))
    assert not len(holds.add_stopped(grey, car(42), 1.0))
    holds.add_taught(grey, car(200), KINDS, 1.0, may_move=False)
    assert follow(holds, 40, 2.0).found.boxes[:, 0].tolist() == [40]


@pytest.mark.parametrize(
    ("x", "is_sure", "count"), [(58, False, 1), (58, True, 2), (120, False, 2)], ids=str
)
def test_a_box_across_a_followed_object_starts_a_hold_only_if_it_is_sure(x, is_sure, count):
    holds = holding("followed")
    found = car(40) + car(x)
    sure = np.array([True, is_sure])
    holds.renew(to_grey(picture(40)), found, np.ones(2, bool), sure, KINDS[[0, 0]], None, 0.2)
    assert len(holds.held(Detections.empty()).found) == count
