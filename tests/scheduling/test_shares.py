"""A GPU's partitions: what each pipeline needs, what it is granted, and what it does with it."""

import math
from dataclasses import replace

import pytest

from driftline.scheduling import events
from driftline.scheduling.actions import RunBatch, RunStep
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.gpu_admission import admit_to_gpu
from driftline.scheduling.regression import fit_shares
from driftline.scheduling.shares import MOST_LAYOUTS, SplitPlanner, StageLoad, share_needed
from driftline.scheduling.specs import JobSpec, ModelSpec, Partition, Variant
from tests.support.scheduler_rig import DETECT, MS, Rig, stream

COST = CostCurve(fixed_ns=10 * MS, item_ns=2 * MS)


def loads(cameras, cost=COST, slo_ms=600):
    return [
        StageLoad(str(n), "detect", "detector", cost, 64, 1, 200 * MS, slo_ms * MS)
        for n in range(cameras)
    ]


def partition(share):
    return Partition("gpu", "cuda:0", share, pool="gpu")


def gpu_rig(cameras, share):
    streams = (stream(str(n), replace(DETECT, pool="gpu")) for n in range(cameras))
    detector = ModelSpec("detector", (Variant("only", 1.0, COST),), max_batch=64)
    return Rig(*streams, models=[detector], partitions=[Partition("0"), partition(share)])


@pytest.mark.parametrize(
    ("site", "learning_share", "need"),
    [
        (loads(20), 0, 50 / 200),
        (loads(40), 0, 90 / 200),
        (loads(20), 0.2, 50 / 160),
        (loads(20, slo_ms=300), 0, 30 / 100),
        (loads(20, replace(COST, serial=0.5)), 0, 25 / 175),
        (loads(1, replace(COST, serial=1.0), slo_ms=10), 0, math.inf),
    ],
)
def test_a_pipeline_needs_the_least_share_that_serves_its_batches(site, learning_share, need):
    assert share_needed(site, learning_share) == pytest.approx(need)


@pytest.mark.parametrize(
    ("slowdowns", "level", "serial"),
    [({1.0: 2}, 2, 0), ({0.25: 2.5}, 1, 0.5), ({1.0: 3, 0.5: 5.4}, 3, 0.2), ({0.5: 6}, 3, 0)],
)
def test_live_timings_at_each_share_refit_the_curve(slowdowns, level, serial):
    curve = fit_shares(COST, slowdowns)
    assert (curve.item_ns / COST.item_ns, curve.serial) == pytest.approx((level, serial), abs=1e-9)


def test_after_the_last_new_layout_the_nearest_old_one_is_taken():
    planner = SplitPlanner(16)
    for count in (*range(1, MOST_LAYOUTS + 1), 8):
        planner.review({"a": count / 16, "b": 1 - count / 16}, at_once=True)
    assert planner.counts == {"a": MOST_LAYOUTS, "b": 16 - MOST_LAYOUTS}


def test_more_pipelines_than_groups_leave_the_card_whole():
    planner = SplitPlanner(2)
    planner.review(dict.fromkeys("abc", 0.1))
    assert planner.counts == {}


@pytest.mark.parametrize(("share", "size"), [(1.0, 39), (0.25, 26), (0.125, 10)])
def test_batches_are_refitted_to_the_share_granted(share, size):
    rig = gpu_rig(40, 1.0)
    for camera in range(40):
        rig.frame(str(camera))
    rig.send(events.SetPartitions((Partition("0"), partition(share))))
    rig.finish(12, "gpu")
    assert len(rig.running["gpu"].requests) == size


def test_slack_counts_on_batches_and_a_step_runs_while_one_fills():
    rig = gpu_rig(40, 1.0)
    rig.frame("0")
    rig.frame("1")
    assert rig.scheduler.slack_share("gpu") == pytest.approx(0.54, abs=0.01)
    rig.send(events.SetJob(JobSpec("job", 1.0, 10 * MS, "gpu")))
    rig.finish(12, "gpu")
    while isinstance(rig.running["gpu"], RunStep):
        rig.finish(10, "gpu")
    assert [type(each) for each in rig.started[:2]] == [RunBatch, RunStep]
    assert (125 <= rig.now_ms <= 135, "0" in rig.running) == (True, False)


def test_a_refusal_names_the_rate_that_the_gpu_has_time_for():
    (camera,) = (replace(each, stream="new", period_ns=40 * MS) for each in loads(1))
    advice = admit_to_gpu("cuda:0", {"road": loads(30), "yard": loads(37)}, "yard", [camera], 0.2)
    assert not advice.fits
    assert "Lower its rate to 15 fps" in advice.message
