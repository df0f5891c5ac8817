"""What is served where the general detector sees every frame, and a student amends it."""

import math

import pytest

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

BOTH = frozenset([VEHICLE, PERSON])
DIRECT = {"is_direct": True, "is_eager": True}
REMOVING = {"trusted": BOTH, "told": DIRECT | {"removes": BOTH}, "student": Student({})}


@pytest.mark.parametrize("adds", [True, False])
def test_what_the_detector_misses_is_added_only_once_that_is_earned(adds):
    blind = Teacher(passes={}, close_ups={"person": ("person", 0.99)})
    student = Student({"person": PERSON})
    trusted = [PERSON] * adds
    seen = watch([walker(1)], 4, teacher=blind, student=student, trusted=trusted, told=DIRECT)
    assert (confirmed_s(seen) < 3) == adds
    assert seen[-1].served_by == ("teacher and student v1" if adds else "teacher")


@pytest.mark.parametrize(("score", "is_reported"), [(0.87, False), (0.99, True)])
def test_only_a_doubtful_box_is_removed_for_want_of_the_students_support(score, is_reported):
    teacher = Teacher({"person": ("person", score)})
    assert (
        bool(sightings(watch([walker(1)], 3, teacher=teacher, **REMOVING), PERSON)) == is_reported
    )
    adding = REMOVING | {"told": DIRECT}
    assert sightings(watch([walker(1)], 3, teacher=teacher, **adding), PERSON)


def test_while_the_light_is_in_doubt_it_adds_objects_and_confirms_none():
    told = DIRECT | {"assisting": BOTH}
    student = Student({"person": PERSON})
    seen = watch([walker(1)], 4, teacher=Teacher({}), student=student, told=told)
    assert sightings(seen, PERSON)
    assert confirmed_s(seen) == math.inf


def test_a_parked_car_is_never_removed():
    parked = Thing("car", [(0, 300, 290, 70), (99, 300, 290, 70)], level=190, aspect=2)
    teacher = Teacher({"car": ("car", 0.8)}, close_ups={"car": ("car", 0.99)})
    seen = watch([parked], 2, teacher=teacher, **REMOVING)
    assert len(sightings(seen, VEHICLE)) == len(seen)


def test_the_students_lorry_does_not_hide_someone_who_walks_beside_it():
    lorry = Thing("car", [(1, 0, 310, 170), (7, 640, 310, 170)], level=190, aspect=2)
    student = Student({"car": VEHICLE})
    for told in (DIRECT, {"is_eager": True}):
        seen = watch([lorry, walker(1)], 4, student=student, trusted=[VEHICLE], told=told)
        assert confirmed_s(seen) < 4


def test_the_students_bicycle_does_not_stand_for_its_rider():
    mount = Thing("car", [(1, 0, 320, 120), (7, 640, 320, 120)], level=190, aspect=0.7)
    student = Student({"car": VEHICLE})
    seen = watch([mount, walker(1)], 4, student=student, trusted=[VEHICLE], told=DIRECT)
    assert len(sightings(seen, PERSON)) == 15


def test_the_detectors_name_for_someone_goes_before_the_students():
    student = Student({"person": VEHICLE})
    teacher = Teacher(close_ups={})
    seen = watch([walker(1)], 4, teacher=teacher, student=student, trusted=BOTH, told=DIRECT)
    assert confirmed_s(seen) < 4
    assert not sightings(seen, VEHICLE)


def test_what_the_detector_knows_for_a_dog_is_not_added_as_a_person():
    student = Student({"dog": PERSON})
    seen = watch([walker(1, kind="dog")], 3, student=student, trusted=BOTH, told=DIRECT)
    assert not sightings(seen, PERSON)
