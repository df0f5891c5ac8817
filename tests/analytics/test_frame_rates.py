"""The same scene, sampled slowly and quickly, must lead to the same decisions."""

import numpy as np
import pytest

from driftline.analytics.background import Background, thumbnail
from driftline.analytics.crop_schedule import CropSchedule
from driftline.analytics.event_detector import EventDetector
from driftline.analytics.stops import Stops
from driftline.analytics.tracker import Tracker
from driftline.analytics.votes import Votes
from driftline.domain.detections import Detections
from driftline.domain.layout import Layout, Line, Zone
from driftline.domain.results import FoundObject, FrameResult, Status

pytestmark = pytest.mark.parametrize("fps", [1, 5, 7, 25, 30])

SIZE = 1000
YARD = Zone("yard", ((0.5, 0.0), (1.0, 0.0), (1.0, 1.0), (0.5, 1.0)), dwell_s=10)
GATE = Line("gate", (0.4, 0.8), (0.4, 0.2))
CAR, TRUCK = [0.95, 0.05], [0.05, 0.95]


def times(seconds, fps):
    return [n / fps for n in range(round(seconds * fps) + 1)]


def route(*waypoints, hidden=(0, 0)):
    """Where something is at any time, from pairs of a time and an x. None while out of sight."""
    when, where = zip(*waypoints, strict=True)

    def x_at(time_s):
        is_seen = when[0] <= time_s <= when[-1] and not hidden[0] <= time_s < hidden[1]
        return float(np.interp(time_s, when, where)) if is_seen else None

    return x_at


def box_at(x):
    return x - 50, 200, x + 50, 500


def tracked(x_at, seconds, fps):
    """Each frame's time and tracked detections."""
    tracker = Tracker(0.6, 0.2)
    for time_s in times(seconds, fps):
        x = x_at(time_s)
        boxes = np.array([] if x is None else box_at(x), np.float32).reshape(-1, 4)
        seen = Detections.untracked(boxes, np.full(len(boxes), 0.9), np.zeros(len(boxes), np.int64))
        yield time_s, tracker.update(seen, time_s)


def events(x_at, seconds, fps, detector=None):
    detector = detector or EventDetector("cam", Layout(zones=(YARD,), lines=(GATE,)), {}, 0.0)
    raised = []
    for time_s, found in tracked(x_at, seconds, fps):
        rows = zip(found.boxes.tolist(), found.tracks.tolist(), strict=True)
        objects = tuple(FoundObject(tuple(box), "vehicle", 0.9, track, {}) for box, track in rows)
        result = FrameResult("cam", 0, time_s, Status.ON_TIME, 1.0, SIZE, SIZE, {}, objects)
        if brought := detector.see(result, time_s, time_s):
            raised += brought.events
    return raised


def votes_on(odds_at, seconds, fps, *, eager):
    """The times of one track's crops, each with its vote."""
    schedule = CropSchedule()
    votes = Votes(retention=0.5)
    cropped = {}
    for time_s in times(seconds, fps):
        if 1 not in schedule or schedule.is_due(1, votes.get(1), 1.0, time_s, eager=eager):
            kept = [schedule.note(1, 1.0, time_s)]
            odds = np.array([odds_at(time_s)])
            (cropped[time_s],) = votes.observe(np.array([1]), odds, np.ones(1), kept)
    return cropped


@pytest.mark.parametrize(
    ("x_at", "tracks"),
    [
        pytest.param(route((0, 100), (10, 900)), 1, id="steady"),
        pytest.param(route((0, 100), (4, 300), (6, 300), (10, 100)), 1, id="stops and turns back"),
        pytest.param(route((0, 100), (10, 900), hidden=(4, 5)), 1, id="hidden for 1 s"),
        pytest.param(route((0, 100), (10, 900), hidden=(4, 7)), 2, id="hidden for 3 s"),
    ],
)
def test_a_track_lasts_as_long(fps, x_at, tracks):
    assert len({track for _, found in tracked(x_at, 10, fps) for track in found.tracks}) == tracks


@pytest.mark.parametrize(
    ("x_at", "stopped_s"),
    [
        pytest.param(route((0, 100), (3, 400), (9, 400)), 5, id="parks"),
        pytest.param(route((0, 100), (3, 400), (4, 400), (9, 900)), None, id="pauses"),
        pytest.param(route((0, 100), (9, 235)), None, id="creeps"),
    ],
)
def test_a_stop_is_noticed_as_soon(fps, x_at, stopped_s):
    stops = Stops()
    stopped = (t for t, found in tracked(x_at, 9, fps) if len(stops.update(found, t)))
    assert next(stopped, None) == pytest.approx(stopped_s, abs=0.2)


def test_the_background_takes_in_a_parked_object_as_fast(fps):
    road = np.full((64, 64, 3), 100, np.uint8)
    parked = road.copy()
    parked[:16, :16] = 200
    background = Background(road, 0.0)
    for time_s in times(50, fps)[1:]:
        picture = parked if time_s > 40 else road
        assert not background.update(picture, thumbnail(picture), time_s)
    assert background.pixels[0, 0, 0] == pytest.approx(150, abs=1)


@pytest.mark.parametrize("eager", [False, True])
def test_a_doubtful_vote_costs_a_bounded_number_of_crops(fps, eager):
    crops = len(votes_on(lambda _: [0.6, 0.4], 10, fps, eager=eager))
    assert 10 <= crops <= (65 if eager else 30)


@pytest.mark.parametrize(("hidden_s", "last"), [(0.13, 0), (5, 1)], ids=["a moment", "for good"])
def test_only_a_lasting_change_turns_a_vote(fps, hidden_s, last):
    def odds_at(time_s):
        return TRUCK if 0 <= time_s - change_s < hidden_s else CAR

    change_s = max(votes_on(lambda _: CAR, 10, fps, eager=True))
    classes = [vote.index for vote in votes_on(odds_at, 13, fps, eager=True).values()]
    assert (classes[0], max(classes), classes[-1]) == (0, last, last)


@pytest.mark.parametrize(
    ("x_at", "kinds"),
    [
        pytest.param(route((2, 100), (2.3, 110)), "", id="a flicker"),
        pytest.param(route((0, 100), (8, 900)), "object line zone", id="drives through"),
        pytest.param(route((0, 100), (6, 700), (30, 700)), "object line zone dwell", id="parks"),
        pytest.param(
            route((0, 100), (8, 900), hidden=(2.5, 4.2)),
            "object object zone line",
            id="its track breaks at the line",
        ),
        pytest.param(
            route((0, 450), (3, 495), (3.02, 505), (3.12, 508), (3.14, 495), (6, 450)),
            "object",
            id="its box twitches into the zone",
        ),
        pytest.param(
            route((0, 600), (2, 600), (4, 470), (8, 470), (9, 505), (9.6, 512), (10, 470)),
            "object zone",
            id="leaves and sways back over the edge",
        ),
    ],
)
def test_the_same_events_are_raised(fps, x_at, kinds):
    assert [event.kind for event in events(x_at, 30, fps)] == kinds.split()


def test_a_slow_answer_of_the_teachers_is_placed_on_the_object_that_it_saw(fps):
    x_at = route((0, 50), (14, 950))
    detector = EventDetector("cam", Layout(), {}, 0.0)
    assert len(events(x_at, 14, fps, detector)) == 1
    then = FoundObject(box_at(x_at(1)), "vehicle", 0.9, None, {})
    assert not detector.teach([then], (SIZE, SIZE), 1.0, 1.0, alone=False).events
