"""What admission is told of the other processes on an engine's cores."""

from itertools import count
from types import SimpleNamespace

import pytest

from driftline.engine.other_load import LoadReading
from driftline.engine.usage import UsageGauge, _Reading
from driftline.execution.lock_waits import Waited


def gauge_after(monkeypatch, seconds, head_cores, others_share, fps=50):
    """Of an engine on one core."""
    clock = count()

    def read(_):
        s = next(clock)
        load = LoadReading({}, 0, head_cores * s)
        return _Reading(s * 10**9, {}, 0, 0, 0, fps * s, 0, load, Waited(0, 0))

    monkeypatch.setattr(UsageGauge, "_read", read)
    others = SimpleNamespace(share=lambda *_: others_share)
    gauge = UsageGauge(SimpleNamespace(partitions=["core"]), None, [], others)
    for _ in range(seconds):
        gauge.tick()
    return gauge


def test_the_heads_work_is_counted_for_frames_that_it_has_yet_to_see(monkeypatch):
    gauge = gauge_after(monkeypatch, 3, head_cores=0.05, others_share=0)
    assert [gauge.outside_cores(fps) for fps in (50, 70, 500)] == pytest.approx([0.05, 0.07, 0.1])


def test_the_heads_work_is_counted_as_it_is_where_frames_are_few(monkeypatch):
    gauge = gauge_after(monkeypatch, 3, head_cores=0.03, others_share=0, fps=2)
    assert gauge.outside_cores(20) == pytest.approx(0.03)


@pytest.mark.parametrize(
    ("seconds", "share", "counted"), [(3, 0.04, 0), (20, 0.04, 0.04), (20, 0.9, 0.1)]
)
def test_other_programs_count_once_they_have_lasted_and_up_to_a_tenth(
    monkeypatch, seconds, share, counted
):
    assert gauge_after(monkeypatch, seconds, 0, share).outside_cores(50) == pytest.approx(counted)
