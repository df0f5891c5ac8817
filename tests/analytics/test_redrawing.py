from dataclasses import replace

import pytest

from driftline.domain.layout import Layout
from tests.support.scripted_camera import GATE, YARD, Camera, car

WIDER = ((0.4, 0.0), (1.0, 0.0), (1.0, 1.0), (0.4, 1.0))


def redraw(camera, **layout):
    camera.detector.redraw(Layout(**layout), {})
    camera.events.clear()


@pytest.mark.parametrize(
    "change", [{}, {"name": "drive"}, {"points": WIDER}, {"name": "drive", "points": WIDER}]
)
def test_an_object_does_not_enter_a_zone_again_when_that_is_changed(change):
    camera = Camera(zones=(YARD,))
    camera.drive(300, 700)
    redraw(camera, zones=(zone := replace(YARD, **change),))
    camera.drive(700, 900)
    assert camera.texts == []
    camera.drive(900, 100)
    camera.drive(100, 700)
    assert camera.texts == [f"A car entered the {zone.name}"]


def test_a_stay_is_timed_on_through_a_rename():
    camera = Camera(zones=(YARD,))
    camera.drive(300, 700)
    camera.show(car(700), seconds=20)
    redraw(camera, zones=(replace(YARD, name="drive"),))
    camera.show(car(700), seconds=12)
    assert camera.texts == ["A car has been in the drive for 30 s"]


def test_a_renamed_line_counts_the_object_that_was_about_to_cross():
    camera = Camera(lines=(GATE,))
    camera.drive(300, 500)
    redraw(camera, lines=(replace(GATE, name="door", directions=("east", "west")),))
    camera.drive(550, 700)
    assert camera.texts == ["A car crossed the door (east)"]


def test_a_line_that_is_moved_past_an_object_is_not_crossed():
    camera = Camera(lines=(GATE,))
    camera.drive(100, 400)
    redraw(camera, lines=(replace(GATE, start=(0.2, 0.8), end=(0.2, 0.2)),))
    camera.drive(400, 700)
    assert camera.texts == []


def test_a_parked_car_is_known_to_a_new_tracker_that_finds_it_minutes_later():
    camera = Camera(zones=(replace(YARD, dwell_s=None),))
    camera.drive(300, 700)
    camera.show(car(700), seconds=15)
    camera.events.clear()
    camera.detector.lose_tracks()
    camera.show(seconds=200, step_s=1)
    camera.show(car(700, track=2), seconds=15)
    assert camera.texts == []


def test_a_car_that_had_just_appeared_when_the_tracks_were_lost_hides_no_later_car():
    camera = Camera()
    camera.show(car(100), seconds=1.6)
    camera.detector.lose_tracks()
    camera.show(seconds=400, step_s=1)
    camera.show(car(100, track=2), seconds=15)
    assert camera.texts == ["A car appeared"] * 2
