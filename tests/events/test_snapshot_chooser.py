"""When a camera's events and revisions are handed to the writer."""

import math
from dataclasses import replace

import numpy as np
import pytest

from driftline.domain.cameras import CameraSpec
from driftline.domain.events import EventKind
from driftline.domain.frames import Frame
from driftline.domain.layout import Layout, Line
from driftline.domain.results import FrameResult, Standing, Status
from driftline.events.watch import CameraWatch
from driftline.media.pictures import ArrayPicture
from tests.support.scripted_camera import SIZE, car

PICTURE = ArrayPicture(np.zeros((8, 8, 3), np.uint8))


class Recorder:
    """Plays frames to a camera's watch at 5 fps, and stands in for its writer."""

    def __init__(self, **layout):
        spec = CameraSpec("cam", "sample", "traffic", layout=Layout(**layout))
        self.watch = CameraWatch(spec, {}, self)
        self.index = -1
        self.events = []
        self.revisions = []
        """Both with the frame at which they came, and the one that is their snapshot."""

    def show(self, *objects):
        self.index += 1
        time_s = self.index / 5
        result = FrameResult("cam", 0, time_s, Status.ON_TIME, 1.0, SIZE, SIZE, {}, objects)
        self.watch.observe(Frame(self.index, time_s, 0, PICTURE), result)

    def add(self, events=(), revisions=(), snapshot=None):
        shown = snapshot and snapshot.frame.index
        self.events += [(event, self.index, shown) for event in events]
        self.revisions += [(revision, self.index, shown) for revision in revisions]

    def remember(self, camera, memory):
        pass


@pytest.mark.parametrize(
    ("confirmed_at", "told_at", "born_confirmed", "revised_at"),
    [(0, 2, True, []), (5, 5, True, []), (12, 7, False, [12]), (99, 7, False, [])],
)
def test_an_event_waits_a_second_to_be_confirmed(confirmed_at, told_at, born_confirmed, revised_at):
    camera = Recorder()
    for index in range(20):
        standing = Standing.CONFIRMED if index >= confirmed_at else Standing.UNCONFIRMED
        camera.show(replace(car(100 + 20 * index, standing=standing), attributes={}))
    ((event, index, _),) = camera.events
    assert (index, event.confirmed, event.time_s) == (told_at, born_confirmed, 0.4)
    assert [index for each, index, _ in camera.revisions if each.confirmed] == revised_at


def test_one_that_leaves_while_it_waits_keeps_its_own_snapshot():
    camera = Recorder()
    for index in range(20):
        camera.show(*[car(100 + 20 * index, standing=Standing.UNCONFIRMED)] * (index < 3))
    assert [(event.confirmed, shown) for event, _, shown in camera.events] == [(False, 2)]


def test_one_visitors_crossings_do_not_delay_the_next_ones_alert():
    camera = Recorder(lines=tuple(Line(str(x), (x / 10, 1), (x / 10, 0)) for x in range(2, 9)))
    for index in range(15):
        camera.show(car(100 + 50 * index), *[car(100, track=2, y=900)] * (index >= 10))
    assert [index for event, index, _ in camera.events if event.kind == "object"] == [2, 12]


def test_a_best_view_that_was_held_back_undoes_no_later_news():
    camera = Recorder()
    for index in range(20):
        side = 100 if index < 5 else 200
        camera.show(car(300, side=side, sure=0.5, standing=Standing.UNCONFIRMED))
    camera.show(car(300, side=200, sure=0.5))
    camera.watch.flush(math.inf)
    last, _, shown = camera.revisions[-1]
    assert (last.confirmed, last.guesses, shown) == (True, (), 7)


def test_an_event_about_the_camera_has_the_time_of_its_last_frame():
    camera = Recorder()
    camera.watch.note(EventKind.HEALTH, "offline", "")
    camera.show()
    camera.show()
    camera.watch.note(EventKind.DRIFT, "drift", "")
    assert [event.time_s for event, _, _ in camera.events] == [None, 0.2]
