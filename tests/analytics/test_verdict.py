"""Scenery, confirmation and first guesses, as events and revisions tell them."""

import math

import pytest

from driftline.domain.results import Standing
from tests.support.scripted_camera import GATE, YARD, Camera, car

SCENERY, UNCONFIRMED, CONFIRMED = Standing


def test_scenery_raises_nothing_until_it_moves():
    camera = Camera(zones=(YARD,), lines=(GATE,))
    camera.show(car(550, standing=SCENERY), seconds=100)
    camera.teach(car(550, standing=SCENERY))
    camera.teach(car(550, track=None))
    camera.teach(car(900, track=None, standing=SCENERY))
    assert not camera.events + camera.revisions + camera.detector.memory()["parked"]
    camera.drive(525, 300)
    assert [event.kind for event in camera.events] == ["object", "zone", "line"]


def test_scenery_does_not_take_the_teachers_sighting_of_a_passer_by():
    camera = Camera()
    camera.show(car(500, standing=SCENERY), seconds=5)
    camera.teach(car(580, track=None, standing=UNCONFIRMED))
    assert [(event.late, event.confirmed) for event in camera.events] == [(True, False)]


@pytest.mark.parametrize("standing", [UNCONFIRMED, CONFIRMED])
@pytest.mark.parametrize("restarts", [False, True])
def test_scenery_in_a_parked_cars_spot_is_that_car(standing, restarts):
    camera = Camera(zones=(YARD,))
    camera.drive(300, 700, standing=standing)
    camera.show(car(700, standing=standing), seconds=5)
    camera.restart(after_s=3) if restarts else camera.show(seconds=3)
    camera.show(car(700, track=2, standing=SCENERY), seconds=30)
    assert [event.kind for event in camera.events] == ["object", "zone", "dwell"]
    told = {(event.track, event.confirmed) for event in camera.events}
    assert told == {(camera.events[0].id, standing is CONFIRMED)}


def test_a_memory_from_before_confirmations_reads_as_confirmed():
    camera = Camera(zones=(YARD,))
    camera.show(car(700, standing=UNCONFIRMED), seconds=5)
    (stored,) = camera.detector.memory()["parked"]
    del stored["confirmed"], stored["guesses"]
    camera.detector = type(camera.detector)(
        "cam", camera.layout, {"parked": [stored]}, camera.now_s
    )
    camera.show(car(700, standing=SCENERY), seconds=30)
    assert (camera.events[-1].kind, camera.events[-1].confirmed) == ("dwell", True)


@pytest.mark.parametrize(
    "confirm",
    [
        pytest.param(lambda camera: camera.show(car(300)), id="its track"),
        pytest.param(lambda camera: camera.show(car(300, track=2)), id="its next track"),
        pytest.param(lambda camera: camera.teach(car(300)), id="a late answer"),
    ],
)
def test_a_confirmation_is_one_revision_and_lasts(confirm):
    camera = Camera()
    camera.show(car(300, standing=UNCONFIRMED), seconds=3)
    assert [told.confirmed for told in camera.events + camera.revisions] == [False, False]
    confirm(camera)
    camera.show(car(300, track=3, standing=UNCONFIRMED), seconds=1)
    camera.show(car(300, track=3, side=200, standing=UNCONFIRMED))
    later = camera.revisions[1:] + camera.detector.better_views()
    assert [(each.track, each.confirmed) for each in later] == [(camera.events[0].id, True)] * 2


@pytest.mark.parametrize(
    ("verdicts", "settled"),
    [
        pytest.param([("car", 0.9, 0.8)], [], id="too soon"),
        pytest.param([("car", 0.9, 1.2)], ["car"], id="has stood"),
        pytest.param([("truck", 0.9, 0.8), ("car", 0.9, 2)], ["car"], id="wrong at first"),
        pytest.param([("truck", 0.5, 4), ("car", 0.9, 2)], ["car"], id="doubtful at first"),
        pytest.param([("truck", 0.5, 0.6), ("car", 0.5, 0.2), (None, 0, 5)], ["car"], id="leaves"),
        pytest.param([("truck", 0.9, 0.6), (None, 0, 1), ("car", 0.9, 2)], ["car"], id="hidden"),
        pytest.param([("truck", 0.5, 0.4), ("car", 0.5, 0.4)] * 13, ["car"], id="never sure"),
        pytest.param([("car", 0.5, 0.6), ("bus", 1.0, 0.2)], ["bus"], id="a person's answer"),
        pytest.param([("car", 0.9, 2), ("bus", 0.9, 0.4), (None, 0, 5)], ["car"], id="a flicker"),
        pytest.param([("car", 0.9, 2), ("bus", 0.9, 2)], ["car", "bus"], id="a lasting change"),
    ],
)
def test_a_class_settles(verdicts, settled):
    camera = Camera()
    for kind, sure, seconds in verdicts:
        camera.show(*([car(300, kind=kind, sure=sure)] if kind else []), seconds=seconds)
    assert [event.guesses for event in camera.events] == [("type",)]
    told = [(each.attributes["type"], each.guesses) for each in camera.revisions]
    assert told == [(kind, ()) for kind in settled]


def test_with_sparse_frames_the_first_class_is_settled():
    camera = Camera()
    camera.show(seconds=10, step_s=5)
    camera.show(car(100, sure=0.4), step_s=5)
    assert [(event.guesses, event.time_s) for event in camera.events] == [((), camera.now_s)]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_guess_settles_although_no_frame_follows(restarts):
    camera = Camera()
    camera.show(car(100, sure=0.4), seconds=1)
    if restarts:
        camera.restart()
    (revision,) = camera.detector.settle_classes(math.inf)
    assert (revision.track, revision.guesses) == (camera.events[0].id, ())
