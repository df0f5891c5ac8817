from dataclasses import replace

import pytest

from driftline.scheduling import events
from driftline.scheduling.actions import FrameEnded
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.scheduler import ProtocolError
from driftline.scheduling.specs import ModelSpec, Partition, Quality, StageSpec, Variant
from driftline.scheduling.workers import Usage
from tests.support.scheduler_rig import CLASSIFY, DETECT, DETECTOR, MS, TRUNK, Rig, model, stream


def test_a_frame_fans_out_follows_chains_and_skips_stages_with_no_items():
    stages = (
        DETECT,
        CLASSIFY,
        StageSpec("uniform", "trunk", "detect"),
        StageSpec("make", "trunk", "type"),
    )
    rig = Rig(stream("a", *stages))
    rig.frame("a")
    rig.finish(5, type=3, uniform=0)
    assert [(r.stage, r.items) for r in rig.running["0"].requests] == [("type", 3)]
    rig.finish(6, make=2)
    assert [(r.stage, r.items) for r in rig.running["0"].requests] == [("make", 2)]
    assert rig.ended == []
    rig.finish(4)
    assert rig.ended == [FrameEnded("a", 0, "on_time")]


def test_the_earliest_deadline_goes_first():
    rig = Rig(stream("first"), stream("lax", slo_ms=1000), stream("tight", slo_ms=100))
    for name in ("first", "lax", "tight"):
        rig.frame(name)
    rig.finish(5)
    assert rig.members() == [("tight", 0, "detect")]


def test_a_first_stage_takes_its_frames_one_at_a_time_even_with_a_partition_idle():
    rig = Rig(stream("a"), partitions=2)
    for number in range(3):
        rig.frame("a", number)
    for number in range(3):
        assert list(rig.running) == ["0"]
        assert rig.members() == [("a", number, "detect")]
        rig.finish(5)


def test_waiting_frames_of_different_cameras_share_a_batch_unless_their_shapes_differ():
    wide = replace(DETECT, shape="wide")
    streams = stream("a"), stream("b"), stream("c", wide), stream("d")
    rig = Rig(*streams, models=[model("detector", 5, max_batch=8)])
    for name in "abcd":
        rig.frame(name)
    assert rig.members() == [("a", 0, "detect")], "an idle partition waits for nobody"
    rig.finish(5)
    assert rig.members() == [("b", 0, "detect"), ("d", 0, "detect")]


@pytest.mark.parametrize(("share", "size"), [(1.0, 10), (0.5, 5)])
def test_a_batch_stops_growing_at_half_the_smallest_slo_on_its_partitions_share(share, size):
    streams = [stream(str(n), period_ms=5000, slo_ms=1000) for n in range(14)]
    detector = model("detector", 50, max_batch=16)
    overloading = stream("x", period_ms=10, slo_ms=1000)
    rig = Rig(*streams, overloading, models=[detector], partitions=[Partition("0", share=share)])
    for each in streams:
        rig.frame(each.id)
    rig.finish(50 / share)
    assert len(rig.members()) == size


def test_a_divisible_stage_is_spread_over_partitions_and_its_outputs_are_summed():
    stages = DETECT, replace(CLASSIFY, divisible=True), StageSpec("make", "trunk", "type")
    rig = Rig(stream("a", *stages), partitions=2)
    rig.frame("a")
    rig.finish(5, type=50)
    parts = [(r.first, r.items) for batch in rig.running.values() for r in batch.requests]
    assert parts == [(0, 25), (25, 25)]
    rig.finish(50, "0", make=2)
    assert "0" not in rig.running
    rig.finish(0, "1", make=3)
    assert [(r.stage, r.items) for r in rig.running["0"].requests] == [("make", 5)]


def test_an_indivisible_request_above_the_batch_limit_runs_whole():
    rig = Rig(stream("a", DETECT, CLASSIFY))
    rig.frame("a")
    rig.finish(5, type=100)
    assert [r.items for r in rig.running["0"].requests] == [100]


def test_a_waiting_frame_is_dropped_at_its_deadline_and_a_running_one_ends_late():
    rig = Rig(stream("a"))
    rig.frame("a", 0)
    rig.frame("a", 1)
    rig.send(events.Tick(), after_ms=rig.wake_ns / MS)
    assert rig.ended == [FrameEnded("a", 1, "dropped", "deadline")]
    rig.finish(1)
    assert rig.ended[1:] == [FrameEnded("a", 0, "late")]


def test_a_frame_that_can_no_longer_finish_is_not_started():
    rig = Rig(stream("a"))
    rig.frame("a", 0)
    rig.finish(5)
    rig.frame("a", 1, after_ms=600, age_ms=498)
    assert rig.running == {}
    assert rig.ended[-1] == FrameEnded("a", 1, "dropped", "deadline")


def test_a_profile_that_is_far_too_slow_is_corrected_rather_than_dropping_all_for_ever():
    rig = Rig(stream("a"), models=[model("detector", 800)])
    for number in range(60):
        rig.frame("a", number, after_ms=200)
        if rig.running:
            rig.finish(5)
    assert {each.status for each in rig.ended[-10:]} == {"on_time"}


def test_an_offline_frame_waits_as_long_as_it_takes():
    rig = Rig(stream("a", slo_ms=None))
    rig.frame("a", 0)
    rig.frame("a", 1)
    rig.finish(60_000)
    rig.finish(60_000)
    assert [each.status for each in rig.ended] == ["on_time", "on_time"]


def test_a_failed_frame_ends_only_once_no_batch_holds_it():
    other = StageSpec("other", "detector", "detect")
    rig = Rig(stream("a", DETECT, CLASSIFY, other), partitions=2)
    rig.frame("a")
    rig.finish(5, type=1, other=1)
    rig.finish(1, "0", failed=True)
    assert rig.ended == []
    rig.finish(1, "1")
    assert rig.ended == [FrameEnded("a", 0, "dropped", "failed")]


@pytest.mark.parametrize("change", [events.RemoveStream("a"), events.RemoveModel("detector")])
def test_removal_drops_the_frames_that_wait(change):
    rig = Rig(stream("a"), stream("b"))
    rig.frame("b")
    rig.frame("a", 0)
    rig.frame("a", 1)
    rig.send(change)
    assert {(each.frame, each.reason) for each in rig.ended} == {(0, "removed"), (1, "removed")}


def test_a_frame_with_no_stream_or_no_variant_is_dropped_with_the_reason():
    rig = Rig(stream("a", replace(DETECT, quality=Quality({}))))
    rig.frame("a")
    rig.frame("unknown")
    assert [each.reason for each in rig.ended] == ["no_model", "removed"]


def test_a_long_offline_backlog_survives_losing_its_variants():
    rig = Rig(stream("a", slo_ms=None))
    for number in range(2000):
        rig.frame("a", number)
    rig.send(events.SetQuality("a", "detect", Quality({})))
    rig.finish(5)
    assert sorted(each.frame for each in rig.ended) == list(range(2000))


def test_a_partition_that_is_taken_away_finishes_its_batch_and_gets_no_other():
    rig = Rig(stream("a"))
    rig.frame("a", 0)
    rig.frame("a", 1)
    rig.send(events.SetPartitions(()))
    rig.finish(5)
    assert (len(rig.ended), rig.running) == (1, {})
    rig.send(events.SetPartitions((Partition("new"),)))
    assert rig.members("new") == [("a", 1, "detect")]


def test_a_report_of_work_that_was_not_given_is_refused_and_changes_nothing():
    rig = Rig(stream("a"))
    rig.frame("a")
    for report in (events.StepFinished("0"), events.BatchFinished("0", ())):
        with pytest.raises(ProtocolError):
            rig.send(report)
    rig.finish(5)
    assert rig.ended == [FrameEnded("a", 0, "on_time")]


def test_partitions_account_for_their_time_and_streams_get_shares_by_need():
    rig = Rig(
        stream("a", period_ms=100), stream("b", period_ms=300), models=[model("detector", 30)]
    )
    assert rig.shares() == pytest.approx({"a": 0.75, "b": 0.25})
    assert rig.scheduler.slack_share() == pytest.approx(0.6)
    rig.frame("a", after_ms=10)
    rig.finish(30)
    assert rig.scheduler.usage(100 * MS) == {"0": Usage(30 * MS, 0, 70 * MS)}


@pytest.mark.parametrize(
    "stages", [(CLASSIFY,), (DETECT, DETECT), (DETECT, StageSpec("x", TRUNK.id, "x"))]
)
def test_a_graph_needs_one_root_and_no_cycle(stages):
    with pytest.raises(ValueError, match="upstream"):
        stream("a", *stages)


@pytest.mark.parametrize(
    ("period_ms", "slo_ms", "size"), [(55, 500, 2), (500, 500, 1), (55, 48, 1)]
)
def test_on_a_full_machine_a_batch_waits_for_another_frames_crops_if_its_deadline_allows(
    period_ms, slo_ms, size
):
    trunk = ModelSpec("trunk", (Variant("only", 1.0, CostCurve(10 * MS, 1 * MS)),), max_batch=32)
    rig = Rig(
        stream("a", DETECT, CLASSIFY, period_ms=period_ms, slo_ms=slo_ms),
        stream("b", DETECT, CLASSIFY, period_ms=period_ms, slo_ms=1000),
        models=[DETECTOR, trunk],
    )
    rig.frame("a")
    rig.frame("b")
    while rig.running["0"].model != "trunk":
        rig.finish(5, type=8)
    assert len(rig.members()) == size


@pytest.mark.parametrize(("period_ms", "is_shed"), [(10, True), (500, False)])
def test_a_saturated_machine_sheds_a_frame_that_would_only_just_make_it(period_ms, is_shed):
    rig = Rig(*(stream(name, DETECT, CLASSIFY, period_ms=period_ms) for name in "abc"))
    rig.frame("a")
    rig.frame("b", age_ms=460)
    rig.frame("c")
    rig.finish(5)
    assert (FrameEnded("b", 0, "dropped", "deadline") in rig.ended) == is_shed
