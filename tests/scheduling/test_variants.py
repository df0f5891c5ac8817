from dataclasses import replace

import pytest

from driftline.scheduling import events
from driftline.scheduling.specs import Quality
from tests.support.scheduler_rig import CLASSIFY, DETECT, MS, Rig, stream


def variant_for(rig, *, detect_ms=5, items=8):
    rig.frame("a")
    rig.finish(detect_ms, type=items)
    return rig.running["0"].variant


@pytest.mark.parametrize(
    ("quality", "variant"),
    [
        (Quality(), "full"),
        (Quality(retraining=True), "middle"),
        (Quality(floor=0.5, retraining=True), "early"),
        (Quality({"early": 0.6, "middle": 0.8}), "middle"),
        (Quality({"early": 0.95, "full": 0.9}), "early"),
    ],
)
def test_a_stage_serves_by_its_own_cameras_accuracies(quality, variant):
    rig = Rig(stream("a", DETECT, CLASSIFY))
    rig.send(events.SetQuality("a", "type", quality))
    assert variant_for(rig) == variant


def test_changing_a_stream_keeps_what_is_known_of_its_quality():
    rig = Rig(stream("a", DETECT, replace(CLASSIFY, quality=Quality({"early": 1.0}))))
    rig.send(events.SetStream(stream("a", DETECT, CLASSIFY, period_ms=100)))
    assert variant_for(rig) == "early"


def test_a_frame_that_is_short_of_time_goes_below_the_floor_rather_than_miss():
    rig = Rig(stream("a", DETECT, CLASSIFY))
    assert variant_for(rig, detect_ms=470, items=32) == "early"


def test_cameras_whose_heads_differ_do_not_share_a_batch():
    only_early = replace(CLASSIFY, upstream=None, quality=Quality({"early": 1.0}))
    any_exit = replace(CLASSIFY, upstream=None)
    rig = Rig(stream("x"), stream("a", any_exit), stream("b", only_early), stream("c", any_exit))
    for name in "xabc":
        rig.frame(name)
    rig.finish(5)
    assert [name for name, *_ in rig.members()] == ["a", "c"]


def test_an_overrun_is_repaid_on_a_cheaper_variant_and_then_forgotten():
    root = replace(CLASSIFY, upstream=None, items=32)
    rig = Rig(*(stream(name, root, period_ms=5000, slo_ms=5000) for name in "abcde"))
    for name in "abcde":
        rig.frame(name, items=32)
    times_ms = [64 + 100, 32, 32, 64]
    variants = [rig.finish(time_ms).variant for time_ms in times_ms]
    assert variants == ["full", "middle", "middle", "full"]


def test_overload_reaches_the_cheapest_variant_though_it_was_slow_when_last_timed():
    root = replace(CLASSIFY, upstream=None, items=32)
    rig = Rig()
    for number in range(8):
        rig.send(events.RequestArrived(number, "trunk", 32, variant="early"))
        rig.finish(40)
    for name in "abcdefgh":
        rig.send(events.SetStream(stream(name, root, period_ms=100)))
    rig.send(events.FrameArrived("a", 0, rig.now_ms * MS, (rig.now_ms + 500) * MS, 32))
    assert rig.running["0"].variant == "early"


def test_a_slow_spell_does_not_keep_a_stage_below_its_floor_for_good():
    rig = Rig(stream("a", replace(CLASSIFY, upstream=None, items=32, quality=Quality(floor=1))))
    is_full = []
    for number in range(60):
        rig.frame("a", number, after_ms=200, items=32)
        is_full.append(rig.running["0"].variant == "full")
        rig.finish(490 if all(is_full) else 16)
    assert not all(is_full)
    assert is_full[-1]
