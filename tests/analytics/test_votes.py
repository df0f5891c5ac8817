import numpy as np
import pytest

from driftline.analytics.votes import Vote, Votes
from driftline.domain.detections import NO_TRACK

CAR, TRUCK = [0.95, 0.05], [0.05, 0.95]


def count(votes, probabilities, weight=1.0, track=1):
    (vote,) = votes.observe(np.array([track]), np.array([probabilities]), np.array([weight]))
    return vote


def test_each_track_has_its_own_vote():
    votes = Votes(retention=0.9)
    counted = votes.observe(np.array([4, 9]), np.array([CAR, TRUCK]), np.ones(2))
    assert counted == [votes.get(4), votes.get(9)]
    assert counted == [
        Vote(0, pytest.approx(0.95), 1, False),
        Vote(1, pytest.approx(0.95), 1, False),
    ]


def test_one_odd_crop_reopens_a_sure_vote_but_does_not_turn_it():
    votes = Votes(retention=0.9)
    assert [count(votes, CAR).sure for _ in range(20)] == [False] * 2 + [True] * 18
    assert count(votes, TRUCK).index == 0
    assert not votes.get(1).sure
    assert count(votes, CAR).sure


def test_crops_that_waver_never_make_a_sure_vote():
    votes = Votes(retention=0.9)
    assert not any(count(votes, [0.6, 0.4]).sure for _ in range(20))


def test_a_close_crop_outweighs_several_distant_ones():
    votes = Votes(retention=0.9)
    for _ in range(4):
        count(votes, CAR, weight=10)
    assert count(votes, TRUCK, weight=80).index == 1


def test_a_weightless_first_crop_still_gives_an_answer():
    assert count(Votes(retention=0.9), TRUCK, weight=0).score == pytest.approx(0.95)


def test_a_long_history_gives_way_to_a_lasting_change():
    votes = Votes(retention=0.9)
    for _ in range(200):
        count(votes, CAR)
    assert [count(votes, TRUCK).index for _ in range(8)] == [0] * 6 + [1] * 2


def test_votes_start_afresh_for_a_new_class_or_a_new_model():
    votes = Votes(retention=0.9)
    count(votes, CAR)
    assert count(votes, [0.1, 0.1, 0.8]).crops == 1
    votes.reset()
    assert votes.get(1) is None


def test_only_live_tracks_are_remembered():
    votes = Votes(retention=0.9)
    for track in (1, 2, NO_TRACK):
        count(votes, CAR, track=track)
    assert count(votes, TRUCK, track=NO_TRACK).crops == 1
    votes.prune([2, 3])
    assert (votes.get(1), votes.get(NO_TRACK), votes.get(3), votes.get(2).index) == (
        None,
        None,
        None,
        0,
    )
