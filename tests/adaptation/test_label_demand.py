import pytest

from driftline.adaptation.label_demand import LabelDemand, LearningState, OfferedFrame
from driftline.adaptation.teacher_queue import Bid, LabelReason

STEADY = LearningState()
FROZEN = LearningState(adapts=False)
LEARNING = LearningState(is_learning=True)
HURT = LearningState(is_learning=True, impact=0.5)
BLIND = LearningState(is_learning=True, is_blind=True, impact=0.8)
TESTING = LearningState(is_testing=True)


def at_rest():
    """Asked at 0 s, after so much agreement that the next routine label is 10 s away."""
    demand = LabelDemand()
    for _ in range(10):
        demand.note_agreement(0.01, agreed=True, objects=True)
    demand.offer(OfferedFrame(0.0), STEADY)
    demand.ask(LabelReason.ROUTINE)
    return demand


@pytest.mark.parametrize(
    ("frame", "state", "expected"),
    [
        (OfferedFrame(9), STEADY, None),
        (OfferedFrame(10), STEADY, Bid(LabelReason.ROUTINE)),
        (OfferedFrame(10, still=True), STEADY, None),
        (OfferedFrame(10), FROZEN, None),
        (OfferedFrame(1), LEARNING, None),
        (OfferedFrame(2), LEARNING, Bid(LabelReason.LEARNING)),
        (OfferedFrame(2), HURT, Bid(LabelReason.RECOVERY, 0.5)),
        (OfferedFrame(0.2), TESTING, None),
        (OfferedFrame(0.4, still=True), TESTING, Bid(LabelReason.DRIFT_TEST)),
        (OfferedFrame(0.4, has_motion=True), TESTING, Bid(LabelReason.DRIFT_TEST)),
        (OfferedFrame(1, has_motion=True), STEADY, Bid(LabelReason.MOTION)),
        (OfferedFrame(1, has_motion=True), FROZEN, None),
        (OfferedFrame(1, has_motion=True), BLIND, Bid(LabelReason.RECOVERY, 0.8)),
        (OfferedFrame(1, is_watched=False), LEARNING, None),
        (OfferedFrame(1, is_watched=False, has_motion=True), LEARNING, Bid(LabelReason.WARMING)),
    ],
)
def test_what_a_camera_at_rest_bids(frame, state, expected):
    demand = at_rest()
    demand.offer(frame, state)
    assert demand.bid(state) == expected


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (OfferedFrame(3), None),
        (OfferedFrame(3, has_more=True), Bid(LabelReason.LEARNING)),
        (OfferedFrame(4), Bid(LabelReason.LEARNING)),
    ],
)
def test_foreground_passes_are_the_labels_unless_a_full_search_would_show_more(frame, expected):
    demand = at_rest()
    demand.offer(OfferedFrame(2), LEARNING)
    assert demand.takes_pass(2, LEARNING)
    assert demand.bid(LEARNING) is None
    demand.offer(frame, LEARNING)
    assert demand.bid(LEARNING) == expected


def test_a_scene_that_has_come_to_rest_is_shown_to_the_teacher_at_once_while_warming():
    demand = at_rest()
    demand.offer(OfferedFrame(0.2, is_watched=False), LEARNING)
    assert demand.bid(LEARNING) is None
    demand.offer(OfferedFrame(0.4, still=True, is_known=False, is_watched=False), LEARNING)
    assert demand.bid(LEARNING) == Bid(LabelReason.WARMING)


def test_motion_is_asked_about_once_and_only_while_it_is_fresh():
    demand = at_rest()
    assert demand.offer(OfferedFrame(1, has_motion=True), STEADY)
    demand.ask(LabelReason.MOTION)
    assert demand.bid(STEADY) is None
    demand.offer(OfferedFrame(2, has_motion=True), STEADY)
    demand.offer(OfferedFrame(13), STEADY)
    assert demand.bid(STEADY) == Bid(LabelReason.ROUTINE)


def test_no_bid_is_made_too_soon_or_while_labels_wait_to_be_read():
    demand = at_rest()
    demand.offer(OfferedFrame(10), STEADY)
    assert demand.bid(STEADY, least_gap_s=11) is None
    assert demand.bid(STEADY, least_gap_s=10)
    demand.unread = 3
    assert demand.bid(STEADY) is None


@pytest.mark.parametrize("fps", [1, 5, 25])
def test_a_steady_camera_asks_as_often_at_any_rate(fps):
    demand, asked = at_rest(), []
    for index in range(1, 60 * fps + 1):
        demand.offer(OfferedFrame(index / fps), STEADY)
        if bid := demand.bid(STEADY):
            demand.ask(bid.reason)
            asked.append(index / fps)
    assert asked == [10, 20, 30, 40, 50, 60]
