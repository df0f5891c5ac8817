"""One event for one object, and never one for two."""

import numpy as np
import pytest

from driftline.analytics.appearance import describe
from driftline.domain.results import FoundObject, Standing
from tests.support.scripted_camera import GATE, YARD, Camera, car


def looks(colour):
    ground = np.full((60, 60, 3), 120, np.uint8)
    picture = ground.copy()
    picture[:, 20:40] = colour
    return describe(picture, ground, np.array([[20, 0, 40, 60]]))[0]


RED, BLUE, GREY = looks((160, 30, 30)), looks((30, 40, 160)), looks((40, 40, 40))


def person(x, track=1, colours=RED, label="person", top=300, bottom=500, **fields):
    box = (max(x - 35, 0), top, min(x + 35, 1000), bottom)
    return FoundObject(box, label, 0.9, track, appearance=colours, **fields)


def walk(camera, start, end, *others, **settings):
    for x in range(start, end, 20 if end > start else -20):
        camera.show(person(x, **settings), *others)


def announced(camera):
    return [event.label for event in camera.events if event.kind == "object"]


@pytest.mark.parametrize(
    ("first", "gap_s", "second", "colours", "events"),
    [
        pytest.param((100, 400), 2, (600, 800), (RED, RED), 1, id="passes behind a post"),
        pytest.param((100, 400), 2, (600, 800), (RED, BLUE), 2, id="another comes out"),
        pytest.param((100, 400), 2, (600, 800), (b"", b""), 2, id="never described"),
        pytest.param((100, 400), 2, (600, 800), (GREY, GREY), 1, id="on course in infrared"),
        pytest.param((100, 400), 4, (450, 700), (RED, RED), 1, id="waits behind a post"),
        pytest.param((100, 400), 4, (450, 700), (GREY, GREY), 2, id="waits in infrared"),
        pytest.param((100, 400), 9, (450, 700), (RED, RED), 2, id="too long ago"),
        pytest.param((100, 400), 0.4, (800, 950), (RED, RED), 2, id="too far away"),
        pytest.param((100, 400), 2, (400, 100), (RED, RED), 2, id="one in, one out of a door"),
        pytest.param((200, 400), 2, (200, 400), (RED, RED), 2, id="follows to a door"),
        pytest.param((700, 1020), 2, (1000, 700), (RED, RED), 2, id="one out, one in at the edge"),
    ],
)
def test_a_broken_track_is_rejoined_only_on_good_evidence(first, gap_s, second, colours, events):
    camera = Camera()
    walk(camera, *first, colours=colours[0])
    camera.show(seconds=gap_s)
    walk(camera, *second, track=2, colours=colours[1])
    assert len(announced(camera)) == events


def test_someone_may_turn_round_behind_another():
    camera, other = Camera(), person(420, track=9, colours=BLUE)
    walk(camera, 100, 400, other)
    camera.show(other, seconds=10)
    walk(camera, 380, 100, other, track=2)
    assert len(announced(camera)) == 2


def test_two_that_were_in_view_together_are_two_however_alike():
    camera = Camera()
    walk(camera, 100, 400)
    for x in range(400, 540, 20):
        camera.show(person(x), person(x + 80, track=2))
    walk(camera, 620, 800, track=2)
    assert len(announced(camera)) == 2


def test_a_track_that_begins_as_its_neighbour_ends_is_a_slip_unless_both_are_seen_again():
    camera = Camera()
    walk(camera, 100, 400)
    camera.show(person(400), person(480, track=2))
    walk(camera, 500, 600, track=2)
    assert len(announced(camera)) == 1
    for x in range(600, 800, 20):
        camera.show(person(x - 80), person(x, track=2))
    assert len(announced(camera)) == 2


@pytest.mark.parametrize(("found", "events"), [(625, 1), (200, 2), (400, 2)])
def test_a_vehicle_is_rejoined_only_where_it_was_heading(found, events):
    camera = Camera()
    camera.drive(100, 400, appearance=RED)
    camera.show(seconds=1.8)
    camera.drive(found, found + 200, track=2, appearance=RED)
    assert len(announced(camera)) == events


def test_a_rejoined_object_keeps_its_zone_crosses_once_and_can_be_confirmed():
    camera = Camera(zones=(YARD,), lines=(GATE,))
    walk(camera, 900, 560, standing=Standing.UNCONFIRMED)
    camera.show(seconds=1.2)
    walk(camera, 440, 300, track=2)
    assert [event.kind for event in camera.events] == ["object", "zone", "line"]
    assert {event.track for event in camera.events} == {camera.events[0].id}
    assert [each.confirmed for each in camera.revisions] == [True]


@pytest.mark.parametrize(
    ("first", "gap_s", "second", "events"),
    [
        pytest.param((700, 1000), 1.2, {}, 2, id="had left"),
        pytest.param((700, 1000), 0.2, {}, 1, id="was missed once"),
        pytest.param((700, 900), 0.2, {"bottom": 1000}, 2, id="much nearer"),
    ],
)
def test_one_who_comes_in_on_anothers_track_is_announced(first, gap_s, second, events):
    camera = Camera()
    walk(camera, *first)
    camera.show(seconds=gap_s)
    walk(camera, 980, 700, **second)
    assert len(announced(camera)) == events


@pytest.mark.parametrize(("colours", "events"), [(RED, 1), (BLUE, 2)])
def test_one_who_sets_off_from_where_another_stood_is_told_by_colour(colours, events):
    camera = Camera()
    camera.show(person(400), seconds=4)
    camera.show(seconds=4)
    walk(camera, 400, 100, track=2, colours=colours)
    assert len(announced(camera)) == events


def test_a_torso_is_not_a_second_person_even_when_it_outlasts_the_whole():
    camera = Camera(lines=(GATE,))
    walk(camera, 100, 300)
    for x in range(300, 600, 20):
        camera.show(person(x), person(x, track=2, bottom=390))
    walk(camera, 600, 800, track=2, bottom=390)
    assert [event.kind for event in camera.events] == ["object", "line"]


def test_one_who_walks_in_front_of_another_is_no_second_box():
    camera = Camera()
    camera.show(person(400, bottom=400), seconds=1)
    for x in (330, 365, 400):
        camera.show(person(400, bottom=400), person(x, track=2))
    walk(camera, 435, 700, track=2)
    assert len(announced(camera)) == 2


@pytest.mark.parametrize(
    ("labels", "standing", "told"),
    [
        pytest.param("aaaaappppaaaaa", "confirmed", ["animal"], id="for a moment"),
        pytest.param("aaaaapapapapaa", "confirmed", ["animal"], id="to and fro"),
        pytest.param("aaaaappppppppp", "confirmed", ["animal", "person"], id="for good"),
        pytest.param("aaaaappp", "unconfirmed", ["animal", "person"], id="and is confirmed"),
    ],
)
def test_a_label_that_flips_is_announced_only_if_it_has_more_to_say(labels, standing, told):
    camera = Camera()
    for index, letter in enumerate(labels):
        animal = person(200 + 15 * index, label="animal", standing=Standing(standing))
        camera.show(animal if letter == "a" else person(200 + 15 * index, track=2))
    assert announced(camera) == told


def test_scenery_is_not_taken_for_one_who_was_lost_beside_it():
    camera = Camera()
    camera.drive(100, 400, appearance=RED)
    camera.show(car(400, track=2, appearance=RED, standing=Standing.SCENERY), seconds=3)
    assert camera.detector.in_sight() == {}


def test_a_cyclist_who_hides_a_walker_for_a_moment_is_not_taken_for_them():
    camera = Camera()
    walk(camera, 700, 500)
    camera.show(person(500), person(300, track=2))
    camera.show(person(480), person(390, track=2))
    for x in (480, 570, 660):
        camera.show(person(x, track=2))
    walk(camera, 400, 200)
    assert len(announced(camera)) == 2


@pytest.mark.parametrize(("colours", "events"), [(RED, 1), (BLUE, 2)])
def test_a_walker_who_carries_off_the_track_of_a_post_is_known_by_colour(colours, events):
    camera = Camera()
    post = person(420, track=2, colours=b"", bottom=380, standing=Standing.SCENERY)
    walk(camera, 100, 400, post)
    walk(camera, 420, 700, track=2, colours=colours)
    assert len(announced(camera)) == events


def test_one_who_had_always_stood_there_is_not_a_walker_who_was_lost_beside_them():
    camera, stander = Camera(), person(470, track=2, colours=b"", standing=Standing.SCENERY)
    walk(camera, 100, 400, stander)
    camera.show(stander, seconds=2)
    walk(camera, 490, 900, track=2)
    assert len(announced(camera)) == 2


def test_one_who_comes_out_in_front_of_a_far_walker_is_another():
    camera = Camera()
    walk(camera, 100, 400)
    walk(camera, 400, 700, track=2, top=450, bottom=950)
    assert len(announced(camera)) == 2


def test_a_walker_whose_legs_are_hidden_is_the_same_walker():
    camera = Camera()
    walk(camera, 100, 400)
    walk(camera, 400, 600, track=2, bottom=350)
    assert len(announced(camera)) == 1
