from dataclasses import replace

import pytest

from driftline.scheduling import events
from driftline.scheduling.actions import RunStep
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import JobSpec, ModelSpec, Quality, Variant
from tests.support.scheduler_rig import CLASSIFY, DETECT, DETECTOR, MS, Rig, stream

TRUNK = ModelSpec("trunk", (Variant("only", 1.0, CostCurve(1 * MS, 1 * MS)),), max_batch=32)
PASS = Variant("pass", 1.0, CostCurve(item_ns=100 * MS))
WITH_PASS = replace(DETECTOR, variants=(*DETECTOR.variants, PASS))
OWN = replace(DETECT, quality=Quality({"only": 1.0}))


def arrive(rig, name, at_ms, *, may_wait=True, extras=()):
    deadline_ns = at_ms * MS + rig.slos_ns[name]
    frame = events.FrameArrived(name, at_ms, at_ms * MS, deadline_ns, 1, extras, may_wait=may_wait)
    rig.send(frame, at_ms - rig.now_ms)


def drain(rig):
    while rig.running:
        rig.finish(5, min(rig.running), type=2)


def running_site(partitions=1, **settings):
    """Each has sent a frame, so a's next is expected at 200 ms, b's at 240 and c's at 280."""
    streams = (stream(name, OWN, CLASSIFY, **settings) for name in "abc")
    rig = Rig(*streams, models=[WITH_PASS, TRUNK], partitions=partitions)
    for index, name in enumerate("abc"):
        arrive(rig, name, 40 * index, may_wait=False)
        drain(rig)
    rig.started.clear()
    return rig


@pytest.mark.parametrize("partitions", [1, 2])
def test_gathered_frames_take_each_stage_in_turn_on_one_core(partitions):
    rig = running_site(partitions)
    arrive(rig, "a", 200)
    arrive(rig, "b", 240)
    assert not rig.started
    arrive(rig, "c", 280)
    drain(rig)
    batches = [(each.model, len(each.requests)) for each in rig.started]
    assert batches == [("detector", 1)] * 3 + [("trunk", 3)]
    assert {each.partition for each in rig.started} == {"0"}


def test_a_frame_waits_a_quarter_of_its_slo_at_most_for_one_that_does_not_come():
    rig = running_site()
    arrive(rig, "a", 200)
    assert (rig.started, rig.wake_ns) == ([], 325 * MS)
    rig.send(events.Tick(), 125)
    assert rig.members() == [("a", 200, "detect")]


def test_a_frame_does_not_wait_when_no_other_is_expected():
    rig = running_site()
    arrive(rig, "a", 2000)
    assert rig.members() == [("a", 2000, "detect")]


def test_a_frame_that_may_not_wait_sets_every_core_going():
    rig = running_site(2)
    arrive(rig, "a", 200)
    arrive(rig, "b", 240, may_wait=False)
    assert [rig.members(name)[0][0] for name in "01"] == ["a", "b"]


def test_no_frame_is_kept_while_the_teacher_is_in_use():
    rig = running_site()
    arrive(rig, "a", 200, may_wait=False, extras=("pass",))
    assert rig.finish(30).variant == "pass"
    arrive(rig, "b", 240)
    assert rig.members() == [("b", 240, "detect")]


def test_training_has_the_time_in_which_frames_gather():
    rig = running_site()
    arrive(rig, "a", 200)
    rig.send(events.SetJob(JobSpec("job", 1.0, 30 * MS)))
    assert rig.started == [RunStep("0", "job")]
