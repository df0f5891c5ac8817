"""What a node keeps for the head."""

import pickle

import numpy as np

from driftline.cluster.backlog import ResultBacklog, TraceBacklog
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult, Status
from driftline.media.pictures import ArrayPicture


def add(backlog, *indices, camera="cam", due=True):
    for index in indices:
        frame = Frame(index, index, 0, ArrayPicture(np.zeros((480, 640, 3), np.uint8)), due)
        backlog.add(1, frame, FrameResult(camera, index, index, Status.ON_TIME, 1, 640, 480))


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


def test_only_results_with_a_listener_are_kept_and_an_analysed_one_waits_for_nothing():
    backlog = ResultBacklog()
    backlog.wanted = frozenset({"cam"})
    add(backlog, 0, camera="other")
    add(backlog, 1, due=False)
    assert not backlog.urgent.is_set()
    add(backlog, 2)
    assert backlog.urgent.is_set()
    assert (frames(backlog.after(0)[0]), backlog.dropped) == ([1, 2], 0)
    assert not backlog.urgent.is_set()


def test_traces_that_the_head_did_not_fetch_make_way_and_are_counted(caplog):
    backlog = TraceBacklog(most=2)
    for entries in (["a"], ["b"], ["c"]):
        backlog.write(entries)
    assert (backlog.take(), backlog.take()) == ((["b"], ["c"]), ())
    assert caplog.messages == ["1 traces could not be written. Raise --trace-rate."]
