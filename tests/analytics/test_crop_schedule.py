from dataclasses import replace

import pytest

from driftline.analytics.crop_schedule import CropSchedule
from driftline.analytics.votes import Vote

CLEAR, DOUBTFUL = Vote(0, 0.9, 1, False), Vote(0, 0.55, 1, False)


def crops(sizes, vote=CLEAR, eager=False):
    """The frames, at 5 a second, in which a track of these sizes is cropped."""
    schedule, frames = CropSchedule(), []
    for frame, size in enumerate(sizes):
        if 7 not in schedule or schedule.is_due(7, vote, size, frame / 5, eager=eager):
            schedule.note(7, size, frame / 5)
            frames.append(frame)
    return frames


def test_an_object_is_cropped_as_it_comes_nearer_and_not_as_it_leaves():
    nearing = [0.6 * 1.1**frame for frame in range(10)]
    assert crops(nearing) == [0, 3, 6, 9]
    assert crops(nearing[::-1]) == [0]


def test_a_certain_vote_waits_for_a_view_of_twice_the_size():
    nearing = [0.6 * 1.1**frame for frame in range(10)]
    assert crops(nearing, replace(CLEAR, score=0.97)) == [0, 8]


def test_a_doubtful_vote_gets_more_crops_unless_the_object_is_too_small_to_tell():
    assert crops([1.0] * 7, DOUBTFUL) == [0, 2, 4, 6]
    assert crops([0.2] * 7, replace(DOUBTFUL, crops=3)) == [0]


def test_no_vote_stands_for_ever():
    assert crops([0.2] * 41) == [0, 20, 40]


def test_eager_crops_go_on_until_the_vote_is_sure():
    assert crops([1.0] * 4, eager=True) == [0, 1, 2, 3]
    assert crops([1.0] * 11, Vote(0, 0.9, 3, True), eager=True) == [0, 5, 10]


def test_earlier_crops_fade_by_their_age_however_many_there_were():
    seldom, often = CropSchedule(), CropSchedule()
    kept = [often.note(1, 1.0, time_s) for time_s in (0, 0.5, 1)]
    seldom.note(1, 1.0, 0)
    assert seldom.note(1, 1.0, 1) == pytest.approx(kept[1] * kept[2])
    assert kept[1] < 1
    assert seldom.note(1, 1.0, 60) == 0.5
