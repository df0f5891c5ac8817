import pytest

from driftline.media.shedding import Shedding


def shed_of_ten(shedding, keyframes_s=(0, 2, 4)):
    """Which frames it sheds after the last keyframe, at five a second."""
    for time_s in keyframes_s:
        shedding.note_keyframe(time_s)
    return [index for index in range(1, 13) if shedding.sheds(keyframes_s[-1] + index / 5)]


def after(missed):
    shedding = Shedding()
    for _ in range(missed):
        shedding.note_result(has_missed=True, has_queued=False)
    return shedding


@pytest.mark.parametrize(("missed", "shed"), [(0, []), (7, []), (9, [9]), (500, [7, 8, 9])])
def test_lasting_misses_shed_more_of_the_frames_before_a_keyframe_up_to_a_limit(missed, shed):
    assert shed_of_ten(after(missed)) == shed


def test_nothing_is_shed_where_the_next_keyframe_cannot_be_foreseen():
    assert shed_of_ten(after(500), keyframes_s=(0, 3, 5)) == []


@pytest.mark.parametrize(("has_queued", "shed"), [(True, [7, 8, 9]), (False, [])])
def test_it_ends_within_seconds_once_frames_no_longer_queue(has_queued, shed):
    shedding = after(500)
    for _ in range(15):
        shedding.note_result(has_missed=False, has_queued=has_queued)
    assert shed_of_ten(shedding) == shed
