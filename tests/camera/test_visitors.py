"""Who the detect stage reports and confirms, given what its teacher and its student say."""

import math

import pytest

from driftline.domain.results import Standing
from tests.support.painted_yard import (
    PERSON,
    VEHICLE,
    Student,
    Teacher,
    Thing,
    confirmed_s,
    sightings,
    walker,
    watch,
)

BOTH = (VEHICLE, PERSON)
PARKED = Thing("car", [(0, 300, 290, 70), (99, 300, 290, 70)], level=190, aspect=2)


def person(*turns):
    """At each (second, x), on the walkers' path."""
    return Thing("person", [(time_s, x, 300, 120) for time_s, x in turns])


def tracks(seen, label=PERSON):
    return {track for _, track in sightings(seen, label)}


@pytest.mark.parametrize("fps", [1, 2, 5, 30])
def test_a_walker_is_reported_at_once_on_one_track_and_soon_confirmed(fps):
    seen = watch([walker(1)], 4, fps=fps)
    assert [time_s for time_s, _ in sightings(seen, PERSON)] == [
        n / fps for n in range(fps, 4 * fps)
    ]
    assert len(tracks(seen)) == 1
    assert confirmed_s(seen) <= 3


@pytest.mark.parametrize(
    "camera",
    [
        pytest.param({"size": lambda _: (1280, 360)}, id="32:9"),
        pytest.param({"size": lambda _: (360, 640)}, id="portrait"),
        pytest.param({"size": lambda s: (640, 360 if s < 1.3 else 480)}, id="a change of size"),
        pytest.param({"light": lambda s: 60 * (s > 1.3)}, id="a light that comes on"),
        pytest.param({"is_damaged": lambda s: s > 0.5}, id="lost packets"),
        pytest.param({"is_granted": lambda s: s % 1 == 0}, id="one pass a second"),
        pytest.param({"teacher": Teacher(close_ups={})}, id="close-ups that show nothing"),
        pytest.param({"student": Student({})}, id="an unproven student that misses"),
        pytest.param({"student": Student({}), "trusted": BOTH}, id="a trusted one that misses"),
        pytest.param(
            {
                "student": Student({}),
                "trusted": BOTH,
                "teacher": Teacher({"person": ("person", 0.88)}),
            },
            id="a trusted one that misses what the teacher only just reports",
        ),
        pytest.param(
            {"student": Student({"person": VEHICLE}), "trusted": [VEHICLE]},
            id="one that takes all that moves for a vehicle",
        ),
    ],
)
def test_a_walker_is_confirmed_in_spite_of(camera):
    seen = watch([walker(1)], 4, **camera)
    assert confirmed_s(seen) < 4
    assert confirmed_s(seen, VEHICLE) == math.inf


@pytest.mark.parametrize(
    ("visitor", "by_s"),
    [
        pytest.param(person((0, 200), (4, 600)), 2, id="is walking in the first frame"),
        pytest.param(person((0, 200), (4, 200), (8, 600)), 6, id="stands there and then leaves"),
        pytest.param(person((1, 0), (31, 300)), 4, id="creeps"),
        pytest.param(person((1, 0), (1.6, 60), (9, 60)), 3, id="steps in and stops"),
        pytest.param(person((1, 300), (9, 300)), 3, id="is suddenly there and keeps still"),
        pytest.param(
            Thing("person", [(0, 320, 200, 60), (8, 320, 320, 240)]), 5, id="comes straight nearer"
        ),
    ],
)
def test_someone_is_confirmed_who(visitor, by_s):
    assert confirmed_s(watch([visitor], by_s + 0.2)) <= by_s


def test_someone_who_stops_before_the_teacher_is_free_is_looked_at_when_it_is():
    visitor = person((1, 0), (2, 100), (9, 100))
    assert confirmed_s(watch([visitor], 6, is_granted=lambda s: not 0.5 < s < 3)) < 6


def test_someone_who_sets_off_the_porch_light_and_waits_is_confirmed():
    visitor = person((2, 0), (2.4, 40), (9, 40))
    assert confirmed_s(watch([visitor], 6, light=lambda s: 60 * (s > 2.3))) < 6


def test_shadows_that_have_passed_do_not_hide_someone_as_dark_as_they_were():
    shadows = [walker(at_s, kind="shadow", aspect=1.5, level=40) for at_s in (2, 21)]
    assert confirmed_s(watch([*shadows, walker(35, level=70)], 41)) < 41


def test_someone_who_stands_still_stays_in_the_results_on_one_track():
    seen = watch([person((1, 0), (3, 200), (60, 200))], 40, fps=2)
    assert seen[-1].standings == (Standing.CONFIRMED,)
    assert len(tracks(seen)) == 1


def test_a_still_picture_costs_the_teacher_one_look():
    teacher = Teacher()
    assert all(each.still for each in watch([], 30, fps=2, teacher=teacher)[1:])
    assert teacher.calls == 1


def test_a_camera_that_is_refused_the_teacher_says_that_it_is_behind():
    seen = watch([walker(1)], 5, is_granted=lambda s: s < 0.5)
    assert not seen[6].is_behind
    assert seen[-1].is_behind


@pytest.mark.parametrize(
    ("others", "camera"),
    [
        pytest.param([], {}, id="alone"),
        pytest.param([], {"light": lambda s: -50 * (s > 3)}, id="when the light changes"),
        pytest.param([], {"is_sent": lambda s: not 1 < s < 8}, id="after a reconnection"),
        pytest.param([person((1, 0), (3, 260), (7, 260), (9, 640))], {}, id="behind a visitor"),
    ],
)
def test_a_parked_car_is_reported_as_scenery(others, camera):
    seen = watch([PARKED, *others], 10, **camera)
    assert seen[0].standings == seen[-1].standings == (Standing.SCENERY,)
    assert sightings(seen, VEHICLE) == sightings(seen, VEHICLE, Standing.SCENERY)


def test_a_parked_car_is_confirmed_when_it_drives_off():
    car = Thing("car", [(0, 300, 290, 70), (4, 300, 290, 70), (8, 640, 290, 70)], aspect=2)
    assert 4 < confirmed_s(watch([car], 6), VEHICLE) < 6


@pytest.mark.parametrize(
    "camera",
    [
        pytest.param(
            {"teacher": Teacher({"dog": ("person", 0.85)}, {"dog": ("dog", 0.95)})},
            id="the teacher, until it looks closely",
        ),
        pytest.param(
            {"teacher": Teacher({"dog": ("person", 0.85)}, {"dog": ("dog", 0.7)})},
            id="the teacher, whose close-ups only lean to an animal",
        ),
        pytest.param({"student": Student({"dog": PERSON})}, id="an unproven student"),
        pytest.param(
            {"student": Student({"dog": PERSON}), "trusted": BOTH}, id="a trusted student"
        ),
        pytest.param(
            {"student": Student({"dog": PERSON}), "trusted": BOTH, "teacher": Teacher({})},
            id="a trusted student, where the teacher finds nothing at all",
        ),
    ],
)
def test_an_animal_is_never_confirmed_as_the_person_that_it_is_taken_for_by(camera):
    assert confirmed_s(watch([walker(1, kind="dog")], 6, **camera)) == math.inf


def test_a_student_that_people_have_corrected_is_still_compared_with_the_passes():
    told = {"corrected": frozenset([PERSON])}
    seen = watch([walker(1)], 3, student=Student({}), side=320, told=told)
    assert len(seen[-1].by_passes) == 1


def test_one_loiterer_does_not_make_a_camera_too_busy_to_check_its_student():
    loiterer = Thing("person", [(1, 0, 150, 100), (16, 640, 150, 100)])
    student = Student({"person": PERSON, "dog": VEHICLE})
    seen = watch([loiterer, walker(17, kind="dog")], 21, student=student, trusted=BOTH)
    assert confirmed_s(seen, VEHICLE) == math.inf


def test_a_trusted_student_that_explains_the_motion_spares_the_teacher():
    alone, helped = Teacher(), Teacher()
    watch([walker(1)], 5, teacher=alone)
    seen = watch([walker(1)], 5, teacher=helped, student=Student({"person": PERSON}), trusted=BOTH)
    assert confirmed_s(seen) <= 3
    assert seen[-1].served_by == "student v1"
    assert helped.calls < alone.calls / 4


@pytest.mark.parametrize(
    ("every_s", "side", "yields"),
    [
        pytest.param(2, 200, True, id="a busy camera's small passes"),
        pytest.param(2, 640, False, id="passes that are labels too"),
        pytest.param(18, 200, False, id="a quiet camera's"),
    ],
)
def test_the_passes_that_make_way_for_a_student_that_has_lost_trust_are(every_s, side, yields):
    walkers = [walker(from_s, 5) for from_s in range(1, 24, every_s)]
    student = Student({"person": PERSON})
    seen = watch(walkers, 24, student=student, trusted=BOTH, trusted_until_s=16, side=side)
    late = [each for each in seen if 20.5 <= each.frame.time_s < 23.5]
    assert (sum(each.taught is not None for each in late) <= 3) == yields
    assert all(len(each.found) for each in late)


@pytest.mark.parametrize(
    "camera",
    [
        pytest.param({"teacher": Teacher({"person": ("person", 0.88)})}, id="an unsure teacher"),
        pytest.param({"teacher": Teacher(close_ups={})}, id="blank close-ups"),
        pytest.param(
            {"student": Student({"car": VEHICLE, "person": VEHICLE})},
            id="a student that takes them for a vehicle",
        ),
    ],
)
def test_a_rare_walker_on_a_busy_street_is_confirmed_in_spite_of(camera):
    route = [(0, 0, 110, 50), (4, 640, 110, 50)]
    cars = [
        Thing("car", [(from_s + after_s, *at) for after_s, *at in route], level=190, aspect=2)
        for from_s in range(1, 18, 2)
    ]
    street = {"student": Student({"car": VEHICLE}), "trusted": (VEHICLE,), "side": 200}
    assert confirmed_s(watch([*cars, walker(15)], 18, **street | camera)) <= 17.5


def test_a_walker_whose_close_ups_are_blank_is_confirmed_by_few_passes_on_a_strained_machine():
    rarely = {"is_granted": lambda time_s: round(time_s * 5) % 8 == 0}
    assert confirmed_s(watch([walker(1)], 7, teacher=Teacher(close_ups={}), **rarely)) <= 5
