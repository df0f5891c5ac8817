"""An answer reaches a track's other frames only where that track is surely the same object."""

import numpy as np
import pytest

from driftline.adaptation.examples import FrameExample, Moment
from driftline.domain.rulings import Ruling
from driftline.learning.answer_reach import Origin, find_in_frames
from driftline.learning.slack import _all_at_once
from tests.support.labelled import boxes_at, labels_of
from tests.support.questions import question

TRACK = 5
ASKED_AT = 100.0


def reached(label, began_at):
    """The ruling in a later frame that has the same track number elsewhere, and looks different."""
    noise = np.random.default_rng(0).integers(0, 255, (2, 32, 128, 3), np.uint8)
    frame = FrameExample.of(noise[0], noise[0], labels_of(boxes_at(3, tracks=[TRACK])))
    frame.moment = Moment(ASKED_AT + 30, 157, 31.4)
    origin = Origin(question(asked_at=ASKED_AT), noise[1, ..., 0], began_at)
    ruling = Ruling(1, 200.0, (0, 0, 20, 20), label)
    steps = find_in_frames(ruling, origin, [frame], track=TRACK, is_mended=False, is_scenery=False)
    return _all_at_once(steps).rulings.get(frame)


def test_an_object_is_taught_along_its_track():
    ruling = reached("vehicle", began_at=0.0)
    assert (ruling.box, ruling.is_sure) == ((90, 0, 110, 20), True)


def test_a_rejected_post_does_not_make_background_of_whoever_took_over_its_track():
    assert not reached(None, began_at=0.0).is_sure


@pytest.mark.parametrize("label", ["vehicle", None])
@pytest.mark.parametrize("began_at", [ASKED_AT + 10, ASKED_AT + 60])
def test_a_track_number_means_nothing_after_a_restart(label, began_at):
    assert reached(label, began_at) is None
