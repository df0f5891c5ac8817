import random
from itertools import pairwise

import pytest

from driftline.media.timing import Backlog, RateGate, RateMeter, Timeline


def due(times_s, fps):
    gate, meter, chosen = RateGate(), RateMeter(), []
    for time_s in times_s:
        meter.add(time_s)
        chosen.append(gate.admit(time_s, fps, meter.fps))
    return chosen


def test_every_frame_is_due_when_the_source_has_the_wanted_rate_and_jitters():
    jitter = random.Random(0)
    assert all(due([n / 5.02 + jitter.uniform(-0.04, 0.04) for n in range(2000)], 5))


def test_every_frame_is_due_when_the_source_has_the_wanted_rate_and_comes_in_bursts():
    assert all(due([n // 3 * 0.6 + n % 3 * 0.001 for n in range(300)], 5)[12:])


@pytest.mark.parametrize("step", [2, 3, 5, 6])
def test_a_faster_source_gives_evenly_spaced_frames(step):
    times_s = [round(n / (5 * step), 3) for n in range(900)]
    assert due(times_s, 5) == [n % step == 0 for n in range(900)]


@pytest.mark.parametrize("source_fps", [6, 7.5, 12, 29.97])
def test_the_wanted_rate_is_kept_whatever_the_ratio(source_fps):
    chosen = due([n / source_fps for n in range(round(100 * source_fps))], 5)
    assert sum(chosen) == pytest.approx(500, rel=0.025)


def test_a_gap_in_a_fast_source_is_not_made_up_for():
    chosen = due([n / 30 for n in (*range(60), *range(75, 90))], 5)
    assert sum(chosen[60:63]) == 1


def test_live_time_follows_timestamps_and_not_the_jitter_of_arrival():
    timeline = Timeline()
    times_s = [timeline.live(500 + n / 5, 2 + n // 3 * 0.6) for n in range(9)]
    assert times_s == pytest.approx([2 + n / 5 for n in range(9)])


@pytest.mark.parametrize("stamp", [lambda n: n * 3.0, lambda n: n % 7 / 5, lambda n: None])
def test_live_time_stays_near_the_wall_clock_when_timestamps_are_wrong(stamp):
    timeline = Timeline()
    times_s = [timeline.live(stamp(n), n / 5) for n in range(500)]
    assert all(b > a for a, b in pairwise(times_s))
    assert times_s[-1] == pytest.approx(499 / 5, abs=3.01)


def test_a_packet_that_lay_in_a_buffer_is_dated_to_when_it_came():
    backlog = Backlog(0.0)
    backlog.arrival(0.2, waited_s=0.2, now_s=0.2)
    assert backlog.arrival(0.4, waited_s=0, now_s=0.9) == pytest.approx(0.4)


def test_a_stall_in_the_network_discards_nothing():
    backlog = Backlog(0.0)
    backlog.arrival(0.2, waited_s=0.2, now_s=0.2)
    for n in range(20):
        arrived_s = backlog.arrival(0.4 + n / 5, waited_s=0 if n else 4, now_s=4.2 + n / 200)
        assert not backlog.overrun
        assert arrived_s >= 4.2


def test_a_slow_reader_discards_until_it_has_caught_up():
    backlog, now_s, lags_s, discarded = Backlog(0.0), 0.0, [], 0
    for n in range(300):
        waited_s = max(n / 10 - now_s, 0)
        now_s += waited_s
        backlog.arrival(n / 10, waited_s, now_s)
        lags_s.append(now_s - n / 10)
        discarded += backlog.overrun
        now_s += 0 if backlog.overrun else 0.3
    assert max(lags_s) < 2
    assert 0 < discarded < 250
