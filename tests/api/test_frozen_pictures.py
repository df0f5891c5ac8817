import numpy as np
import pytest

from driftline.api.frozen_pictures import _of_event
from driftline.domain.cameras import CameraSpec, CameraState
from driftline.domain.events import Event, EventKind
from driftline.domain.results import FoundObject, FrameResult, Status
from driftline.domain.samples import Reason
from driftline.domain.status import CameraStatus
from driftline.domain.stills import Still
from driftline.media.pictures import encode_jpeg
from driftline.media.sample.scene import SampleScene
from driftline.media.sample.traffic import PAINTS, Script, Vehicle, Visit

SPEC = CameraSpec("cam", "sample", "traffic")
SIZE = (640, 360)
CAMERA = CameraStatus(
    SPEC, CameraState.LIVE, None, {}, 0, SIZE, 5, True, 1, "", 1, (), shown_size=SIZE
)
CAR = Vehicle(1)


def parked(vehicle, condition, time_s):
    scene = SampleScene(condition=condition, traffic=Script([Visit(vehicle, park_s=60)]))
    rendering = scene.render(time_s)
    return encode_jpeg(rendering.rgb), tuple(rendering.truth.boxes[0].tolist())


@pytest.mark.parametrize(
    ("vehicle", "condition", "track", "has_background"),
    [
        (CAR, "day", 7, True),
        (Vehicle(2, paint=PAINTS[1], style=1), "day", None, True),
        (CAR, "night", None, False),
    ],
)
def test_an_event_gets_the_track_and_background_that_still_hold_for_it(
    vehicle, condition, track, has_background
):
    snapshot, box = parked(CAR, "day", 10)
    place = tuple(np.divide(box, SIZE * 2))
    event = Event("1", "cam", EventKind.OBJECT, 5, "", "vehicle", box=place)
    jpeg, there = parked(vehicle, condition, 30)
    found = (FoundObject(there, "vehicle", 0.9, 7),)
    result = FrameResult("cam", 150, 30, Status.ON_TIME, 1, *SIZE, objects=found)
    picture, box = _of_event(CAMERA, event, snapshot, Still(jpeg, SIZE, result, b"road", 2))
    question = picture.question("type", box, Reason.CORRECTED, SPEC)
    assert question.track == track
    assert (question.background_key is not None) == has_background
    assert question.condition == (2 if has_background else 0)
