import random

import pytest

from driftline.analytics.places import in_zone
from driftline.domain.layout import Line, Zone
from driftline.domain.results import Attribute, FoundObject, FrameResult, Status
from tests.support.scripted_camera import GATE, SIZE, STEP_S, YARD, Camera, car


def bay(state, score=0.9):
    attributes = {"occupancy": Attribute(state, score)}
    return FoundObject((0, 0, 50, 50), "regions", 1.0, None, attributes, "Bay 1")


def test_a_track_raises_one_event_as_soon_as_it_is_established():
    camera = Camera()
    camera.drive(100, 150)
    assert not camera.events
    camera.drive(150, 900)
    (event,) = camera.events
    assert (event.text, event.label, event.late) == ("A car appeared", "vehicle", False)
    assert event.at == pytest.approx(1000.6)
    assert event.box == (0.1, 0.4, 0.2, 0.5)


def test_a_flicker_raises_nothing_even_across_a_line():
    camera = Camera(lines=(GATE,))
    camera.show(car(450))
    camera.show(car(550))
    camera.show(seconds=5)
    assert not camera.events


def test_a_snapshot_camera_needs_only_one_sighting():
    camera = Camera()
    camera.show(seconds=10, step_s=5)
    camera.show(car(100), step_s=5)
    assert camera.texts == ["A car appeared"]


def test_cars_that_follow_each_other_through_one_place_are_each_announced():
    camera = Camera()
    for track in range(5):
        camera.drive(100, 400, track=track)
    assert len(camera.events) == 5


def test_a_closer_view_and_a_new_class_revise_the_event():
    camera = Camera()
    camera.drive(100, 300)
    assert not camera.detector.better_views()
    camera.show(car(300, side=200))
    (closer,) = camera.detector.better_views()
    camera.show(car(300, side=200, kind="truck"), seconds=1.2)
    reclassed = camera.revisions[-1]
    assert (closer.track, closer.box) == (camera.events[0].track, (0.2, 0.3, 0.4, 0.5))
    assert (reclassed.attributes, reclassed.box) == ({"type": "truck"}, None)


def test_a_line_counts_each_direction_and_only_between_its_ends():
    camera = Camera(lines=(GATE,))
    camera.drive(300, 700)
    camera.drive(700, 300)
    camera.drive(300, 700, track=2, y=900)
    assert [event.direction for event in camera.events if event.place] == ["in", "out"]
    assert camera.texts[1] == "A car crossed the gate (in)"


def test_sightings_that_are_seconds_apart_cross_no_line():
    camera = Camera(lines=(GATE,))
    camera.drive(300, 400)
    camera.show(car(700), step_s=4)
    assert camera.texts == ["A car appeared"]


@pytest.mark.parametrize(("hidden", "found"), [(450, 575), (400, 475), (525, 600), (575, 600)])
def test_a_track_that_breaks_at_a_line_crosses_it_once(hidden, found):
    camera = Camera(lines=(GATE,))
    camera.drive(200, hidden)
    camera.show(seconds=(found - hidden) / 25 * STEP_S)
    camera.drive(found, 800, track=2)
    assert [event.direction for event in camera.events if event.place] == ["in"]


@pytest.mark.parametrize(("hidden_s", "found"), [(0.2, 700), (4, 950)])
def test_a_track_that_begins_too_far_or_too_late_beyond_a_line_has_not_crossed(hidden_s, found):
    camera = Camera(lines=(GATE,))
    camera.drive(200, 450)
    camera.show(seconds=hidden_s)
    camera.drive(found, found + 100, track=2)
    assert camera.texts == ["A car appeared"] * 2


def test_jitter_on_a_line_or_a_zones_edge_counts_once():
    camera, draw = Camera(lines=(GATE,), zones=(YARD,)), random.Random(0)
    camera.drive(300, 500)
    for _ in range(100):
        camera.show(car(500 + draw.uniform(-12, 12)))
    camera.drive(500, 700)
    assert sorted(event.kind for event in camera.events) == ["line", "object", "zone"]


def test_a_crossing_waits_for_confirmation_and_for_the_class_that_the_line_counts():
    camera = Camera(lines=(Line("gate", GATE.start, GATE.end, labels=("Truck",)),))
    camera.drive(475, 700)
    assert camera.texts == ["A car appeared"]
    camera.show(car(700, kind="truck"), seconds=1.2)
    assert camera.texts[1:] == ["A truck crossed the gate (in)"]


@pytest.mark.parametrize(
    ("later", "kinds"),
    [
        pytest.param([car(560, kind="car")], [], id="and turns out wrong"),
        pytest.param([car(560, kind="truck")], ["zone", "line"], id="and settles"),
        pytest.param([], ["zone", "line"], id="and is lost from sight"),
    ],
)
def test_a_place_that_counts_a_class_waits_while_that_is_a_first_guess(later, kinds):
    yard = Zone("yard", ((0.5, 0), (1, 0), (1, 1), (0.5, 1)), labels=("truck",))
    camera = Camera(zones=(yard,), lines=(Line("gate", GATE.start, GATE.end, labels=("truck",)),))
    for x in (440, 480, 520, 560):
        camera.show(car(x, kind="truck"))
    assert [event.kind for event in camera.events] == ["object"]
    camera.show(*later, seconds=2)
    assert [event.kind for event in camera.events[1:]] == kinds


def test_dwell_is_raised_once_although_the_picture_is_still():
    camera = Camera(zones=(YARD,))
    camera.drive(300, 700)
    camera.show(car(700), seconds=27)
    assert camera.texts == ["A car appeared", "A car entered the yard"]
    camera.show(car(700), seconds=100)
    assert camera.texts[2:] == ["A car has been in the yard for 30 s"]
    assert len({event.track for event in camera.events}) == 1


def test_leaving_a_zone_ends_the_stay():
    camera = Camera(zones=(YARD,))
    for _ in range(2):
        camera.drive(100, 700)
        camera.show(car(700), seconds=20)
        camera.drive(700, 100)
    assert [event.kind for event in camera.events] == ["object", "zone", "zone"]


def test_a_zone_that_reaches_the_pictures_edge_holds_a_box_that_is_cut_off_there():
    objects = (car(700, y=SIZE), car(200), bay("free"))
    result = FrameResult("cam", 0, 0.0, Status.ON_TIME, 1.0, SIZE, SIZE, {}, objects)
    assert in_zone(YARD, result) == [objects[0]]


@pytest.fixture
def parked():
    camera = Camera(zones=(YARD,))
    camera.drive(300, 700)
    camera.show(car(700), seconds=600, step_s=1)
    assert [event.kind for event in camera.events] == ["object", "zone", "dwell"]
    camera.first, camera.events = camera.events[0], []
    return camera


@pytest.mark.parametrize("lost_s", [0.4, 5, 400])
def test_a_parked_car_outlasts_its_track(parked, lost_s):
    parked.show(seconds=lost_s)
    parked.show(car(703, track=2), seconds=60)
    assert not parked.events


def test_a_parked_car_outlasts_restarts_and_the_wait_for_the_teacher(parked):
    for _ in range(3):
        parked.restart(after_s=7200)
        parked.show(seconds=120, step_s=1)
        parked.teach(car(700, track=None))
        parked.show(car(700, track=1), seconds=60)
    assert not parked.events


def test_a_restored_car_leaves_as_itself_and_enters_no_zone_drawn_around_it(parked):
    parked.restart(zones=(Zone("bay", YARD.points),), lines=(GATE,))
    parked.show(car(700, track=7), seconds=5)
    parked.drive(700, 300, track=7)
    assert parked.texts == ["A car crossed the gate (out)"]
    assert parked.events[0].track == parked.first.track


@pytest.mark.parametrize("sure", [0.9, 0.4])
@pytest.mark.parametrize("seen_s", [0.6, 1.6])
def test_a_car_that_had_just_appeared_at_a_stop_hides_no_later_car(seen_s, sure):
    camera = Camera()
    camera.show(car(100, sure=sure), seconds=seen_s)
    camera.restart()
    camera.show(car(100), seconds=3)
    camera.drive(100, 900)
    assert camera.texts == ["A car appeared"] * 2
    assert len({event.track for event in camera.events}) == 2


def test_a_passer_by_that_reuses_a_track_id_after_a_restart_is_new(parked):
    parked.restart()
    parked.drive(100, 300, car(700, track=2), track=1)
    assert parked.texts == ["A car appeared"]


def test_a_parked_car_whose_track_is_carried_off_is_not_announced_again(parked):
    parked.drive(800, 950, car(700, track=2), track=1)
    parked.show(car(700, track=2), seconds=60)
    assert not parked.events


def test_a_second_box_on_a_parked_car_is_not_a_second_car(parked):
    parked.show(car(700), car(705, track=2), seconds=5)
    parked.show(car(705, track=2), seconds=5)
    assert not parked.events


@pytest.mark.parametrize("seen_leaving", [True, False])
def test_the_next_car_in_that_bay_is_announced(parked, seen_leaving):
    if seen_leaving:
        parked.drive(700, 100)
    parked.show(seconds=20)
    parked.drive(300, 700, track=2)
    parked.show(car(700, track=2), seconds=15)
    assert parked.texts == ["A car appeared", "A car entered the yard"]
    assert len(parked.detector.memory()["parked"]) == 1


def test_something_that_starts_in_an_old_spot_and_moves_off_is_new(parked):
    parked.show(seconds=30)
    parked.drive(700, 900, track=2)
    assert parked.texts[0] == "A car appeared"


def test_standing_still_changes_no_memory_and_does_next_to_no_work(parked):
    memory, now_s = parked.detector.memory(), parked.now_s
    result = FrameResult("cam", 0, 0.0, Status.ON_TIME, 1.0, SIZE, SIZE, {}, (car(700),))
    worked = [parked.detector.see(result, now_s + n / 10, 0.0) is not None for n in range(1, 101)]
    assert sum(worked) <= 10
    assert parked.detector.memory() == memory


def test_what_only_the_teacher_saw_raises_one_late_event():
    camera = Camera(zones=(YARD,))
    camera.show(seconds=5)
    camera.teach(car(600, track=None))
    assert camera.texts == ["A car appeared", "A car entered the yard"]
    assert all(event.late for event in camera.events)
    assert camera.events[0].at == camera.now_s - 1
    camera.show(seconds=1)
    camera.teach(car(750, track=None))
    camera.drive(800, 950, track=4)
    assert len(camera.events) == 2


def test_the_teacher_does_not_repeat_what_the_student_has_reported():
    camera = Camera()
    camera.show(seconds=2)
    camera.drive(100, 400)
    camera.teach(car(75, track=None), ago_s=2.4)
    camera.teach(car(300, track=1), car(900, track=None))
    assert [event.late for event in camera.events] == [False, True]


def test_the_teacher_confirms_a_track_that_was_too_brief():
    camera = Camera()
    camera.show(car(100))
    camera.show(seconds=1)
    camera.teach(car(100))
    assert [event.late for event in camera.events] == [True]


def test_a_warming_cameras_events_are_late():
    camera = Camera()
    camera.show(car(100), seconds=1, status=Status.WARMING)
    assert [event.late for event in camera.events] == [True]


def test_a_region_raises_a_change_but_no_flicker_and_no_restart():
    camera = Camera()
    camera.show(bay("unknown", 0.0), seconds=10)
    camera.show(bay("free"), seconds=10)
    for _ in range(5):
        camera.show(bay("occupied"), seconds=2)
        camera.show(bay("free"))
    camera.show(bay("occupied", 0.52), seconds=10)
    camera.restart()
    camera.show(bay("free"), seconds=10)
    assert not camera.events
    camera.show(bay("occupied"), seconds=10)
    camera.restart()
    camera.show(bay("free"), seconds=10)
    assert camera.texts == ["Bay 1 is now occupied", "Bay 1 is now free"]
