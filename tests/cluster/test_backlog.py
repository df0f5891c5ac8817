"""What a node keeps for the head."""

import pickle

import numpy as np

from driftline.cluster.backlog import ResultBacklog
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult, Status
from driftline.media.pictures import ArrayPicture


def add(backlog, *indices):
    for index in indices:
        frame = Frame(index, index, 0, ArrayPicture(np.full((480, 640, 3), index, np.uint8)))
        backlog.add(1, frame, FrameResult("cam", index, index, Status.ON_TIME, 1, 640, 480))


def frames(results):
    return [item.result.frame for item in results]


def test_a_batch_that_was_lost_on_its_way_is_sent_again_and_holds_no_pixels():
    backlog = ResultBacklog()
    _, cursor = backlog.after(None)
    add(backlog, 0, 1)
    backlog.after(cursor)
    add(backlog, 2)
    results, cursor = backlog.after(cursor)
    assert frames(results) == [0, 1, 2]
    assert len(pickle.dumps(results)) < 2000
    assert backlog.after(cursor) == ((), cursor)


def test_a_head_that_stays_away_loses_the_oldest_and_is_told_how_many():
    backlog = ResultBacklog(most=3)
    add(backlog, *range(5))
    assert (frames(backlog.after(0)[0]), backlog.dropped) == ([2, 3, 4], 2)


def test_a_picture_belongs_to_its_result_and_being_watched_hurries_the_next():
    backlog = ResultBacklog()
    for index in range(3):
        add(backlog, index)
        assert not backlog.urgent.is_set()
        backlog.after(index)
    add(backlog, 3)
    assert [backlog.picture("cam", index).rgb()[0, 0, 0] for index in range(3)] == [1, 1, 2]
    add(backlog, 4)
    assert backlog.urgent.is_set()
